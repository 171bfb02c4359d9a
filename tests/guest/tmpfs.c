/* Files in memory: tmpfs, memfd_create() and seals. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "tests/guest/harness.h"

#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)

static int temporary_file(const char *directory)
{
	return OK(open(directory, O_TMPFILE | O_RDWR, 0600));
}

static struct stat status_of(int fd)
{
	struct stat status;

	OK(fstat(fd, &status));
	return status;
}

static int sealable_memfd(void)
{
	int fd = OK(memfd_create("sealable", MFD_ALLOW_SEALING));

	OK(write(fd, "text", 4));
	return fd;
}

TEST(tmpfs_content_survives_growth_and_truncation)
{
	enum {
		SIZE = 600000,
		PIECE = 7001
	};
	static char model[SIZE], content[SIZE];
	int fd = temporary_file("/tmp");
	unsigned seed = 1;
	long size = 0;

	for (long reach = PIECE + 1; reach < SIZE; reach += PIECE) {
		long offset = reach - PIECE - rand_r(&seed) % 2,
		     cut = reach - rand_r(&seed) % PIECE;

		memset(model + offset, rand_r(&seed) | 1, PIECE);
		CHECK_EQ(pwrite(fd, model + offset, PIECE, offset), PIECE);
		OK(ftruncate(fd, cut));
		memset(model + cut, 0, SIZE - cut);
		size = cut + rand_r(&seed) % PAGE;
		OK(ftruncate(fd, size));
		CHECK_EQ(pread(fd, content, SIZE, 0), size);
		CHECK_EQ(memcmp(content, model, size), 0);
	}
}

TEST(tmpfs_holes_take_no_room)
{
	int fd = temporary_file("/tmp");

	OK(write(fd, "a", 1));
	OK(ftruncate(fd, 1L << 40));
	CHECK_EQ(lseek(fd, 0, SEEK_HOLE), PAGE);
	CHECK_ERRNO(lseek(fd, PAGE, SEEK_DATA), ENXIO);
	OK(pwrite(fd, "b", 1, 10 * PAGE));
	CHECK_EQ(lseek(fd, PAGE, SEEK_DATA), 10 * PAGE);
	CHECK_EQ(status_of(fd).st_blocks, 16);
	OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE));
	CHECK_EQ(status_of(fd).st_blocks, 8);
	CHECK_ERRNO(fallocate(fd, FALLOC_FL_ZERO_RANGE, 0, PAGE), EOPNOTSUPP);
}

TEST(full_tmpfs_gives_enospc_until_room_is_made)
{
	static char block[1 << 16];
	int large = temporary_file("/small"), small = temporary_file("/small");
	struct statfs space;

	OK(fstatfs(large, &space));
	CHECK_ERRNO(fallocate(large, 0, 0, (space.f_blocks + 1) * space.f_bsize), ENOSPC);
	while (write(large, block, sizeof(block)) > 0)
		continue;
	CHECK_EQ(errno, ENOSPC);
	CHECK_EQ(status_of(large).st_size, space.f_bfree * space.f_bsize);
	CHECK_EQ(pwrite(large, block, sizeof(block), 1), sizeof(block));
	CHECK_ERRNO(write(small, "x", 1), ENOSPC);
	OK(close(large));
	CHECK_EQ(write(small, "x", 1), 1);
}

/* Takes all the room in the file's tmpfs with stores alone. */
static char *fill_through_mapping(int fd, size_t *size)
{
	struct statfs space;

	OK(fstatfs(fd, &space));
	*size = space.f_bfree * space.f_bsize;
	OK(ftruncate(fd, *size));
	return memset(OK(mmap(NULL, *size, RW, MAP_SHARED, fd, 0)), 'a', *size);
}

TEST(full_tmpfs_lets_a_write_replace_what_a_mapping_stored)
{
	int fd = temporary_file("/small");
	char text[4] = "";
	size_t size;
	char *mapped = fill_through_mapping(fd, &size);

	OK(munmap(mapped, size));
	CHECK_EQ(pwrite(fd, "b", 1, 1), 1);
	OK(pread(fd, text, 3, 0));
	CHECK_STR(text, "aba");
}

TEST(full_tmpfs_has_room_again_after_madv_remove)
{
	int fd = temporary_file("/small"), other = temporary_file("/small");
	size_t size;
	char *mapped = fill_through_mapping(fd, &size);

	CHECK_EQ(status_of(fd).st_blocks * 512, size);
	CHECK_ERRNO(write(other, "x", 1), ENOSPC);
	OK(madvise(mapped, PAGE, MADV_REMOVE));
	CHECK_EQ(write(other, "x", 1), 1);
	CHECK_ERRNO(pwrite(other, "x", 1, PAGE), ENOSPC);
}

TEST(tmpfs_keeps_extended_attributes)
{
	int fd = temporary_file("/tmp");
	char buffer[32] = "";

	if (fsetxattr(fd, "user.a", "one", 3, XATTR_CREATE) != 0 && errno == EOPNOTSUPP)
		test_skip("user attributes on tmpfs need Linux 6.6");
	CHECK_ERRNO(fsetxattr(fd, "user.a", "two", 3, XATTR_CREATE), EEXIST);
	CHECK_ERRNO(fsetxattr(fd, "user.b", "two", 3, XATTR_REPLACE), ENODATA);
	CHECK_ERRNO(fgetxattr(fd, "user.a", buffer, 2), ERANGE);
	CHECK_EQ(fgetxattr(fd, "user.a", buffer, sizeof(buffer)), 3);
	CHECK_STR(buffer, "one");
	CHECK_EQ(flistxattr(fd, buffer, sizeof(buffer)), sizeof("user.a"));
	OK(fremovexattr(fd, "user.a"));
	CHECK_ERRNO(fgetxattr(fd, "user.a", NULL, 0), ENODATA);
}

TEST(memfd_has_a_label_and_no_links)
{
	int fd = OK(memfd_create("label", 0));
	char path[32], target[64] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	OK(readlink(path, target, sizeof(target) - 1));
	CHECK_STR(target, "/memfd:label (deleted)");
	CHECK_EQ(status_of(fd).st_nlink, 0);
	CHECK_ERRNO(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), EPERM);
	OK(write(fd, "again", 5));
	CHECK_STR(read_file(path), "again");
}

TEST(size_seals_hold)
{
	int fd = sealable_memfd();

	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
	CHECK_EQ(fcntl(fd, F_GET_SEALS), F_SEAL_GROW | F_SEAL_SHRINK);
	CHECK_ERRNO(ftruncate(fd, 1), EPERM);
	CHECK_ERRNO(ftruncate(fd, 5), EPERM);
	CHECK_ERRNO(write(fd, "x", 1), EPERM);
	CHECK_ERRNO(fallocate(fd, 0, 0, 5), EPERM);
	CHECK_EQ(pwrite(fd, "x", 1, 0), 1);
}

TEST(write_seal_waits_for_shared_mappings)
{
	int fd = sealable_memfd();
	char *view = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));

	CHECK_ERRNO(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
	OK(munmap(view, PAGE));
	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	CHECK_ERRNO(pwrite(fd, "x", 1, 0), EPERM);
	CHECK_ERRNO(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0), EPERM);
	OK(mmap(NULL, PAGE, RW, MAP_PRIVATE, fd, 0));
}

TEST(future_write_seal_spares_existing_mappings)
{
	int fd = sealable_memfd();
	char *old = OK(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0));

	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));

	char *new = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));

	CHECK_ERRNO(mprotect(new, PAGE, RW), EACCES);
	*old = 'n';
	CHECK_STR(new, "next");
}
