/*
 * A guest that makes random syscalls from several threads at once: storm FIRST-SEED ROUNDS.
 * Whatever happens to its children, the sentry must carry on. Never run it outside a sandbox.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/compiler.h"
#include "syscalls/numbers.h"

enum {
	THREADS = 3,
	CALLS_PER_THREAD = 3000,
	ROUND_LIMIT_MS = 600,
	FDS = 40,
	SLOTS = 16
};
enum {
	ARENA_SIZE = 16 << 12,
	FILE_SIZE_LIMIT = 8 << 20,
	TICK_US = 100,
	LAST_SYSCALL = 470
};

static const char *const paths[] = {
	"",
	".",
	"..",
	"a",
	"b",
	"d",
	"d/a",
	"d/d",
	"d/../b",
	"link",
	"fifo",
	"socket",
	"/tmp/a",
	"/tmp/d",
	"/tmp/d/a",
	"/tmp/link",
	"/dev/ptmx",
	"/dev/pts/0",
	"/dev/tty",
	"/dev/zero",
	"/dev/shm/a",
	"/dev/mqueue/a",
	"/proc/self",
	"/proc/self/fd",
	"/proc/self/fd/5",
	"/proc/self/fdinfo/9",
	"/proc/self/task",
	"/proc/self/mem",
	"/proc/self/smaps",
	"/proc/self/status",
	"/proc/self/cwd",
	"/proc/thread-self/stat",
	"/proc/net/unix",
	"/proc/net/tcp",
	"/proc/locks",
	"/proc/sysvipc/sem",
	"/sys/devices/system/cpu",
	"/usr/bin/true",
	"user.a",
	"stat",
};

static const uint64_t edges[] = {
	-1,
	-2,
	AT_FDCWD,
	INT32_MAX,
	INT32_MIN,
	UINT32_MAX,
	INT64_MAX,
	INT64_MIN,
	4095,
	4096,
	4097,
	65536,
	O_RDWR | O_CREAT,
	O_RDWR | O_TMPFILE,
	O_PATH,
	AT_EMPTY_PATH,
	0644,
	01777,
	1024,
	1025,
	1026,
	1031,
	1033,
	36,
	37,
	38,
	MAP_SHARED | MAP_FIXED,
	MAP_PRIVATE | MAP_ANONYMOUS,
	TCSETS,
	TIOCSCTTY,
	TIOCSPGRP,
	TIOCGPTPEER,
	TIOCPKT,
	FIONREAD,
	FIOASYNC,
	sizeof(struct sockaddr_in),
	sizeof(struct sockaddr_in6),
	sizeof(struct sockaddr_un),
	128,
	129,
	0x4206,
	0x4207,
};

/* What pointers point to: words that are themselves plausible arguments. */
static uint64_t *arena;
static __thread uint64_t random_state;

static uint64_t pick(uint64_t limit)
{
	random_state = random_state * 6364136223846793005UL + 1442695040888963407UL;
	return (random_state >> 33) % limit;
}

static uint64_t any_value(void)
{
	switch (pick(12)) {
	case 0:
	case 1:
		return 0;
	case 2:
	case 3:
		return pick(FDS);
	case 4:
	case 5:
		return pick(9);
	case 6:
		return (uint64_t)paths[pick(ARRAY_SIZE(paths))];
	case 7:
	case 8:
		return (uint64_t)arena + pick(SLOTS) * PAGE_SIZE + (pick(2) ? 0 : pick(8) * 256);
	case 9:
		return BIT(pick(32)) | (pick(2) ? BIT(pick(12)) : 0);
	case 10:
		return edges[pick(ARRAY_SIZE(edges))];
	}
	return pick(2) ? (uint64_t)getpid() + pick(THREADS + 2) : pick(FDS) | pick(8) << 32;
}

static void fill_arena(void)
{
	struct sockaddr_in loopback = { AF_INET, htons(4000), { htonl(INADDR_LOOPBACK) } };

	for (size_t i = 0; i < ARENA_SIZE / sizeof(*arena); i++)
		arena[i] = any_value();
	memcpy(arena, &loopback, sizeof(loopback));
	memcpy((char *)arena + PAGE_SIZE, &(struct sockaddr_un){ AF_UNIX, "socket" },
	       sizeof(struct sockaddr_un));
}

