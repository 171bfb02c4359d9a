#include <linux/random.h>
#include <sys/mman.h>

#include "tests/guest/streams.h"

TEST(null_zero_and_full_do_as_they_are_named)
{
	static char bytes[300000];
	int null = OK(open("/dev/null", O_RDWR)), zero = OK(open("/dev/zero", O_RDWR));

	CHECK_EQ(read(null, bytes, 1), 0);
	CHECK_EQ(write(null, bytes, sizeof(bytes)), sizeof(bytes));
	CHECK_EQ(lseek(null, 5, SEEK_SET), 0);
	memset(bytes, 1, sizeof(bytes));
	CHECK_EQ(pread(zero, bytes, sizeof(bytes), 7), sizeof(bytes));
	CHECK(!memchr(bytes, 1, sizeof(bytes)));
	CHECK_ERRNO(write(OK(open("/dev/full", O_WRONLY)), "x", 1), ENOSPC);
	CHECK_ERRNO(ioctl(null, TCGETS, bytes), ENOTTY);
}

TEST(shared_mapping_of_zero_is_shared_with_children)
{
	int zero = OK(open("/dev/zero", O_RDWR));
	char *page = OK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, zero, 0));

	CHECK_EQ(reap(SPAWN(*page = 7)), 0);
	CHECK_EQ(*page, 7);
}

TEST(random_devices_give_fresh_bytes)
{
	int random = OK(open("/dev/random", O_RDWR)), bits;
	char first[32], second[32];

	CHECK_EQ(read(random, first, sizeof(first)), sizeof(first));
	CHECK_EQ(read(OK(open("/dev/urandom", O_RDONLY)), second, sizeof(second)), sizeof(second));
	CHECK(memcmp(first, second, sizeof(first)) != 0);
	CHECK(events_now(random) & POLLIN);
	OK(ioctl(random, RNDGETENTCNT, &bits));
	CHECK(bits > 0);
}
