/*
 * The sentry cannot name a host object. These tests read the filter out of a running sentry and
 * try calls against it, under a second filter that keeps even the allowed ones from being made.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "jail/jail.h"
#include "jail/seccomp_abi.h"
#include "syscalls/numbers.h"

enum {
	WOULD_BE_MADE = 1234,
	SYS_URETPROBE = 335,
	SYS_UPROBE = 336,
	SENTRY_CALLS_MAX = 64
};

static struct sandbox {
	const char *cannot_test;
	pid_t runtime, sentry;
	int guest_input;
	struct sock_filter filter[BPF_MAXINSNS];
	long filter_length;
} sandbox;

static const char *read_proc(pid_t pid, const char *name)
{
	static char content[4096];
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, pid, name);

	scoped_close int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, content, sizeof(content) - 1);

	content[max(length, 0L)] = '\0';
	return content;
}

/* Each of Picket's processes is the first child of the one before. */
static pid_t find_sentry(pid_t pid)
{
	while (pid > 0 && strcmp(read_proc(pid, "comm"), "picket-sentry\n") != 0)
		pid = atoi(read_proc(pid, "children"));
	return pid;
}

static int start_sandbox(const char *platform)
{
	const char *picket = getenv("PICKET") ?: "build/picket";
	int input[2], output[2];
	char ready;

	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		return -1;
	sandbox = (struct sandbox){ .runtime = fork(), .guest_input = input[1] };
	if (sandbox.runtime == 0) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		execl(picket, picket, platform, "do", "sh", "-c",
		      "ls -R /etc/alternatives >/dev/null; echo; exec cat 3</usr 4<.", NULL);
		_exit(127);
	}
	close(input[0]);
	close(output[1]);
	if (read(output[0], &ready, 1) != 1 || !(sandbox.sentry = find_sentry(sandbox.runtime)))
		return -1;
	close(output[0]);

	if (ptrace(PTRACE_SEIZE, sandbox.sentry, 0, 0) ||
	    ptrace(PTRACE_INTERRUPT, sandbox.sentry, 0, 0) ||
	    waitpid(sandbox.sentry, NULL, __WALL) < 0 ||
	    (sandbox.filter_length =
		     ptrace(PTRACE_SECCOMP_GET_FILTER, sandbox.sentry, 0, sandbox.filter)) < 0)
		sandbox.cannot_test =
			"reading a filter needs CAP_SYS_ADMIN and a host with checkpoint support";
	ptrace(PTRACE_DETACH, sandbox.sentry, 0, 0);
#ifdef PICKET_SANITIZE
	sandbox.cannot_test = "a sanitizer build has a looser jail";
#endif
	return 0;
}

static int start_on_seccomp(void **state)
{
	return start_sandbox("--platform=seccomp");
}

static int start_on_ptrace(void **state)
{
	return start_sandbox("--platform=ptrace");
}

static int stop_sandbox(void **state)
{
	close(sandbox.guest_input);
	return waitpid(sandbox.runtime, NULL, 0) < 0;
}

static void need_filter(void)
{
	if (!sandbox.cannot_test)
		return;
	print_message("reason: %s\n", sandbox.cannot_test);
	skip();
}

static bool load(struct sock_filter *filter, long length)
{
	struct sock_fprog program = { length, filter };

	return !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

static bool is_allowed(long number, long a0, long a1, long a2, long a3, long a4)
{
	/* A trap takes precedence over this errno, which in turn keeps the call from the host. */
	struct sock_filter make_nothing[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WOULD_BE_MADE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | WOULD_BE_MADE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	pid_t child = fork();
	int status;

	if (child == 0) {
		signal(SIGSYS, SIG_DFL);
		if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    !load(make_nothing, ARRAY_SIZE(make_nothing)) ||
		    !load(sandbox.filter, sandbox.filter_length))
			_exit(2);
		syscall(number, a0, a1, a2, a3, a4, WOULD_BE_MADE);
		syscall(SYS_exit_group, errno != WOULD_BE_MADE, 0, 0, 0, 0, 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status) ? WEXITSTATUS(status) < 2 : WTERMSIG(status) == SIGSYS);
	return status == 0;
}

/* None of these takes a path or an address to send to. Adding to the list needs a reason in the
 * docs. */
static const char harmless_calls[] =
	" read write pread64 pwrite64 pwritev2 lseek ftruncate fallocate fsync fdatasync sendfile"
	" fstat fstatfs flock memfd_create poll close fcntl ioctl recvmsg recvfrom sendto accept4"
	" shutdown getsockname getpeername getsockopt setsockopt mmap mprotect munmap mremap brk"
	" madvise clone rseq gettid tgkill rt_sigprocmask rt_sigreturn restart_syscall exit exit_group"
	" futex sched_yield sched_getaffinity sched_setaffinity epoll_ctl epoll_wait timerfd_settime"
	" clock_gettime getrandom sysinfo process_vm_readv process_vm_writev pidfd_open waitid getpgid"
	" setpgid kill ptrace ";

static bool is_harmless(long number)
{
	scoped_free char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, number);
	char word[64];

	snprintf(word, sizeof(word), " %s ", name ?: "?");
	return strstr(harmless_calls, word);
}

