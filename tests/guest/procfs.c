/* /proc and /sys, as programs read them. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "harness.h"

/* In a buffer that the next call reuses. */
__attribute__((format(printf, 1, 2))) static const char *format(const char *pattern, ...)
{
	static char text[PATH_MAX];
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(text, sizeof(text), pattern, arguments);
	va_end(arguments);
	return text;
}

static const char *link_text(const char *path)
{
	static char text[PATH_MAX];

	text[OK(readlink(path, text, sizeof(text) - 1))] = '\0';
	return text;
}

static int count_entries(const char *path, const char *name)
{
	DIR *directory = opendir(path);
	int count = 0;

	CHECK(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		count += name ? !strcmp(entry->d_name, name) : entry->d_name[0] != '.';
	closedir(directory);
	return count;
}

/* Counting from 1, as proc(5) does. */
static const char *stat_field(pid_t pid, int number)
{
	const char *field = strrchr(read_file(format("/proc/%d/stat", pid)), ')');

	for (int i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	CHECK(field);
	return field + 1;
}

TEST(self_names_the_reader_and_its_places)
{
	char directory[PATH_MAX];

	CHECK_STR(link_text("/proc/self"), format("%d", getpid()));
	CHECK_STR(link_text("/proc/thread-self"), format("%d/task/%d", getpid(), gettid()));
	CHECK_STR(link_text("/proc/self/exe"), test_program);
	CHECK_STR(link_text("/proc/self/cwd"), getcwd(directory, sizeof(directory)));
	CHECK_STR(link_text("/proc/self/root"), "/");
	CHECK_EQ(strncmp(link_text("/proc/self/ns/pid_for_children"), "pid:[", 5), 0);
}

TEST(directory_lasts_until_the_process_is_reaped)
{
	pid_t child = SPAWN(pause());
	int stat_file = OK(open(format("/proc/%d/stat", child), O_RDONLY));
	char byte;

	await_sleep(child);
	CHECK_EQ(*stat_field(child, 3), 'S');
	CHECK_EQ(strtol(stat_field(child, 4), NULL, 10), getpid());
	OK(kill(child, SIGKILL));
	OK(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
	CHECK_EQ(*stat_field(child, 3), 'Z');
	CHECK_STR(stat_field(child, 52), "9\n");
	CHECK_STR(read_file(format("/proc/%d/cmdline", child)), "");
	CHECK_EQ(count_entries("/proc", format("%d", child)), 1);
	reap(child);
	CHECK_ERRNO(access(format("/proc/%d", child), F_OK), ENOENT);
	CHECK_ERRNO(read(stat_file, &byte, 1), ESRCH);
}

TEST(descriptor_link_reopens_a_deleted_file)
{
	int fd = create_file("/tmp/procfs-deleted", "kept");

	OK(dup3(fd, 40, O_CLOEXEC));
	OK(unlink("/tmp/procfs-deleted"));
	OK(lseek(fd, 2, SEEK_SET));
	CHECK_STR(link_text("/proc/self/fd/40"), "/tmp/procfs-deleted (deleted)");
	CHECK_STR(read_file("/proc/self/fd/40"), "kept");
	CHECK(strstr(read_file("/proc/self/fdinfo/40"), "pos:\t2\nflags:\t02100002\n"));
	CHECK_EQ(count_entries("/proc/self/fd", "40"), 1);
	OK(close(40));
	CHECK_ERRNO(access("/proc/self/fd/40", F_OK), ENOENT);
}

static void *thread_sleeps(void *unused)
{
	pause();
	return NULL;
}

TEST(threads_are_listed_and_can_be_named)
{
	pthread_t thread;
	char name[16];

	CHECK_EQ(pthread_create(&thread, NULL, thread_sleeps, NULL), 0);
	CHECK_EQ(count_entries("/proc/self/task", NULL), 2);
	CHECK_EQ(pthread_setname_np(thread, "worker"), 0);
	CHECK_EQ(pthread_getname_np(thread, name, sizeof(name)), 0);
	CHECK_STR(name, "worker");
}

TEST(other_users_see_status_but_no_secrets)
{
	pid_t child = SPAWN(pause());
	char text[8];

	OK(seteuid(1000));
	CHECK(strstr(read_file(format("/proc/%d/status", child)), "Uid:\t0\t0\t0\t0\n"));
	CHECK_ERRNO(open(format("/proc/%d/environ", child), O_RDONLY), EACCES);
	CHECK_ERRNO(open(format("/proc/%d/maps", child), O_RDONLY), EACCES);
	CHECK_ERRNO(open(format("/proc/%d/fd", child), O_RDONLY), EACCES);
	CHECK_ERRNO(readlink(format("/proc/%d/cwd", child), text, sizeof(text)), EACCES);
	CHECK(count_entries("/proc/self/fd", NULL) > 0);
}

TEST(mem_writes_through_protection)
{
	char *page = OK(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int fd = OK(open("/proc/self/mem", O_RDWR));
	char byte;

	OK(munmap(page + 4096, 4096));
	CHECK_EQ(pwrite(fd, "x", 1, (off_t)page), 1);
	CHECK_EQ(page[0], 'x');
	CHECK_ERRNO(pread(fd, &byte, 1, (off_t)page + 4096), EIO);
}

HELPER(procfs_read_stale_memory)
{
	char byte;

	return pread(40, &byte, 1, (off_t)argv);
}

TEST(mem_does_not_follow_into_a_new_program)
{
	CHECK_EQ(reap(SPAWN(OK(dup2(OK(open("/proc/self/mem", O_RDONLY)), 40)); OK(execl(
			 test_program, "name", "--helper", "procfs_read_stale_memory", NULL)))),
		 0);
}

TEST(rewound_file_is_generated_afresh)
{
	int fd = OK(open("/proc/self/comm", O_RDONLY));
	char text[4] = "";

	CHECK_EQ(read(fd, text, 1), 1);
	OK(prctl(PR_SET_NAME, "new"));
	CHECK_EQ(pread(fd, text, 3, 0), 3);
	CHECK_STR(text, "new");
}

TEST(oom_score_adjustment_is_inherited)
{
	int fd = OK(open("/proc/self/oom_score_adj", O_WRONLY | O_CREAT | O_TRUNC, 0666));

	CHECK_ERRNO(write(fd, "1001", 4), EINVAL);
	CHECK_EQ(write(fd, "999\n", 4), 4);
	CHECK_EQ(reap(SPAWN(CHECK_STR(read_file("/proc/self/oom_score_adj"), "999\n"))), 0);
}

TEST(namespace_file_knows_its_kind_and_owner)
{
	int fd = OK(open("/proc/self/ns/uts", O_RDONLY));

	CHECK_EQ(ioctl(fd, NS_GET_NSTYPE), CLONE_NEWUTS);
	CHECK_ERRNO(ioctl(fd, NS_GET_PARENT), EINVAL);
	CHECK_EQ(ioctl(OK(ioctl(fd, NS_GET_USERNS)), NS_GET_NSTYPE), CLONE_NEWUSER);
}

TEST(system_files_agree_with_the_calls)
{
	struct utsname names;
	struct sysinfo info;
	int cpu = OK(sched_getcpu());

	OK(uname(&names));
	OK(sysinfo(&info));
	CHECK_STR(read_file("/proc/sys/kernel/osrelease"), format("%s\n", names.release));
	CHECK_EQ(strtol(read_file("/proc/meminfo") + strlen("MemTotal:"), NULL, 10),
		 info.totalram * info.mem_unit / 1024);
	CHECK_EQ(strncmp(read_file("/proc/cpuinfo"), "processor", 9), 0);
	CHECK_EQ(count_entries("/sys/devices/system/cpu", format("cpu%d", cpu)), 1);
	CHECK_EQ(count_entries("/proc/sys", "kernel"), 1);
	CHECK_ERRNO(open("/proc/sys/kernel/hostname", O_WRONLY), EROFS);
}

TEST(open_held_back_by_a_lease_is_checked_again)
{
	int orders[2], answers[2];
	char byte;

	OK(pipe(orders));
	OK(pipe(answers));
	CHECK(signal(SIGIO, SIG_IGN) != SIG_ERR);

	pid_t target = SPAWN({
		CHECK_EQ(read(orders[0], &byte, 1), 1);
		OK(prctl(PR_SET_DUMPABLE, 0));
		CHECK_EQ(write(answers[1], "", 1), 1);
		CHECK_EQ(read(orders[0], &byte, 1), 1);
	});
	const char *path = format("/proc/%d/mem", target);
	int leased = OK(open(path, O_RDONLY));

	if (fcntl(leased, F_SETLEASE, F_RDLCK) < 0)
		test_skip("this kernel has no leases in /proc");

	pid_t opener = SPAWN(CHECK_ERRNO(open(path, O_RDWR), EACCES));

	while (OK(fcntl(leased, F_GETLEASE)) != F_UNLCK)
		sched_yield();
	CHECK_EQ(write(orders[1], "", 1), 1);
	CHECK_EQ(read(answers[0], &byte, 1), 1);
	/* The file is now root's, as this test is, so the lease can still be given up. */
	OK(fcntl(leased, F_SETLEASE, F_UNLCK));
	CHECK_EQ(reap(opener), 0);
	CHECK_EQ(write(orders[1], "", 1), 1);
	CHECK_EQ(reap(target), 0);
}

TEST(cpuinfo_offers_cpuid_faulting_only_if_it_works)
{
	enum {
		ARCH_SET_CPUID = 0x1012
	};
	bool offered = strstr(read_file("/proc/cpuinfo"), " cpuid_fault");

	CHECK_EQ(syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1), offered ? 0 : -1);
}

TEST(opening_while_listing_descriptors_comes_to_an_end)
{
	DIR *directory = opendir("/proc/self/fd");
	int last = 0;

	while (readdir(directory))
		CHECK((last = OK(dup(0))) < 50);
	rewinddir(directory);
	for (struct dirent *entry; (entry = readdir(directory));)
		last = strcmp(entry->d_name, format("%d", last)) == 0 ? -1 : last;
	CHECK_EQ(last, -1);
}

TEST(forking_while_listing_processes_comes_to_an_end)
{
	DIR *directory = opendir("/proc");
	pid_t child = 0;

	for (struct dirent *entry; (entry = readdir(directory));) {
		if (child)
			CHECK(strcmp(entry->d_name, format("%d", child)) != 0);
		else
			child = SPAWN();
	}
	CHECK_EQ(reap(child), 0);
}

TEST(making_a_name_in_proc_gives_enoent)
{
	CHECK_ERRNO(mkdir("/proc/new", 0755), ENOENT);
	CHECK_ERRNO(mkdir("/proc/self", 0755), EEXIST);
	CHECK_ERRNO(symlink("target", "/proc/self/new"), ENOENT);
	CHECK_ERRNO(open("/proc/self/fd/999", O_WRONLY | O_CREAT, 0644), ENOENT);
	CHECK_ERRNO(open("/proc/sys/kernel/new", O_WRONLY | O_CREAT, 0644), ENOENT);
}
