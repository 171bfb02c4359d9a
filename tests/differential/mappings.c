/* Mappings of memory and files, in a few pages at a fixed address. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/differential/sequence.h"

#define ARENA ((char *)0x200000000000)

enum {
	PAGES = 24,
	SPAN_MAX = 6
};

/* In the order in which they are opened. */
enum {
	HOST_FD,
	READ_ONLY_FD,
	WRITE_ONLY_FD,
	TMPFS_FD,
	MEMORY_FD,
	ZERO_FD
};

/*
 * Where a mapping may begin or end. Linux joins neighbours or not by the history of their pages,
 * and since 6.17 moves several at once, so mremap is given only ranges with no seam inside.
 */
static bool seams[PAGES + 2 * SPAN_MAX];
static sigjmp_buf recovery;
static int maps;

struct range {
	char *start;
	long size;
};

static long page_of(const char *address)
{
	return (address - ARENA) / PAGE;
}

static struct range any_range(void)
{
	struct range range = { ARENA + below(PAGES) * PAGE, (1 + below(SPAN_MAX)) * PAGE };

	seams[page_of(range.start)] = seams[page_of(range.start + range.size)] = true;
	range.start += ONE_IN(40);
	range.size = ONE_IN(40) ? 0 : range.size - MAYBE(100, 8);
	return range;
}

static int any_protection(void)
{
	return ONE_OF(PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE,
		      PROT_READ, PROT_NONE, PROT_READ | PROT_EXEC);
}

static void on_fault(int signo, siginfo_t *info, void *context)
{
	note(" %s code %d at %p", sigabbrev_np(signo), info->si_code, info->si_addr);
	siglongjmp(recovery, 1);
}

static void prepare(unsigned long seed)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	maps = own(open("/proc/self/maps", O_RDONLY));
	CALL(open, "soo", "host", O_RDWR | O_CREAT, 0644);
	CALL(open, "so", "host", O_RDONLY);
	CALL(open, "so", "host", O_WRONLY);
	CALL(open, "soo", "/tmp", O_RDWR | O_TMPFILE, 0644);
	CALL(memfd_create, "sx", "name", MFD_ALLOW_SEALING);
	CALL(open, "so", "/dev/zero", O_RDWR);
	for (int fd = 0; fd < ZERO_FD; fd++)
		CALL(write, "dpl", fd, any_data(), 5L * PAGE + below(PAGE));
}

static void do_map(void)
{
	struct range range = any_range();
	long offset = (long)below(3) * PAGE + ONE_IN(40);
	int fd = any_fd();
	int flags = ONE_OF(MAP_PRIVATE, MAP_SHARED) | MAYBE(MAP_ANONYMOUS, 2) |
		    (ONE_IN(4) ? MAP_FIXED_NOREPLACE : MAP_FIXED) | MAYBE(MAP_POPULATE, 8) |
		    MAYBE(MAP_NORESERVE, 8) | MAYBE(MAP_LOCKED, 20);

	/* To Picket a mapping of /dev/zero is anonymous memory, with no offset. */
	if (fd == ZERO_FD && flags & MAP_SHARED)
		offset = 0;
	else if (fd == ZERO_FD)
		flags |= MAP_ANONYMOUS;
	if (CALL(mmap, "alxxdl", range.start, range.size, any_protection(), flags, fd, offset) < 0)
		return;
	for (long page = page_of(range.start) + 1; page <= page_of(range.start + range.size - 1);
	     page++)
		seams[page] = false;
}

static void do_unmap(void)
{
	struct range range = any_range();

	CALL(munmap, "al", range.start, range.size);
}

static void do_protect(void)
{
	struct range range = any_range();

	CALL(mprotect, "alx", range.start, range.size, any_protection() | MAYBE(0x100, 40));
}

static void do_remap(void)
{
	long first = below(PAGES), pages = 1;
	struct range to = any_range();
	int flags = ONE_OF(0, 0, MREMAP_MAYMOVE | MREMAP_FIXED, MREMAP_MAYMOVE | MREMAP_FIXED,
			   MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, MREMAP_FIXED);
	char *from = ARENA + first * PAGE;

	while (pages < SPAN_MAX && !seams[first + pages] && !ONE_IN(4))
		pages++;
	/* Whether a move from nowhere clears its target has changed between releases. */
	if (flags & MREMAP_MAYMOVE && msync(from, PAGE, MS_ASYNC))
		return;
	if (flags & MREMAP_DONTUNMAP)
		to.size = pages * PAGE;
	seams[first] = seams[first + pages] = true;
	seams[page_of(from + to.size + PAGE - 1)] = seams[page_of(to.start + to.size + PAGE - 2)] =
		true;
	CALL(mremap, "allxa", from, pages * PAGE, to.size, flags, to.start);
}

