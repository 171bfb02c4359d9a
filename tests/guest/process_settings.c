/* A task's credentials, limits, priorities and other settings. */
#include <asm/prctl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/ioprio.h>
#include <linux/membarrier.h>
#include <linux/securebits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "harness.h"

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	OK(syscall(SYS_capget, &header, data));
	return data[0].effective & 1 << capability;
}

TEST(saved_id_lets_root_come_back)
{
	uid_t real, effective, saved;

	OK(setresuid(1, 2, 0));
	CHECK(!has_capability(CAP_KILL));
	CHECK_EQ(prctl(PR_GET_DUMPABLE), 0);
	CHECK_ERRNO(setuid(3), EPERM);
	OK(setuid(0));
	CHECK(has_capability(CAP_KILL));
	OK(setreuid(4, 5));
	OK(getresuid(&real, &effective, &saved));
	CHECK(real == 4 && effective == 5 && saved == 5);
	CHECK_ERRNO(seteuid(0), EPERM);
}

TEST(fsuid_takes_only_file_capabilities_away)
{
	CHECK_EQ(setfsuid(7), 0);
	CHECK(!has_capability(CAP_CHOWN) && has_capability(CAP_KILL));
	CHECK_EQ(setfsuid(0), 7);
	CHECK(has_capability(CAP_CHOWN));
}

TEST(groups_come_back_sorted)
{
	gid_t groups[3] = { 30, 10, 20 };

	OK(setgroups(3, groups));
	CHECK_ERRNO(getgroups(2, groups), EINVAL);
	CHECK_EQ(getgroups(3, groups), 3);
	CHECK(groups[0] == 10 && groups[2] == 30);
	OK(setuid(1));
	CHECK_ERRNO(setgroups(0, NULL), EPERM);
	CHECK_ERRNO(setgid(10), EPERM);
}

TEST(capget_corrects_the_version_and_capset_cannot_gain)
{
	struct __user_cap_header_struct header = { 0 };
	struct __user_cap_data_struct data[2];

	CHECK_ERRNO(syscall(SYS_capget, &header, data), EINVAL);
	OK(syscall(SYS_capget, &header, data));
	data[0].permitted |= 1 << CAP_SYS_ADMIN;
	CHECK_ERRNO(syscall(SYS_capset, &header, data), EPERM);
}

TEST(locked_securebit_stays)
{
	OK(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP | SECBIT_NO_SETUID_FIXUP_LOCKED));
	OK(setuid(1));
	CHECK(has_capability(CAP_SETPCAP));
	CHECK_ERRNO(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP_LOCKED), EPERM);
}

TEST(hard_limit_only_falls)
{
	struct rlimit limit = { 10, 20 };

	OK(setrlimit(RLIMIT_NOFILE, &limit));
	CHECK_ERRNO(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 10, 21 }), EPERM);
	CHECK_ERRNO(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 11, 10 }), EINVAL);
	CHECK_EQ(reap(SPAWN(OK(prlimit(getppid(), RLIMIT_NOFILE, &(struct rlimit){ 5, 6 }, NULL)))),
		 0);
	OK(getrlimit(RLIMIT_NOFILE, &limit));
	CHECK_EQ(limit.rlim_max, 6);
}

TEST(priority_only_falls_and_is_inherited)
{
	OK(setpriority(PRIO_PGRP, 0, 100));
	CHECK_EQ(reap(SPAWN(_exit(getpriority(PRIO_PROCESS, 0)))), 19);
	CHECK_ERRNO(setpriority(PRIO_PROCESS, 0, 0), EACCES);
	OK(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 6)));
	CHECK_EQ(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0),
		 IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 6));
}

TEST(realtime_policy_needs_privilege)
{
	CHECK_ERRNO(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 0 }), EINVAL);
	CHECK_ERRNO(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), EPERM);
	OK(sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &(struct sched_param){ 0 }));
	CHECK_EQ(sched_getscheduler(0), SCHED_BATCH | SCHED_RESET_ON_FORK);
	CHECK_EQ(reap(SPAWN(_exit(sched_getscheduler(0)))), SCHED_BATCH);
}

TEST(affinity_is_kept_and_cannot_be_empty)
{
	cpu_set_t cpus = { 0 };
	unsigned cpu, again;

	CHECK_ERRNO(sched_setaffinity(0, sizeof(cpus), &cpus), EINVAL);
	OK(syscall(SYS_getcpu, &cpu, NULL, NULL));
	CPU_SET(cpu, &cpus);
	OK(sched_setaffinity(0, sizeof(cpus), &cpus));
	OK(sched_getaffinity(0, sizeof(cpus), &cpus));
	CHECK_EQ(CPU_COUNT(&cpus), 1);
	OK(syscall(SYS_getcpu, &again, NULL, NULL));
	CHECK_EQ(again, cpu);
}