static void open_everything(void)
{
	sigset_t all;
	int pair[2], master = posix_openpt(O_RDWR);

	sigfillset(&all);
	unlockpt(master);
	ioctl(master, TIOCGPTPEER, O_RDWR);
	mkdir("d", 0777);
	mkdir("/tmp/d", 0777);
	for (int i = 0; i < 12; i++)
		open(paths[pick(ARRAY_SIZE(paths))],
		     (pick(2) ? O_RDWR | O_CREAT : O_RDONLY) | O_NONBLOCK, 0666);
	for (int i = 0; i < 2; i++) {
		socketpair(AF_UNIX, (int[]){ SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET }[pick(3)], 0,
			   pair);
		socket((int[]){ AF_UNIX, AF_INET, AF_INET6, AF_NETLINK }[pick(4)], 1 + pick(2), 0);
		epoll_create1(0);
		if (pipe(pair))
			return;
	}

	int listener = socket(AF_INET, SOCK_STREAM, 0);

	if (!bind(listener, (void *)arena, sizeof(struct sockaddr_in)) && !listen(listener, 2) &&
	    !connect(socket(AF_INET, SOCK_STREAM, 0), (void *)arena, sizeof(struct sockaddr_in)))
		accept(listener, NULL, NULL);
	eventfd(0, 0);
	timerfd_create(CLOCK_MONOTONIC, 0);
	signalfd(-1, &all, 0);
	memfd_create("storm", MFD_ALLOW_SEALING);
	inotify_add_watch(inotify_init(), pick(2) ? "." : "/tmp", IN_ALL_EVENTS);
	syscall(SYS_pidfd_open, getpid(), 0);
}

/* These mostly end the round early, or make it slow. */
static bool is_rare(long number)
{
	static const short rare[] = { SYS_exit,
				      SYS_exit_group,
				      SYS_rt_sigreturn,
				      SYS_fork,
				      SYS_vfork,
				      SYS_clone,
				      SYS_clone3,
				      SYS_execve,
				      SYS_execveat,
				      SYS_kill,
				      SYS_tkill,
				      SYS_tgkill,
				      SYS_munmap,
				      SYS_mprotect,
				      SYS_close_range,
				      SYS_rt_sigprocmask,
				      SYS_rt_sigaction,
				      SYS_setitimer,
				      SYS_alarm,
				      SYS_seccomp,
				      SYS_prctl,
				      SYS_arch_prctl,
				      SYS_brk,
				      SYS_setuid,
				      SYS_setreuid,
				      SYS_setresuid,
				      SYS_setfsuid,
				      SYS_setrlimit,
				      SYS_prlimit64,
				      SYS_chroot,
				      SYS_sync,
				      SYS_syncfs,
				      SYS_fsync,
				      SYS_fdatasync,
				      SYS_pidfd_send_signal,
				      SYS_rt_sigqueueinfo,
				      SYS_mlockall,
				      335,
				      336 };

	for (size_t i = 0; i < ARRAY_SIZE(rare); i++)
		if (rare[i] == number)
			return true;
	return false;
}

static void *make_calls(void *seed)
{
	/* A few calls at a time get further with one another than all of them would. */
	long favourites[24];

	random_state = (uint64_t)seed;
	for (size_t i = 0; i < ARRAY_SIZE(favourites); i++)
		favourites[i] = pick(2) ? pick(90) : 190 + pick(145);
	for (int i = 0; i < CALLS_PER_THREAD; i++) {
		long number = pick(4) ? favourites[pick(ARRAY_SIZE(favourites))]
				      : (long)pick(LAST_SYSCALL);
		uint64_t a[6] = { pick(2) ? pick(FDS) : any_value() };

		for (int j = 1; j < 6; j++)
			a[j] = j > 2 && pick(2) ? 0 : any_value();
		if (!is_rare(number) || !pick(200))
			syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
	}
	return NULL;
}

static void ignore(int signo)
{
}

static _Noreturn void run_round(uint64_t seed)
{
	pthread_t threads[THREADS];

	random_state = seed;
	setsid();
	close_range(0, ~0U, 0);
	for (int signo = 1; signo < NSIG; signo++)
		if (signo != SIGSEGV && signo != SIGBUS && signo != SIGILL && signo != SIGFPE)
			sigaction(signo, &(struct sigaction){ .sa_handler = ignore }, NULL);
	fill_arena();
	open_everything();
	for (uint64_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, make_calls, (void *)(seed * THREADS + i));
	/* Each tick ends the threads' waits. */
	for (int i = 0; i < THREADS; i++) {
		while (pthread_tryjoin_np(threads[i], NULL)) {
			usleep(TICK_US);
			for (int j = i; j < THREADS; j++)
				pthread_kill(threads[j], SIGALRM);
		}
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	if (argc != 3 || getpid() != 1) {
		fputs("usage, as pid 1 of a sandbox: storm FIRST-SEED ROUNDS\n", stderr);
		return 2;
	}
	arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ FILE_SIZE_LIMIT, FILE_SIZE_LIMIT });
	for (uint64_t seed = atol(argv[1]), end = seed + atol(argv[2]); seed < end; seed++) {
		printf("seed %lu\n", seed);
		fflush(stdout);

		pid_t child = fork();

		if (child == 0)
			run_round(seed);
		for (int waited = 0; waited < ROUND_LIMIT_MS && !waitpid(child, NULL, WNOHANG);
		     waited += 5)
			usleep(5000);
		kill(-1, SIGKILL);
		while (waitpid(-1, NULL, __WALL) > 0)
			;
	}
	puts("survived");
	return 0;
}
