/* Programs to start from that go through a whole table: of calls, files, requests or options. */
#include <asm/ioctls.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "sentry/fs/proc/entry.h"
#include "tests/fuzz/syscalls/script.h"

#define PER_PROGRAM 16

extern const struct proc_table *const __start_proc_tables[], *const __stop_proc_tables[];
extern const struct syscall_entry *const __start_syscall_entries[], *const __stop_syscall_entries[];

/* Splits a sweep into programs that each begin with `prepare`, if there is one. */
static void step(unsigned index, void (*prepare)(void))
{
	if (index % PER_PROGRAM)
		return;
	script_next();
	if (prepare)
		prepare();
}

static void open_terminal(void)
{
	CALL(open, "/dev/ptmx", O_RDWR | O_NONBLOCK, 0);
	CALL(ioctl, FD(0), TIOCSPTLCK, INTS(0));
	CALL(open, "/dev/pts/0", O_RDWR | O_NONBLOCK, 0);
}

static void make_one_of_each(void)
{
	open_terminal();
	CALL(timerfd_create, CLOCK_REALTIME, O_NONBLOCK);
	CALL(signalfd4, -1, WORDS(-1), 8, O_NONBLOCK);
	CALL(epoll_create1, 0);
	CALL(epoll_ctl, FD(0), EPOLL_CTL_ADD, FD(2), INTS(EPOLLIN | EPOLLEXCLUSIVE));
	CALL(pidfd_open, 1, 0);
	CALL(socketpair, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, OUT);
	CALL(pipe2, OUT, O_NONBLOCK);
	CALL(open, "a", O_RDWR | O_CREAT, 0644);
	CALL(shmget, 0, 100, IPC_CREAT);
	CALL(semget, 0, 1, IPC_CREAT);
	CALL(msgget, 0, IPC_CREAT);
	CALL(timer_create, CLOCK_REALTIME, 0, OUT);
	CALL(fork, 0);
}

static void read_file(const char *directory, const char *name)
{
	CALL(chdir, directory);
	CALL(open, name, O_RDONLY, 0);
	CALL(read, FD(0), OUT, 127);
}

SCENARIO(every_call)
{
	const struct value natural = { FORM_NATURAL, 1 }, zero = { FORM_NATURAL };

	for (unsigned i = 0; __start_syscall_entries + i < __stop_syscall_entries; i++) {
		step(i, make_one_of_each);
		script_add(__start_syscall_entries[i]->number,
			   VALUES(natural, natural, natural, zero), 4);
	}
}

SCENARIO(every_system_file)
{
	unsigned count = 0;

	for (typeof(&*__start_proc_tables) table = __start_proc_tables; table < __stop_proc_tables;
	     table++) {
		for (size_t i = 0; i < (*table)->count; i++) {
			char path[64], *cpu;

			if (!(*table)->entries[i].show)
				continue;
			snprintf(path, sizeof(path), "%s", (*table)->entries[i].path);
			if ((cpu = strchr(path, '#')))
				*cpu = '0';
			step(2 * count++, make_one_of_each);
			CALL(open, path, O_RDONLY, 0);
			CALL(read, FD(0), OUT, 127);
		}
	}
}

SCENARIO(every_process_file)
{
	static const char *const names[] = {
		"auxv",		 "children", "cmdline",	  "coredump_filter",
		"environ",	 "io",	     "limits",	  "maps",
		"mountinfo",	 "mounts",   "oom_score", "personality",
		"schedstat",	 "statm",    "syscall",	  "timers",
		"timerslack_ns", "wchan",    "cwd",	  "root",
		"ns/pid",	 "fdinfo/2", "fdinfo/3",  "fdinfo/4",
	};

	for (unsigned i = 0; i < ARRAY_SIZE(names); i++) {
		step(4 * i, make_one_of_each);
		read_file("/proc/1", names[i]);
		read_file("/proc/2/task/2", names[i]);
	}
}

SCENARIO(every_device)
{
	static const char *const names[] = { "/dev/null", "/dev/zero", "/dev/full",
					     "/dev/urandom" };

	for (unsigned i = 0; i < ARRAY_SIZE(names); i++) {
		CALL(open, names[i], O_RDWR, 0);
		CALL(read, FD(0), OUT, 100);
		CALL(write, FD(0), OUT, 100);
		CALL(mmap, 0, PAGE_SIZE, PROT_READ, MAP_SHARED, FD(0), 0);
	}
}

SCENARIO(every_terminal_request)
{
	for (unsigned i = 0; TCGETS + i <= FIOQSIZE; i++) {
		step(i, open_terminal);
		CALL(ioctl, FD(0), TCGETS + i, OUT);
		CALL(ioctl, FD(1), TCGETS + i, INTS(1));
	}
}

static void make_sockets(void)
{
	CALL(socket, AF_INET6, SOCK_DGRAM, 0);
	CALL(socket, AF_INET, SOCK_STREAM, 0);
}

SCENARIO(every_socket_option)
{
	static const int levels[] = { SOL_SOCKET, IPPROTO_IP, IPPROTO_TCP, IPPROTO_IPV6 };

	for (unsigned i = 0; i < 80 * ARRAY_SIZE(levels); i++) {
		int level = levels[i / 80];

		step(i, make_sockets);
		CALL(setsockopt, FD(level == IPPROTO_IPV6), level, i % 80, INTS(1), 16);
		CALL(getsockopt, FD(level == IPPROTO_IPV6), level, i % 80, OUT, INTS(16));
	}
}

static void stop_a_child(void)
{
	CALL(fork, 0);
	CALL(ptrace, PTRACE_ATTACH, 2, 0, 0);
	CALL(wait4, 2, 0, 0, 0);
}

SCENARIO(every_trace_request)
{
	for (int i = 1; i <= PTRACE_SETFPREGS; i++) {
		stop_a_child();
		CALL(ptrace, i, 2, i % 3 ? 0x400000 : 8, OUT);
		CALL(ptrace, PTRACE_SETOPTIONS + i, 2, 1, WORDS(OUT, 216));
		script_next();
	}
}

SCENARIO(every_process_option)
{
	for (unsigned i = 0; i < 80; i++) {
		step(i, NULL);
		CALL(prctl, i, OUT, 0, 0, 0);
		CALL(prctl, i, i != PR_SET_SECCOMP, 0, 0, 0);
	}
}