TEST(name_is_cut_to_fit)
{
	char name[16];

	OK(prctl(PR_SET_NAME, "abcdefghijklmnopqrstuvwxyz"));
	OK(prctl(PR_GET_NAME, name));
	CHECK_STR(name, "abcdefghijklmno");
	CHECK_STR(read_file("/proc/self/comm"), "abcdefghijklmno\n");
}

TEST(personality_changes_the_machine_name)
{
	struct utsname names;

	OK(personality(PER_LINUX32));
	OK(uname(&names));
	CHECK_STR(names.machine, "i686");
	CHECK_STR(names.nodename, "box");
	CHECK_ERRNO(sethostname("other", 5), EPERM);
}

TEST(getrandom_fills_a_large_buffer)
{
	static unsigned long words[1 << 15];

	CHECK_EQ(getrandom(words, sizeof(words), 0), sizeof(words));
	CHECK(words[0] && words[(1 << 15) - 1]);
	CHECK_ERRNO(getrandom(words, 1, ~0U), EINVAL);
}

static void *spin(void *state)
{
	for (*(volatile int *)state = 1; *(volatile int *)state;)
		continue;
	return NULL;
}

TEST(membarrier_needs_registration_and_passes_a_busy_thread)
{
	volatile int state = 0;
	pthread_t thread;

	CHECK_ERRNO(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), EPERM);
	OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
	CHECK_EQ(pthread_create(&thread, NULL, spin, (void *)&state), 0);
	while (!state)
		sched_yield();
	OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
	state = 0;
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static int stored_option(int option)
{
	int value = -1;

	OK(prctl(option, &value, 0, 0, 0));
	return value;
}

TEST(prctl_gives_back_what_was_set_and_a_child_only_some)
{
	OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	OK(prctl(PR_SET_KEEPCAPS, 1));
	OK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	OK(prctl(PR_MCE_KILL, PR_MCE_KILL_SET, PR_MCE_KILL_EARLY, 0, 0));
	CHECK_EQ(stored_option(PR_GET_PDEATHSIG), SIGUSR1);
	CHECK_EQ(stored_option(PR_GET_CHILD_SUBREAPER), 1);
	CHECK_EQ(stored_option(PR_GET_TSC), PR_TSC_ENABLE);
	CHECK_EQ(reap(SPAWN(CHECK_EQ(stored_option(PR_GET_PDEATHSIG), 0);
			    CHECK_EQ(stored_option(PR_GET_CHILD_SUBREAPER), 0);
			    CHECK_EQ(prctl(PR_GET_KEEPCAPS), 1);
			    CHECK_EQ(prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0), 1);
			    CHECK_EQ(prctl(PR_MCE_KILL_GET, 0, 0, 0, 0), PR_MCE_KILL_EARLY))),
		 0);
	OK(prctl(PR_MCE_KILL, PR_MCE_KILL_CLEAR, 0, 0, 0));
	CHECK_EQ(prctl(PR_MCE_KILL_GET, 0, 0, 0, 0), PR_MCE_KILL_DEFAULT);
}

TEST(prctl_refuses_bad_values)
{
	CHECK_ERRNO(prctl(PR_SET_PDEATHSIG, 65), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_DUMPABLE, 2), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_NO_NEW_PRIVS, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_TIMING, PR_TIMING_TIMESTAMP), EINVAL);
	CHECK_ERRNO(prctl(PR_MCE_KILL, PR_MCE_KILL_SET, 9, 0, 0), EINVAL);
	CHECK_ERRNO(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, 99, 0, 0), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0), EPERM);
	CHECK_ERRNO(prctl(9999), EINVAL);
}

TEST(arch_prctl_gives_the_thread_pointer)
{
	void *base;

	OK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base));
	CHECK(base == __builtin_thread_pointer());
	CHECK_ERRNO(syscall(SYS_arch_prctl, ARCH_SET_FS, -4096L), EPERM);
}

TEST(sched_setattr_can_keep_the_policy)
{
	enum {
		KEEP_POLICY = 0x08,
		UNKNOWN_FLAG = 0x1000
	};
	struct {
		unsigned size, policy;
		unsigned long flags;
		int nice;
		unsigned priority;
		unsigned long deadline_times[3];
	} attributes = { sizeof(attributes), SCHED_BATCH, 0, 5 };

	OK(syscall(SYS_sched_setattr, 0, &attributes, 0));
	attributes.policy = SCHED_OTHER;
	attributes.flags = KEEP_POLICY;
	attributes.nice = 19;
	OK(syscall(SYS_sched_setattr, 0, &attributes, 0));
	CHECK_EQ(sched_getscheduler(0), SCHED_BATCH);
	CHECK_EQ(getpriority(PRIO_PROCESS, 0), 19);
	attributes.flags = UNKNOWN_FLAG;
	CHECK_ERRNO(syscall(SYS_sched_setattr, 0, &attributes, 0), EINVAL);
}
