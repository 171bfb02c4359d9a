/* Programs to start from: files, pipes, terminals and what waits for them. */
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "tests/fuzz/syscalls/script.h"

#define CREATE (O_RDWR | O_CREAT)
#define TWO_PARTS WORDS(BUFFER(1), 10, BUFFER(2), 5000)

static void use_contents(void)
{
	CALL(open, "a", CREATE, 0644);
	CALL(write, FD(0), "text", 4);
	CALL(pwritev2, FD(0), TWO_PARTS, 2, 100, 0, 0);
	CALL(lseek, FD(0), 0, SEEK_HOLE);
	CALL(preadv, FD(0), TWO_PARTS, 2, 1);
	CALL(fallocate, FD(0), FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE, 10, 5000);
	CALL(fallocate, FD(0), 0, 0, 300000);
	CALL(open, "b", CREATE, 04755);
	CALL(copy_file_range, FD(1), WORDS(0), FD(0), 0, 9000, 0);
	CALL(sendfile, FD(0), FD(1), WORDS(2), 100);
	CALL(mmap, 0, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, FD(1), 0);
	CALL(read, FD(1), MAPPING(0, 0), 100);
	CALL(ftruncate, FD(1), 3);
	CALL(fsync, FD(0));
	CALL(cachestat, FD(1), WORDS(0, 0), OUT, 0);
	CALL(close_range, 0, 5, CLOSE_RANGE_UNSHARE);
}

static void use_names(void)
{
	CALL(mkdir, "d", 0755);
	CALL(mknod, "d/a", S_IFREG | 0644, 0);
	CALL(symlink, "d", "link");
	CALL(link, "d/a", "b");
	CALL(open, "d", O_DIRECTORY, 0);
	CALL(getdents64, FD(0), OUT, 60);
	CALL(renameat2, FD(0), "a", AT_FDCWD, "a", 2);
	CALL(openat2, FD(0), "d/../b", WORDS(CREATE, 0600, RESOLVE_IN_ROOT), 24);
	CALL(unlink, "d/a");
	CALL(getdents, FD(0), OUT, 500);
	CALL(rename, "d", "socket");
	CALL(open, ".", O_RDWR | O_TMPFILE, 0600);
	CALL(linkat, FD(0), "", AT_FDCWD, "d", AT_EMPTY_PATH);
	CALL(readlink, "link", OUT, 100);
	CALL(rmdir, "socket/d");
	CALL(chroot, "socket");
	CALL(getcwd, OUT, 100);
}

static void use_attributes(void)
{
	CALL(open, "a", CREATE, 0644);
	CALL(fsetxattr, FD(0), "user.b", "value", 5, 0);
	CALL(setxattr, "a", "security.capability", INTS(0x2000001, 1, 0, 0, 0), 20, 0);
	CALL(listxattr, "a", OUT, 200);
	CALL(getxattr, "a", "user.b", OUT, 200);
	CALL(removexattr, "a", "user.b");
	CALL(chown, "a", 1, 1);
	CALL(chmod, "a", 06755);
	CALL(utimensat, AT_FDCWD, "a", WORDS(1, 2, 3, UTIME_NOW), 0);
	CALL(utimes, "a", WORDS(1, 2, 3, 4));
	CALL(setresuid, 2, 2, 0);
	CALL(access, "a", W_OK);
	CALL(statx, AT_FDCWD, "a", 0, STATX_ALL, OUT);
	CALL(name_to_handle_at, AT_FDCWD, "a", INTS(64), OUT, 0);
	CALL(truncate, "a", 10);
	CALL(statfs, ".", OUT);
}

