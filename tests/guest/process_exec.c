/* What execve() keeps, resets and grants. */
#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "harness.h"

#define USER 1000
#define OWNER 2000
#define STRING_MAX (128 << 10)

static _Noreturn void become(const char *program, const char *helper, const char *argument)
{
	execl(program, program, "--helper", helper, argument, NULL);
	FAIL("cannot execute %s: %m", program);
}

/* A copy that is OWNER's. */
static const char *copy_program(mode_t mode)
{
	static const char path[] = "./copy";
	int from = OK(open(test_program, O_RDONLY)), to = OK(creat(path, 0700));

	while (OK(sendfile(to, from, NULL, 1 << 30)))
		continue;
	OK(fchown(to, OWNER, OWNER));
	OK(fchmod(to, mode));
	OK(close(to));
	OK(chmod(".", 0755));
	return path;
}

HELPER(exec_measure_argument)
{
	return strlen(argv[1]) == STRING_MAX - 1 ? 0 : 1;
}

TEST(exec_takes_strings_up_to_their_limit)
{
	static char big[STRING_MAX + 1];

	memset(big, 'x', STRING_MAX);
	CHECK_ERRNO(execl(test_program, "name", big, NULL), E2BIG);
	CHECK_ERRNO(syscall(SYS_execve, test_program, 1, 0), EFAULT);
	CHECK_ERRNO(execv(test_program, (char *[]){ (char *)1, NULL }), EFAULT);
	CHECK_EQ(reap(SPAWN(become(test_program, "exec_measure_argument", big + 1))), 0);
}

HELPER(exec_check_alone)
{
	return gettid() == getpid() && strstr(read_file("/proc/self/status"), "Threads:\t1\n") ? 8
											       : 1;
}

static void *thread_executes(void *unused)
{
	become(test_program, "exec_check_alone", NULL);
}

TEST(exec_by_a_thread_takes_over_the_pid)
{
	pthread_t thread;

	CHECK_EQ(reap(SPAWN(pthread_create(&thread, NULL, thread_executes, NULL); pause())), 8);
}

HELPER(exec_check_descriptors)
{
	return fcntl(10, F_GETFD) == 0 && fcntl(11, F_GETFD) == -1 ? 0 : 1;
}

TEST(execveat_runs_a_descriptor_and_closes_marked_ones)
{
	char *arguments[] = { "name", "--helper", "exec_check_descriptors", NULL };
	int program = OK(open(test_program, O_PATH | O_CLOEXEC));

	OK(dup2(0, 10));
	OK(dup3(0, 11, O_CLOEXEC));
	CHECK_ERRNO(execveat(program, "", arguments, environ, 0), ENOENT);
	CHECK_EQ(reap(SPAWN(OK(execveat(program, "", arguments, environ, AT_EMPTY_PATH)))), 0);
}

enum {
	IS_OWNER = 1,
	IS_SECURE = 2,
	IS_DUMPABLE = 4,
	CAN_KILL = 8
};

HELPER(exec_report_identity)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	OK(syscall(SYS_capget, &header, data));
	return (geteuid() == OWNER ? IS_OWNER : 0) | (getauxval(AT_SECURE) ? IS_SECURE : 0) |
	       (prctl(PR_GET_DUMPABLE) == 1 ? IS_DUMPABLE : 0) |
	       (data[0].effective & 1 << CAP_KILL ? CAN_KILL : 0);
}

static int identity_as_user(const char *program)
{
	return reap(SPAWN(OK(setuid(USER)); become(program, "exec_report_identity", NULL)));
}

TEST(set_uid_applies_unless_new_privileges_are_off)
{
	const char *program = copy_program(04755);

	CHECK_EQ(identity_as_user(program), IS_OWNER | IS_SECURE);
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_EQ(identity_as_user(program), IS_DUMPABLE);
}

TEST(traced_program_gains_nothing)
{
	const char *program = copy_program(04755);

	OK(setuid(USER));

	pid_t child = SPAWN(OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
			    become(program, "exec_report_identity", NULL));

	OK(waitpid(child, NULL, 0));
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	CHECK_EQ(reap(child) & IS_OWNER, 0);
}

TEST(unreadable_program_is_not_dumpable)
{
	CHECK_EQ(identity_as_user(copy_program(0711)), 0);
}

TEST(file_capabilities_are_granted_within_the_bounding_set)
{
	struct vfs_cap_data grant = { VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE,
				      { { .permitted = 1 << CAP_KILL } } };
	const char *program = copy_program(0755);

	if (setxattr(program, "security.capability", &grant, sizeof(grant), 0))
		test_skip("the file system does not take file capabilities");
	CHECK_EQ(identity_as_user(program) & ~IS_DUMPABLE, IS_SECURE | CAN_KILL);
	OK(prctl(PR_CAPBSET_DROP, CAP_KILL));
	OK(setuid(USER));
	CHECK_ERRNO(execl(program, program, NULL), EPERM);
}

TEST(ambient_capabilities_survive_exec)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { { 0, 1 << CAP_KILL, 1 << CAP_KILL } };
	const char *program = copy_program(0755);

	OK(prctl(PR_SET_KEEPCAPS, 1));
	OK(setuid(USER));
	CHECK_ERRNO(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0), EPERM);
	OK(syscall(SYS_capset, &header, data));
	OK(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0));
	CHECK_EQ(identity_as_user(program), IS_DUMPABLE | CAN_KILL);
}

HELPER(exec_await_child)
{
	return wait4(-1, NULL, __WALL, NULL) > 0 ? 0 : 1;
}

static void execute_before_child_ends(int exit_signal)
{
	int until_exec[2];
	char byte;

	OK(pipe2(until_exec, O_CLOEXEC));
	if (OK(syscall(SYS_clone, exit_signal, 0, 0, 0, 0)) == 0) {
		close(until_exec[1]);
		_exit(read(until_exec[0], &byte, 1));
	}
	become(test_program, "exec_await_child", NULL);
}

TEST(exec_is_spared_the_exit_signal_of_an_earlier_child)
{
	CHECK_EQ(reap(SPAWN(execute_before_child_ends(SIGKILL))), 0);
}
