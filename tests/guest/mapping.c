/* mmap() and the calls that change mappings. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "tests/guest/harness.h"

#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define SYS_MSEAL 462

static char *map_pages(long count, int prot, int flags)
{
	return OK(mmap(NULL, count * PAGE, prot, flags, -1, 0));
}

static bool is_mapped(char *address)
{
	return msync(address, PAGE, MS_ASYNC) == 0;
}

static int signal_from_writing(volatile char *address)
{
	return -reap(SPAWN(*address = 1));
}

static void set_soft_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	OK(getrlimit(resource, &limit));
	limit.rlim_cur = value;
	OK(setrlimit(resource, &limit));
}

TEST(mmap_refuses_bad_arguments)
{
	int reader = OK(open(test_program, O_RDONLY)), directory = OK(open(".", O_RDONLY));

	CHECK_ERRNO(mmap(NULL, 0, RW, ANONYMOUS, -1, 0), EINVAL);
	CHECK_ERRNO(mmap(NULL, PAGE, RW, MAP_ANONYMOUS, -1, 0), EINVAL);
	CHECK_ERRNO(mmap(NULL, -1UL, RW, ANONYMOUS, -1, 0), ENOMEM);
	CHECK_ERRNO(mmap(NULL, PAGE, RW, MAP_PRIVATE, -1, 0), EBADF);
	CHECK_ERRNO(mmap((void *)0x7000001, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
	CHECK_ERRNO(mmap(NULL, PAGE, RW, MAP_SHARED, reader, 0), EACCES);
	CHECK_ERRNO(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, directory, 0), ENODEV);
	CHECK_ERRNO(mmap(NULL, PAGE, PROT_READ, MAP_SHARED_VALIDATE | 1 << 10, reader, 0),
		    EOPNOTSUPP);
	CHECK_ERRNO(mmap(NULL, 20UL << 40, RW, ANONYMOUS, -1, 0), ENOMEM);
}

TEST(hint_is_taken_only_if_free)
{
	char *pages = map_pages(3, RW, ANONYMOUS);

	CHECK(OK(mmap(pages, PAGE, RW, ANONYMOUS, -1, 0)) != pages);
	CHECK_ERRNO(mmap(pages, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
	OK(munmap(pages + PAGE, PAGE));
	CHECK(is_mapped(pages) && !is_mapped(pages + PAGE) && is_mapped(pages + 2 * PAGE));
	CHECK_EQ(mmap(pages + PAGE, PAGE, RW, ANONYMOUS, -1, 0), pages + PAGE);
	CHECK((uintptr_t)map_pages(1, RW, ANONYMOUS | MAP_32BIT) < 1UL << 31);
}

TEST(many_mappings_never_overlap)
{
	enum {
		COUNT = 300,
		ROUNDS = 3000
	};
	char *starts[COUNT] = { 0 };
	long sizes[COUNT] = { 0 };
	unsigned seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		int slot = rand_r(&seed) % COUNT;

		for (long page = 0; page < sizes[slot]; page++)
			CHECK_EQ(starts[slot][page * PAGE], (char)(slot | 1));
		if (starts[slot])
			OK(munmap(starts[slot], sizes[slot] * PAGE));
		sizes[slot] = 1 + rand_r(&seed) % 5;
		starts[slot] = map_pages(sizes[slot], RW, ANONYMOUS);
		for (long page = 0; page < sizes[slot]; page++)
			starts[slot][page * PAGE] = (char)(slot | 1);
	}
}

TEST(fork_shares_only_shared_memory)
{
	char *shared = map_pages(1, RW, MAP_SHARED | MAP_ANONYMOUS),
	     *own = map_pages(1, RW, ANONYMOUS);
	char *zero = OK(mmap(NULL, PAGE, RW, MAP_SHARED, OK(open("/dev/zero", O_RDWR)), 0));

	CHECK_EQ(reap(SPAWN(*shared = *own = *zero = 7)), 0);
	CHECK(*shared == 7 && *zero == 7 && *own == 0);
}

TEST(shared_file_mapping_agrees_with_read_and_write)
{
	const char *paths[] = { "file", "/tmp/shared_file_mapping" };

	for (int i = 0; i < 2; i++) {
		int fd = create_file(paths[i], "before");
		char *view = OK(mmap(NULL, 2 * PAGE, RW, MAP_SHARED, fd, 0));

		view[0] = 'B';
		OK(pwrite(fd, "E", 1, 5));
		OK(msync(view, PAGE, MS_SYNC));
		CHECK_STR(view, "BeforE");
		CHECK_STR(read_file(paths[i]), "BeforE");
		CHECK_EQ(signal_from_writing(view + PAGE), SIGBUS);
		CHECK_ERRNO(pread(fd, view + PAGE, 1, 0), EFAULT);
		OK(unlink(paths[i]));
	}
}

TEST(mprotect_stops_at_a_hole)
{
	char *pages = map_pages(3, RW, ANONYMOUS);

	OK(munmap(pages + PAGE, PAGE));
	CHECK_ERRNO(mprotect(pages, 3 * PAGE, PROT_READ), ENOMEM);
	CHECK_EQ(signal_from_writing(pages), SIGSEGV);
	CHECK_EQ(signal_from_writing(pages + 2 * PAGE), 0);
}

TEST(mprotect_cannot_exceed_the_files_rights)
{
	int fd = OK(open(test_program, O_RDONLY));

	CHECK_ERRNO(mprotect(OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0)), PAGE, RW), EACCES);
	OK(mprotect(OK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0)), PAGE, RW));
}

TEST(mremap_grows_moves_and_shrinks)
{
	char *pages = map_pages(4, RW, ANONYMOUS);

	*pages = 5;
	OK(munmap(pages + PAGE, 2 * PAGE));
	CHECK_EQ(mremap(pages, PAGE, 2 * PAGE, 0), pages);
	CHECK_ERRNO(mremap(pages, 2 * PAGE, 8 * PAGE, 0), ENOMEM);
	CHECK_ERRNO(mremap(pages, 3 * PAGE, 8 * PAGE, MREMAP_MAYMOVE), EFAULT);

	char *moved = OK(mremap(pages, 2 * PAGE, 8 * PAGE, MREMAP_MAYMOVE));

	CHECK(*moved == 5 && moved[7 * PAGE] == 0 && !is_mapped(pages));
	CHECK_EQ(mremap(moved, 8 * PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages), pages);
	CHECK(*pages == 5 && !is_mapped(moved + PAGE));
}

TEST(mremap_can_leave_the_source_mapped)
{
	char *own = map_pages(1, RW, ANONYMOUS),
	     *shared = map_pages(1, RW, MAP_SHARED | MAP_ANONYMOUS);
	char *twin = OK(mremap(shared, 0, PAGE, MREMAP_MAYMOVE));

	*own = *shared = 9;
	CHECK_EQ(*twin, 9);

	char *moved = OK(mremap(own, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));

	CHECK(*moved == 9 && *own == 0);
	CHECK_ERRNO(mremap(own, 0, PAGE, MREMAP_MAYMOVE), EINVAL);
}

TEST(remap_file_pages_rearranges_a_file)
{
	int fd = create_file("file", "first");

	OK(pwrite(fd, "second", 6, PAGE));

	char *view = OK(mmap(NULL, 2 * PAGE, RW, MAP_SHARED, fd, 0));

	OK(remap_file_pages(view, PAGE, 0, 1, 0));
	CHECK_STR(view, "second");
}

TEST(madvise_discards_and_shapes_a_fork)
{
	char *pages = map_pages(3, RW, ANONYMOUS);

	memset(pages, 1, 3 * PAGE);
	OK(madvise(pages, PAGE, MADV_DONTNEED));
	OK(madvise(pages + PAGE, PAGE, MADV_WIPEONFORK));
	OK(madvise(pages + 2 * PAGE, PAGE, MADV_DONTFORK));
	CHECK_EQ(reap(SPAWN(CHECK(pages[PAGE] == 0 && !is_mapped(pages + 2 * PAGE)))), 0);
	CHECK(pages[0] == 0 && pages[PAGE] == 1);
	CHECK_ERRNO(madvise(pages, PAGE, MADV_REMOVE), EINVAL);
	CHECK_ERRNO(madvise(pages, PAGE, 999), EINVAL);
	OK(munmap(pages, PAGE));
	CHECK_ERRNO(madvise(pages, 2 * PAGE, MADV_DONTNEED), ENOMEM);
	CHECK_EQ(pages[PAGE], 0);
}

TEST(heap_shrinks_and_comes_back_zeroed)
{
	char *start = (char *)syscall(SYS_brk, 0), *end = start + 4 * PAGE;

	CHECK_EQ(syscall(SYS_brk, end), end);
	end[-1] = 1;
	CHECK_EQ(syscall(SYS_brk, start), start);
	CHECK_EQ(signal_from_writing(end - 1), SIGSEGV);
	CHECK_EQ(syscall(SYS_brk, end), end);
	CHECK_EQ(end[-1], 0);
	CHECK_EQ(syscall(SYS_brk, -1L), end);
}

TEST(limits_bound_address_space_and_data)
{
	set_soft_limit(RLIMIT_AS, 256 << 20);
	set_soft_limit(RLIMIT_DATA, 32 << 20);
	CHECK_ERRNO(mmap(NULL, 256 << 20, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
	CHECK_ERRNO(mmap(NULL, 64 << 20, RW, ANONYMOUS, -1, 0), ENOMEM);
	CHECK_ERRNO(mprotect(OK(mmap(NULL, 64 << 20, PROT_NONE, ANONYMOUS, -1, 0)), 64 << 20, RW),
		    ENOMEM);
	CHECK_ERRNO(sbrk(64 << 20), ENOMEM);
}

TEST(locked_memory_is_limited_and_kept)
{
	char *pages = map_pages(8, RW, ANONYMOUS);
	unsigned char resident;

	set_soft_limit(RLIMIT_MEMLOCK, 4 * PAGE);
	OK(mlock(pages, 4 * PAGE));
	OK(mlock(pages, 4 * PAGE));
	CHECK_ERRNO(mlock(pages, 5 * PAGE), ENOMEM);
	CHECK_ERRNO(mmap(NULL, PAGE, RW, ANONYMOUS | MAP_LOCKED, -1, 0), EAGAIN);
	CHECK_ERRNO(madvise(pages, PAGE, MADV_DONTNEED), EINVAL);
	CHECK_ERRNO(msync(pages, PAGE, MS_INVALIDATE), EBUSY);
	CHECK_ERRNO(mlockall(MCL_CURRENT), ENOMEM);
	OK(mincore(pages, PAGE, &resident));
	CHECK(resident & 1);
	OK(munlockall());
	OK(mlock(pages + 4 * PAGE, 4 * PAGE));
}

TEST(only_touched_pages_are_resident)
{
	char *pages = map_pages(3, RW, ANONYMOUS);
	unsigned char resident[3];

	pages[PAGE] = 1;
	OK(mincore(pages, 3 * PAGE, resident));
	CHECK(!(resident[0] & 1) && resident[1] & 1 && !(resident[2] & 1));
	OK(munmap(pages + 2 * PAGE, PAGE));
	CHECK_ERRNO(mincore(pages, 3 * PAGE, resident), ENOMEM);
}

TEST(locking_faults_in_write_only_memory)
{
	char *page = map_pages(1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
	unsigned char resident;

	OK(mlock(page, PAGE));
	OK(mincore(page, PAGE, &resident));
	CHECK(resident & 1);
}

TEST(sealed_mapping_cannot_change)
{
	char *page = map_pages(1, PROT_READ, ANONYMOUS);

	if (syscall(SYS_MSEAL, page, PAGE, 0) != 0 && errno == ENOSYS)
		test_skip("mseal needs Linux 6.10");
	CHECK_ERRNO(munmap(page, PAGE), EPERM);
	CHECK_ERRNO(mprotect(page, PAGE, RW), EPERM);
	CHECK_ERRNO(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EPERM);
	CHECK_ERRNO(mmap(page, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
}

TEST(growsdown_mapping_grows_on_a_fault)
{
	char *room = map_pages(1024, PROT_NONE, ANONYMOUS), *top = room + 1023 * PAGE;

	OK(munmap(room, 1024 * PAGE));
	OK(mmap(top, PAGE, RW, ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0));
	CHECK(!is_mapped(top - PAGE));
	*(volatile char *)(top - 3 * PAGE) = 1;
	CHECK(is_mapped(top - PAGE));
}

TEST(stack_grows_to_a_raised_limit)
{
	volatile char *deep = (char *)__builtin_frame_address(0) - (24 << 20);

	set_soft_limit(RLIMIT_STACK, 16 << 20);
	CHECK_EQ(signal_from_writing(deep), SIGSEGV);
	set_soft_limit(RLIMIT_STACK, 32 << 20);
	CHECK_EQ(signal_from_writing(deep), 0);
}

TEST(maps_file_shows_each_mapping)
{
	char *pages = map_pages(3, PROT_NONE, ANONYMOUS), line[64];

	OK(mprotect(pages + PAGE, PAGE, PROT_READ));
	snprintf(line, sizeof(line), "%lx-%lx r--p 00000000 00:00 0", (long)pages + PAGE,
		 (long)pages + 2 * PAGE);

	const char *maps = read_file("/proc/self/maps");

	CHECK(strstr(maps, line) && strstr(maps, "[stack]") && strstr(maps, test_program));
}

TEST(transfer_stops_at_a_bad_page)
{
	char *pages = map_pages(2, RW, ANONYMOUS);
	int fd = create_file("/tmp/transfer_stops", "0123456789");
	struct iovec pieces[] = { { pages, 2 }, { NULL, 0 }, { pages + PAGE - 3, 8 } };

	OK(unlink("/tmp/transfer_stops"));
	OK(mprotect(pages + PAGE, PAGE, PROT_READ));
	CHECK_EQ(readv(fd, pieces, 3), 5);
	CHECK_STR(pages + PAGE - 3, "234");
	CHECK_ERRNO(read(fd, pages + PAGE, 1), EFAULT);
	pieces[1].iov_len = -1UL;
	CHECK_ERRNO(readv(fd, pieces, 3), EINVAL);
}

TEST(another_process_can_be_read_and_written)
{
	char *page = map_pages(2, RW, ANONYMOUS), buffer[16] = "new";
	char *edge = strcpy(page + PAGE - 4, "old");

	OK(munmap(page + PAGE, PAGE));

	pid_t child = SPAWN(raise(SIGSTOP); CHECK_STR(edge, "new"));
	struct iovec local = { buffer, sizeof(buffer) }, remote = { edge, sizeof(buffer) };

	OK(waitpid(child, NULL, WUNTRACED));
	CHECK_EQ(process_vm_writev(child, &local, 1, &remote, 1, 0), 4);
	buffer[0] = 0;
	CHECK_EQ(process_vm_readv(child, &local, 1, &remote, 1, 0), 4);
	CHECK_STR(buffer, "new");
	remote.iov_base = page + PAGE;
	CHECK_ERRNO(process_vm_readv(child, &local, 1, &remote, 1, 0), EFAULT);
	OK(kill(child, SIGCONT));
	CHECK_EQ(reap(child), 0);
}

TEST(populating_stops_at_a_hole)
{
	char *pages = map_pages(3, RW, ANONYMOUS);

	OK(munmap(pages + PAGE, PAGE));
	OK(mprotect(pages + 2 * PAGE, PAGE, PROT_READ));
	CHECK_ERRNO(madvise(pages, 3 * PAGE, MADV_POPULATE_WRITE), ENOMEM);
}