static void loaded_filter_is_the_documented_one(void **state)
{
	need_filter();

	const struct sock_fprog *built = sandbox.filter_length == jail_sentry_seccomp_filter.len
						 ? &jail_sentry_seccomp_filter
						 : &jail_sentry_ptrace_filter;

	assert_int_equal(sandbox.filter_length, built->len);
	assert_memory_equal(sandbox.filter, built->filter, built->len * sizeof(*built->filter));
}

static void no_call_takes_a_path_or_makes_a_socket(void **state)
{
	unsigned allowed = 0;

	need_filter();
	for (long number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		if (number == SYS_URETPROBE || number == SYS_UPROBE)
			continue;
		if (!is_allowed(number, 0, 0, 0, 0, 0) &&
		    !is_allowed(number, AT_FDCWD, (long)"/", 0, 0, 0))
			continue;
		if (!is_harmless(number))
			fail_msg("syscall %ld is allowed", number);
		allowed++;
	}
	assert_in_range(allowed, 1, SENTRY_CALLS_MAX);
	assert_false(is_allowed(SYS_read | 0x40000000, 0, 0, 0, 0, 0));
}

static void nothing_is_sent_to_an_address(void **state)
{
	need_filter();
	assert_true(is_allowed(SYS_sendto, 40, 0, 0, MSG_DONTWAIT, 0));
	assert_false(is_allowed(SYS_sendto, 40, 0, 0, 0, (long)&sandbox));
	assert_false(is_allowed(SYS_sendto, 40, 0, 0, 0, 1L << 32));
	assert_false(is_allowed(SYS_sendto, 40, 0, 0, MSG_FASTOPEN, 0));
	assert_false(is_allowed(SYS_setsockopt, 40, SOL_IP, IP_OPTIONS, 0, 0));
	assert_false(is_allowed(SYS_setsockopt, 40, SOL_SOCKET, SO_ATTACH_FILTER, 0, 0));
}

static void descriptors_come_only_from_the_gofer(void **state)
{
	need_filter();
	for (long fd = 0; fd < 80; fd++) {
		bool gofers =
			fd >= JAIL_GOFER_FD_FIRST && fd < JAIL_GOFER_FD_FIRST + JAIL_GOFER_FD_COUNT;

		assert_int_equal(is_allowed(SYS_recvmsg, fd, 0, 0, 0, 0), gofers);
		assert_int_equal(is_allowed(SYS_close, fd | 1L << 32, 0, 0, 0, 0), !gofers);
	}
	assert_false(is_allowed(SYS_ioctl, 40, SECCOMP_IOCTL_NOTIF_ADDFD, 0, 0, 0));
}

static void commands_and_flags_are_listed(void **state)
{
	need_filter();
	assert_false(is_allowed(SYS_ioctl, 0, TIOCSTI, 0, 0, 0));
	assert_false(is_allowed(SYS_ioctl, 0, TIOCSTI | 1L << 32, 0, 0, 0));
	assert_false(is_allowed(SYS_fcntl, 0, F_SETOWN, 0, 0, 0));
	assert_false(is_allowed(SYS_fcntl, 0, F_DUPFD, 0, 0, 0));
	assert_false(is_allowed(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
	assert_false(is_allowed(SYS_mmap, 0, PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, 0));
}

static unsigned count_entries(const char *name, bool directories_only)
{
	char path[64];
	unsigned count = 0;
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/%s", sandbox.sentry, name);

	DIR *directory = opendir(path);

	assert_non_null(directory);
	for (struct dirent *entry; (entry = readdir(directory));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			count += !directories_only ||
				 (!fstatat(dirfd(directory), entry->d_name, &status, 0) &&
				  S_ISDIR(status.st_mode));
	closedir(directory);
	return count;
}

static void sentry_has_no_capability_root_or_directory(void **state)
{
	need_filter();
	assert_non_null(strstr(read_proc(sandbox.sentry, "status"), "CapPrm:\t0000000000000000\n"));
	assert_non_null(strstr(read_proc(sandbox.sentry, "status"), "NoNewPrivs:\t1\n"));
	assert_int_equal(count_entries("root", false), 0);
	assert_int_equal(count_entries("fd", true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loaded_filter_is_the_documented_one),
		cmocka_unit_test(no_call_takes_a_path_or_makes_a_socket),
		cmocka_unit_test(nothing_is_sent_to_an_address),
		cmocka_unit_test(descriptors_come_only_from_the_gofer),
		cmocka_unit_test(commands_and_flags_are_listed),
		cmocka_unit_test(sentry_has_no_capability_root_or_directory),
	};
	int failed = cmocka_run_group_tests_name("seccomp", tests, start_on_seccomp, stop_sandbox);

	return failed + cmocka_run_group_tests_name("ptrace", tests, start_on_ptrace, stop_sandbox);
}