#define IN_BOTH_FILE_SYSTEMS(name)       \
	SCENARIO(name)                   \
	{                                \
		use_##name();            \
	}                                \
	SCENARIO(overlay_##name)         \
	{                                \
		CALL(chdir, "/overlay"); \
		use_##name();            \
	}

IN_BOTH_FILE_SYSTEMS(contents)
IN_BOTH_FILE_SYSTEMS(names)
IN_BOTH_FILE_SYSTEMS(attributes)

SCENARIO(locks)
{
	CALL(open, "a", CREATE, 0644);
	CALL(fcntl, FD(0), F_SETLK, WORDS(F_WRLCK, 0, 10));
	CALL(flock, FD(0), LOCK_EX);
	CALL(fork, 0);
	ACT(TURN, 2);
	CALL(open, "a", O_RDWR, 0);
	CALL(fcntl, FD(0), F_SETLK, WORDS(F_RDLCK, 20, 0));
	CALL(fcntl, FD(0), F_OFD_GETLK, WORDS(F_WRLCK, 5, -2));
	CALL(fcntl, FD(0), F_SETLKW, WORDS(F_WRLCK, 5, 10));
	CALL(fcntl, FD(0), F_SETLKW, WORDS(F_WRLCK, 30, 1));
	CALL(open, "/proc/locks", O_RDONLY, 0);
	CALL(read, FD(0), OUT, 500);
	CALL(fcntl, FD(1), F_SETLK, WORDS(F_UNLCK, 3, 4));
	CALL(flock, FD(1), LOCK_SH);
}

SCENARIO(leases)
{
	CALL(open, "a", O_RDONLY | O_CREAT, 0644);
	CALL(fcntl, FD(0), F_SETSIG, SIGURG);
	CALL(fcntl, FD(0), F_SETLEASE, F_WRLCK);
	CALL(fork, 0);
	CALL(open, "a", O_RDWR, 0);
	CALL(fcntl, FD(0), F_GETLEASE);
	CALL(fcntl, FD(0), F_SETLEASE, F_UNLCK);
}

SCENARIO(notifications)
{
	CALL(open, ".", O_RDONLY, 0);
	CALL(fcntl, FD(0), F_NOTIFY, DN_CREATE | DN_RENAME | DN_MULTISHOT);
	CALL(inotify_init1, 0);
	CALL(inotify_add_watch, FD(0), ".", IN_ALL_EVENTS);
	CALL(creat, "a", 0644);
	CALL(inotify_add_watch, FD(1), "a", IN_DELETE_SELF | IN_ONESHOT);
	CALL(rename, "a", "b");
	CALL(unlink, "b");
	CALL(ioctl, FD(1), FIONREAD, OUT);
	CALL(read, FD(1), OUT, 100);
	CALL(inotify_rm_watch, FD(1), 1);
}

SCENARIO(pipes)
{
	CALL(open, "a", CREATE, 0644);
	CALL(pipe2, OUT, 0);
	CALL(pipe2, OUT, O_DIRECT);
	CALL(fcntl, FD(1), F_SETOWN_EX, INTS(F_OWNER_PID, 1));
	CALL(fcntl, FD(1), F_SETFL, O_ASYNC);
	CALL(fcntl, FD(2), F_SETPIPE_SZ, 8192);
	CALL(vmsplice, FD(2), TWO_PARTS, 2, 0);
	CALL(tee, FD(3), FD(0), 100, 0);
	CALL(splice, FD(3), 0, FD(0), 0, 4200, 0);
	CALL(splice, FD(1), 0, FD(4), WORDS(5), 100, 0);
	CALL(splice, FD(4), 0, FD(2), 0, 100, 0);
	CALL(fork, 0);
	CALL(write, FD(2), BUFFER(0), 20000);
	CALL(readv, FD(3), TWO_PARTS, 2);
	CALL(dup3, FD(0), FD(3), O_CLOEXEC);
}

SCENARIO(fifo)
{
	CALL(mknod, "fifo", S_IFIFO | 0666, 0);
	CALL(mknod, "a", S_IFCHR | 0666, makedev(1, 5));
	CALL(fork, 0);
	CALL(open, "fifo", O_RDONLY, 0);
	CALL(open, "fifo", O_WRONLY, 0);
	CALL(open, "a", O_RDWR, 0);
	CALL(sendfile, FD(1), FD(0), 0, 70000);
	CALL(read, FD(0), OUT, 100);
}

SCENARIO(polling)
{
	CALL(eventfd2, 0, 0);
	CALL(timerfd_create, CLOCK_MONOTONIC, 0);
	CALL(epoll_create1, 0);
	CALL(epoll_create1, 0);
	CALL(epoll_ctl, FD(1), EPOLL_CTL_ADD, FD(3), INTS(EPOLLIN | EPOLLET));
	CALL(epoll_ctl, FD(1), EPOLL_CTL_ADD, FD(2), INTS(EPOLLIN | EPOLLONESHOT));
	CALL(epoll_ctl, FD(0), EPOLL_CTL_ADD, FD(1), INTS(EPOLLIN));
	CALL(timerfd_settime, FD(2), 0, WORDS(0, 1000, 0, 5000000), OUT);
	CALL(fork, 0);
	CALL(epoll_pwait2, FD(0), OUT, 4, WORDS(1, 0), WORDS(0), 8);
	CALL(write, FD(3), WORDS(1), 8);
	CALL(epoll_wait, FD(1), OUT, 4, -1);
	CALL(epoll_ctl, FD(1), EPOLL_CTL_MOD, FD(2), INTS(EPOLLIN));
	CALL(read, FD(2), OUT, 8);
	CALL(ppoll, INTS(FD(0), POLLIN, FD(2), POLLOUT), 2, SOON, WORDS(0), 8);
	CALL(select, 4, WORDS(15), WORDS(2), WORDS(1), WORDS(0, 10));
	CALL(pselect6, 4, 0, 0, WORDS(1), SOON, WORDS(WORDS(0), 8));
	CALL(poll, INTS(FD(2), POLLPRI), 1, -1);
	CALL(epoll_ctl, FD(0), EPOLL_CTL_DEL, FD(1), 0);
}

SCENARIO(asynchronous_io)
{
	CALL(open, "a", CREATE, 0644);
	CALL(eventfd2, 0, 0);
	CALL(io_setup, 4, BUFFER(3));
	CALL(io_submit, LOADED(3), 2,
	     WORDS(WORDS(1, 0, IOCB_CMD_PWRITE, OUT, 100, 0, 0, PAIR(IOCB_FLAG_RESFD, 1)),
		   WORDS(2, 0, IOCB_CMD_PREADV, TWO_PARTS, 2)));
	CALL(io_getevents, LOADED(3), 3, 4, OUT, SOON);
	CALL(io_cancel, LOADED(3), BUFFER(0), OUT);
	CALL(io_destroy, LOADED(3));
}

SCENARIO(memory_file)
{
	CALL(memfd_create, "a", MFD_ALLOW_SEALING);
	CALL(ftruncate, FD(0), 8192);
	CALL(mmap, 0, 8192, PROT_READ, MAP_SHARED, FD(0), 0);
	CALL(fcntl, FD(0), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_FUTURE_WRITE);
	CALL(mprotect, MAPPING(0, 0), 4096, PROT_WRITE);
	CALL(remap_file_pages, MAPPING(0, 0), 4096, 0, 1, 0);
	CALL(write, FD(0), "text", 4);
}

static void open_terminal(void)
{
	CALL(open, "/dev/ptmx", O_RDWR, 0);
	CALL(ioctl, FD(0), TIOCSPTLCK, INTS(0));
	CALL(open, "/dev/pts/0", O_RDWR, 0);
}

SCENARIO(terminal_input)
{
	open_terminal();
	CALL(write, FD(1), "one\ttwo\177\027\026\003\022\r\025\023\021\303\251\177x\004", 20);
	CALL(read, FD(0), OUT, 100);
	CALL(ioctl, FD(1), TIOCPKT, INTS(1));
	CALL(ioctl, FD(0), TCSETSF,
	     INTS(IUTF8 | IXON | PARMRK, OPOST | XTABS, CS8, ECHO, 0, 0x2010000));
	CALL(write, FD(0), "a\tb\r\n\b", 6);
	CALL(read, FD(1), OUT, 100);
	CALL(write, FD(1), BUFFER(0), 5000);
	CALL(read, FD(0), OUT, 100);
	CALL(ioctl, FD(0), TCXONC, TCOOFF);
	CALL(ioctl, FD(0), TIOCSTI, "a");
	CALL(ioctl, FD(0), TCFLSH, TCIOFLUSH);
	CALL(poll, INTS(FD(0), POLLIN, FD(1), POLLIN), 2, 1);
}

SCENARIO(job_control)
{
	open_terminal();
	CALL(ioctl, FD(0), TIOCSCTTY, 1);
	CALL(fork, 0);
	CALL(setpgid, 2, 2);
	ACT(TURN, 2);
	CALL(read, FD(0), OUT, 10);
	CALL(wait4, 2, OUT, WUNTRACED, 0);
	CALL(ioctl, FD(0), TIOCSPGRP, INTS(2));
	CALL(kill, -2, SIGCONT);
	CALL(ioctl, FD(1), TIOCSWINSZ, SHORTS(24, 80));
	CALL(write, FD(1), "\032\003", 2);
	CALL(open, "/dev/tty", O_RDWR, 0);
	CALL(ioctl, FD(2), TIOCGPTPEER, O_RDWR);
	CALL(vhangup, 0);
	CALL(close, FD(3));
}

static void read_files(const char *directory, const char *first, const char *second)
{
	CALL(open, directory, O_DIRECTORY, 0);
	CALL(getdents64, FD(0), OUT, 2000);
	CALL(openat, FD(0), first, O_RDONLY, 0);
	CALL(read, FD(0), OUT, 2000);
	CALL(openat, FD(1), second, O_RDWR, 0);
	CALL(pread64, FD(0), OUT, 100, ARENA);
	CALL(write, FD(0), "400 400 400 400", 3);
}

SCENARIO(process_files)
{
	CALL(fork, 0);
	read_files("/proc/2", "status", "mem");
	CALL(readlinkat, FD(2), "exe", OUT, 100);
	read_files("/proc/thread-self", "smaps", "oom_score_adj");
	read_files("/proc/self/fdinfo", "0", "../comm");
}

SCENARIO(system_files)
{
	read_files("/proc", "stat", "sys/kernel/msgmax");
	read_files("/proc/sys/kernel", "random/uuid", "sem");
	read_files("/sys/devices/system/cpu", "online", "cpu0");
	read_files("/sys/fs/cgroup", "cpu.stat", "cpu.max");
}
