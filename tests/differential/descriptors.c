/* The descriptor table, locks and epoll, and every general call on every kind of descriptor. */
#include <linux/close_range.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "tests/differential/sequence.h"

static void do_create(void)
{
	int access = ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR, O_PATH) | MAYBE(O_CLOEXEC, 3);
	uint64_t signals = BIT(SIGUSR1 - 1);
	int ends[2];

	switch (below(12)) {
	case 0:
		keep(CALL(eventfd2, "dx", below(3), EFD_NONBLOCK | MAYBE(EFD_SEMAPHORE, 2)));
		break;
	case 1:
		keep(CALL(timerfd_create, "dx", CLOCK_MONOTONIC, TFD_NONBLOCK));
		break;
	case 2:
		keep(CALL(signalfd4, "dplx", -1, &signals, sizeof(signals), O_NONBLOCK));
		break;
	case 3:
		keep(CALL(inotify_init1, "x", IN_NONBLOCK));
		break;
	case 4:
		keep(CALL(memfd_create, "sx", "name", MFD_ALLOW_SEALING));
		break;
	case 5:
	case 6:
		keep(CALL(epoll_create1, "x", MAYBE(EPOLL_CLOEXEC, 2)));
		break;
	case 7:
		if (!CALL(pipe2, "px", ends, O_NONBLOCK)) {
			keep(ends[0]);
			keep(ends[1]);
		}
		break;
	case 8:
		keep(CALL(open, "so",
			  ONE_OF((const char *)"/dev/null", "/dev/zero", "/dev/full", "."),
			  access));
		break;
	default:
		keep(CALL(open, "soo", "file", access | O_CREAT, 0644));
	}
}

static void do_duplicate(void)
{
	if (ONE_IN(2))
		CALL(dup3, "ddx", any_fd(), ONE_IN(10) ? ONE_OF(-1, 1 << 20) : (int)below(FD_SLOTS),
		     ONE_OF(0, O_CLOEXEC, O_CLOEXEC, O_APPEND));
	else
		keep(CALL(fcntl, "ddd", any_fd(), ONE_OF(F_DUPFD, F_DUPFD_CLOEXEC),
			  ONE_OF(0, 3, 20, 1023, 1024, -1)));
}

static void do_close_range(void)
{
	CALL(close_range, "ddx", below(FD_SLOTS), below(FD_SLOTS),
	     ONE_OF(0U, CLOSE_RANGE_CLOEXEC, CLOSE_RANGE_CLOEXEC, CLOSE_RANGE_UNSHARE, 1));
}

static void do_flags(void)
{
	int fd = any_fd();

	if (ONE_IN(2))
		CALL(fcntl, "ddo", fd, F_SETFL,
		     O_NONBLOCK | MAYBE(O_APPEND, 3) | MAYBE(O_RDWR, 3) | MAYBE(O_NOATIME, 4) |
			     MAYBE(O_SYNC, 4));
	else if (ONE_IN(2))
		CALL(fcntl, "ddd", fd, F_SETFD, below(4));
	else
		CALL(ioctl, "dx", fd, ONE_OF(FIOCLEX, FIONCLEX));
	CALL(fcntl, "dd", fd, F_GETFL);
	CALL(fcntl, "dd", fd, F_GETFD);
}

static void do_seal(void)
{
	int fd = any_fd();

	CALL(fcntl, "ddx", fd, F_ADD_SEALS,
	     ONE_OF(F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_GROW, F_SEAL_WRITE, F_SEAL_FUTURE_WRITE,
		    256));
	CALL(fcntl, "dd", fd, F_GET_SEALS);
}

/*
 * Files with no name may share one inode, and so its locks, with the whole host. Which of several
 * locks in the way is reported is not specified.
 */
static void do_lock(void)
{
	struct flock lock = {
		.l_type = ONE_OF(F_RDLCK, F_WRLCK, F_UNLCK),
		.l_whence = ONE_OF(SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_END),
		.l_start = (int)below(12) - 1,
		.l_len = (int)below(10) - 3,
	};
	int fd = any_fd(),
	    command = ONE_OF(F_SETLK, F_OFD_SETLK, F_OFD_SETLK, F_GETLK, F_OFD_GETLK);
	struct stat status;

	if (!fstat(fd, &status) && !(status.st_mode & S_IFMT))
		return;
	if (ONE_IN(4)) {
		CALL(flock, "dx", fd, ONE_OF(LOCK_SH, LOCK_EX, LOCK_UN, 0) | LOCK_NB);
		return;
	}
	note("\nlock %d from %d%+ld for %ld", lock.l_type, lock.l_whence, lock.l_start, lock.l_len);
	if (!CALL(fcntl, "ddp", fd, command, &lock))
		note(" %s", lock.l_type == F_UNLCK ? "free" : "held");
}