static void do_advise(void)
{
	struct range range = any_range();

	CALL(madvise, "ald", range.start, range.size,
	     ONE_OF(MADV_DONTNEED, MADV_DONTNEED, MADV_REMOVE, MADV_WILLNEED, MADV_RANDOM,
		    MADV_DONTFORK, MADV_DOFORK, MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_DONTDUMP,
		    MADV_COLD, MADV_POPULATE_READ, MADV_POPULATE_WRITE, 77));
}

static void do_sync(void)
{
	struct range range = any_range();
	unsigned char resident[SPAN_MAX + 1];

	if (ONE_IN(2))
		CALL(msync, "alx", range.start, range.size,
		     ONE_OF(MS_ASYNC, MS_INVALIDATE, MS_ASYNC | MS_SYNC, 0));
	else
		CALL(mincore, "alp", range.start, range.size, resident);
}

static void do_lock(void)
{
	struct range range = any_range();

	seams[page_of(range.start + range.size + PAGE - 1)] = true;
	if (ONE_IN(2))
		CALL(munlock, "al", range.start, range.size);
	else
		CALL(mlock2, "alx", range.start, range.size, MAYBE(MLOCK_ONFAULT, 2));
}

/* Only first bytes: what is stored past the end of a file stays until the host writes it back. */
static void do_touch(void)
{
	volatile char *byte = ARENA + below(PAGES) * PAGE;
	char value = (char)below(128);

	note("\ntouch %p", byte);
	if (sigsetjmp(recovery, 1))
		return;
	note(" has %d", *byte);
	if (value % 2) {
		*byte = value;
		note(", now %d", value);
	}
}

/* The kernel's own access, across the edge of a page. A write that faults still grows a tmpfs file
 * to its offset, unlike a disk's, so that is 0. */
static void do_copy(void)
{
	char *address = ARENA + (1 + below(PAGES)) * PAGE - 2;

	if (ONE_IN(2))
		CALL(pwrite64, "dall", ONE_OF(HOST_FD, TMPFS_FD), address, 4L, 0L);
	else
		CALL(getcwd, "al", address + 3, 64L);
}

static void do_seal(void)
{
	CALL(fcntl, "ddx", MEMORY_FD, F_ADD_SEALS,
	     ONE_OF(F_SEAL_WRITE, F_SEAL_FUTURE_WRITE, F_SEAL_SHRINK));
}

/* A page at a time, for the same reason as the seams. */
static void do_list(void)
{
	static char text[4 * PAGE];
	char *rest = text, *line;
	long size = 0, got;

	while ((got = pread(maps, text + size, sizeof(text) - 1 - size, size)) > 0)
		size += got;
	text[size] = '\0';
	note("\nmaps");
	while ((line = strsep(&rest, "\n")) && *line) {
		long start = strtol(line, &line, 16), end = strtol(line + 1, &line, 16);
		long first = (start - (long)ARENA) / PAGE,
		     offset = strtol(line + 6, NULL, 16) / PAGE;

		for (long i = 0; first >= 0 && first < 2 * PAGES && i < (end - start) / PAGE; i++)
			note(" %lx:%.4s%ld", first + i, line + 1,
			     strchr(line, '/') ? offset + i : 0);
	}
}

static void do_fork(void)
{
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return;
	}
	note("\nin a child");
	for (int i = 0; i < 8; i++)
		do_touch();
	note("\nin the parent");
	_exit(0);
}

static const struct action actions[] = {
	{ 28, do_map },	    { 4, do_unmap },	  { 10, do_protect },
	{ 14, do_remap },   { 14, do_advise },	  { 4, do_sync },
	{ 6, do_lock },	    { 50, do_touch },	  { 6, do_copy },
	{ 1, do_seal },	    { 6, do_list },	  { 1, do_fork },
	{ 4, do_truncate }, { 6, do_positioned }, { 0 },
};

const struct family mappings = { "mappings", "/work", prepare, actions };