static void do_epoll_control(void)
{
	int epoll = any_fd(), fd = any_fd();
	struct epoll_event event = {
		.events = EPOLLIN | MAYBE(EPOLLOUT, 2) | MAYBE(EPOLLET, 3) |
			  MAYBE(EPOLLONESHOT, 5) | MAYBE(EPOLLEXCLUSIVE, 12),
		.data.u64 = fd,
	};

	/* Most often an epoll descriptor, which alone answers ENOENT. */
	for (int tries = 0;
	     tries < 8 && epoll_ctl(epoll, EPOLL_CTL_DEL, OWN_FD_FIRST, NULL) && errno != ENOENT;
	     tries++)
		epoll = any_fd();
	CALL(epoll_ctl, "dddp", epoll,
	     ONE_OF(EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL, 9),
	     fd, &event);
	note(" events %#x", event.events);
}

static int compare_events(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct epoll_event));
}

/* Sorted: the order of watches that one piece of news wakes is not specified. */
static void do_epoll_wait(void)
{
	struct epoll_event events[8 * FD_SLOTS];

	for (int fd = 0; fd < FD_SLOTS; fd++) {
		int count = epoll_wait(fd, events, ARRAY_SIZE(events), 0);

		if (count < 0)
			continue;
		note("\nepoll_wait(%d) = %d", fd, count);
		qsort(events, count, sizeof(*events), compare_events);
		for (int i = 0; i < count; i++)
			note(" %d:%x", events[i].data.fd, events[i].events);
	}
}

static void do_select(void)
{
	unsigned long in = BIT(any_fd()), out = BIT(any_fd()), odd = BIT(any_fd());

	in |= BIT(any_fd());
	note("\nsets %lx %lx %lx", in, out, odd);
	CALL(select, "dpppp", FD_SLOTS, &in, &out, &odd, &(struct timeval){ 0 });
	note(" sets %lx %lx %lx", in, out, odd);
}

static void do_count(void)
{
	uint64_t value = ONE_OF(0UL, 1, 2, UINT64_MAX - 1, UINT64_MAX);

	if (ONE_IN(2))
		CALL(write, "dpl", any_fd(), &value, sizeof(value));
	else
		CALL(read, "dpl", any_fd(), &value, sizeof(value));
	note(" value %lx", value);
}

/* Calls that are meant for one kind of descriptor. */
static void do_special(void)
{
	struct itimerspec setting;
	char buffer[256];
	int fd = any_fd();

	switch (below(8)) {
	case 0:
		CALL(timerfd_gettime, "dp", fd, &setting);
		break;
	case 1:
		CALL(inotify_rm_watch, "dd", fd, 1);
		break;
	case 2:
		CALL(listen, "dd", fd, 1);
		break;
	case 3:
		CALL(ioctl, "dxp", fd, TCGETS, buffer);
		break;
	case 4:
		CALL(fsync, "d", fd);
		break;
	case 5:
		CALL(fadvise64, "dlld", fd, 0L, any_offset(), below(7));
		break;
	case 6:
		CALL(fallocate, "dxll", fd, 0, any_offset(), any_size());
		break;
	default:
		CALL(fcntl, "dd", fd, ONE_OF(F_GETPIPE_SZ, F_GETLEASE, F_GETSIG, F_GETOWN, 999));
	}
}

/* A descriptor that no epoll watches, to find those that are one. */
static void prepare(unsigned long seed)
{
	own(eventfd(0, 0));
}

static const struct action actions[] = {
	{ 12, do_create },
	{ 2, do_close },
	{ 1, do_dup },
	{ 3, do_duplicate },
	{ 1, do_close_range },
	{ 4, do_flags },
	{ 2, do_seal },
	{ 14, do_lock },
	{ 14, do_epoll_control },
	{ 8, do_epoll_wait },
	{ 2, do_select },
	{ 3, do_poll },
	{ 6, do_count },
	{ 6, do_special },
	{ 3, do_read },
	{ 3, do_write },
	{ 2, do_vectored },
	{ 2, do_positioned },
	{ 2, do_seek },
	{ 2, do_truncate },
	{ 2, do_count_unread },
	{ 0 },
};

const struct family descriptors = { "descriptors", "/tmp", prepare, actions };
