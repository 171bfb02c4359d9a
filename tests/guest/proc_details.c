/* The files in /proc and /sys that tools parse, checked against the calls that say the same. */
#include <elf.h>
#include <mntent.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <time.h>

#include "tests/guest/terminal.h"

/* Gives a buffer that the next call reuses. */
__attribute__((format(printf, 1, 2))) static const char *text_of(const char *format, ...)
{
	static char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return text;
}

#define CHECK_HAS(text, ...)                                                \
	do {                                                                \
		const char *whole_ = (text), *part_ = text_of(__VA_ARGS__); \
		if (!strstr(whole_, part_))                                 \
			FAIL("\"%s\" is not in \"%.120s\"", part_, whole_); \
	} while (0)

static long number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	if (!found)
		FAIL("there is no \"%s\"", label);
	return strtol(found + strlen(label), NULL, 10);
}

static const char *details_of(int fd)
{
	return read_file(text_of("/proc/self/fdinfo/%d", fd));
}

static struct mntent *mount_at(const char *point)
{
	FILE *table = setmntent("/proc/self/mounts", "r");
	struct mntent *entry;

	CHECK(table);
	while ((entry = getmntent(table)) && strcmp(entry->mnt_dir, point) != 0)
		;
	CHECK(entry);
	endmntent(table);
	return entry;
}

TEST(mounts_give_types_and_options)
{
	CHECK_STR(mount_at("/small")->mnt_type, "tmpfs");
	CHECK(hasmntopt(mount_at("/small"), "size=1024k"));
	CHECK(hasmntopt(mount_at("/dev"), "mode=755"));
	CHECK(hasmntopt(mount_at("/dev/pts"), "ptmxmode=666"));
	CHECK(hasmntopt(mount_at("/usr"), "ro"));
	CHECK(hasmntopt(mount_at("/work"), "rw"));
}

TEST(mountinfo_agrees_with_statx_and_follows_the_root)
{
	struct statx root, small;

	OK(statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root));
	OK(statx(AT_FDCWD, "/small", 0, STATX_MNT_ID, &small));
	CHECK_HAS(read_file("/proc/self/mountinfo"), "%llu %llu %u:%u / /small rw",
		  small.stx_mnt_id, root.stx_mnt_id, small.stx_dev_major, small.stx_dev_minor);
	OK(chdir("/proc/self"));
	OK(chroot("/dev"));
	CHECK_HAS(read_file("mountinfo"), " / /pts rw");
	CHECK(!strstr(read_file("mountinfo"), "/small"));
}

TEST(limits_file_shows_what_was_set)
{
	OK(syscall(SYS_setrlimit, RLIMIT_NOFILE, &(struct rlimit){ 100, 200 }));
	CHECK_HAS(read_file("/proc/self/limits"), "%-25s %-20d %-20d %-10s\n", "Max open files",
		  100, 200, "files");
	CHECK_HAS(read_file("/proc/self/limits"), "%-25s %-20s ", "Max cpu time", "unlimited");
}

TEST(io_file_counts_calls_and_bytes)
{
	int null = OK(open("/dev/null", O_WRONLY));
	long bytes = number_after(read_file("/proc/self/io"), "wchar: ");
	long calls = number_after(read_file("/proc/self/io"), "syscw: ");

	put_text(null, "four");
	CHECK_EQ(number_after(read_file("/proc/self/io"), "wchar: "), bytes + 4);
	CHECK_EQ(number_after(read_file("/proc/self/io"), "syscw: "), calls + 1);
}

TEST(sleeping_child_shows_its_syscall)
{
	int reader = make_pipe(0).reader;
	char byte;
	pid_t child = SPAWN(OK(read(reader, &byte, 1)));

	await_sleep(child);
	CHECK_HAS(read_file(text_of("/proc/%d/syscall", child)), "%d %#x %p 0x1 ", SYS_read, reader,
		  &byte);
	CHECK_HAS(read_file("/proc/thread-self/children"), "%d ", child);
}

TEST(process_files_hold_its_settings)
{
	put_text(OK(open("/proc/self/timerslack_ns", O_WRONLY)), "1234\n");
	CHECK_EQ(prctl(PR_GET_TIMERSLACK), 1234);
	OK(prctl(PR_SET_TIMERSLACK, 777));
	CHECK_STR(read_file("/proc/self/timerslack_ns"), "777\n");

	put_text(OK(open("/proc/self/coredump_filter", O_WRONLY)), "0x17");
	CHECK_EQ(reap(SPAWN(CHECK_STR(read_file("/proc/self/coredump_filter"), "00000017\n"))), 0);
	OK(personality(ADDR_NO_RANDOMIZE));
	CHECK_STR(read_file("/proc/self/personality"), "00040000\n");
}

TEST(process_files_show_what_it_started_with)
{
	Elf64_auxv_t vector[64] = { 0 }, *entry = vector;

	CHECK_STR(read_file("/proc/self/environ"), environ[0]);
	OK(read(OK(open("/proc/self/auxv", O_RDONLY)), vector, sizeof(vector)));
	while (entry->a_type && entry->a_type != AT_ENTRY)
		entry++;
	CHECK_EQ(entry->a_un.a_val, getauxval(AT_ENTRY));
}

TEST(statm_agrees_with_status)
{
	long pages = number_after(read_file("/proc/self/statm"), "");

	CHECK_EQ(number_after(read_file("/proc/self/status"), "VmSize:"), pages * 4);
}

TEST(timers_file_lists_posix_timers)
{
	struct sigevent event = { .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = (void *)0x2a };
	int timer;

	if (access("/proc/self/timers", F_OK))
		test_skip("this kernel has no checkpoint support");
	OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer));
	CHECK_STR(read_file("/proc/self/timers"),
		  text_of("ID: %d\nsignal: %d/%016x\nnotify: signal/pid.%d\nClockID: %d\n", timer,
			  SIGUSR1, 0x2a, getpid(), CLOCK_MONOTONIC));
}

TEST(fdinfo_describes_each_kind_of_descriptor)
{
	int counter = OK(eventfd(0x2a, 0)), epoll = OK(epoll_create1(0));
	int inotify = OK(inotify_init()), timer = OK(timerfd_create(CLOCK_MONOTONIC, 0));
	int master = make_terminal().master, index;
	sigset_t signals = { { 1 << (SIGUSR1 - 1) } };

	CHECK_HAS(details_of(counter), "eventfd-count: %16x\n", 0x2a);
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, counter,
		     &(struct epoll_event){ EPOLLIN, { .u64 = 7 } }));
	CHECK_HAS(details_of(epoll), "tfd: %8d events: %8x data: %16x ", counter,
		  EPOLLIN | EPOLLERR | EPOLLHUP, 7);
	CHECK_EQ(inotify_add_watch(inotify, ".", IN_CREATE), 1);
	CHECK_HAS(details_of(inotify), "inotify wd:1 ino:");
	CHECK_HAS(details_of(inotify), " mask:%x ", IN_CREATE);
	OK(timerfd_settime(timer, 0, &(struct itimerspec){ { 5, 6 }, { 100 } }, NULL));
	CHECK_HAS(details_of(timer), "clockid: %d\nticks: 0\n", CLOCK_MONOTONIC);
	CHECK_HAS(details_of(timer), "it_interval: (5, 6)\n");
	CHECK_HAS(details_of(OK(signalfd(-1, &signals, 0))), "sigmask:\t%016lx\n",
		  signals.__val[0]);
	CHECK_HAS(details_of(OK(syscall(SYS_pidfd_open, getpid(), 0))), "Pid:\t%d\n", getpid());
	OK(ioctl(master, TIOCGPTN, &index));
	CHECK_HAS(details_of(master), "tty-index:\t%d\n", index);
}

TEST(system_statistics_count_forks_and_date_the_boot)
{
	long forks = number_after(read_file("/proc/stat"), "\nprocesses ");
	pid_t child = SPAWN();
	struct timespec uptime;

	CHECK_EQ(reap(child), 0);
	CHECK(number_after(read_file("/proc/stat"), "\nprocesses ") > forks);
	CHECK(number_after(read_file("/proc/stat"), "\nprocs_running ") >= 1);
	CHECK_HAS(read_file("/proc/stat"), "\ncpu%d ", sched_getcpu());
	CHECK_HAS(read_file("/proc/loadavg"), " %d\n", child);
	OK(clock_gettime(CLOCK_BOOTTIME, &uptime));
	CHECK(number_after(read_file("/proc/stat"), "\nbtime ") <= time(NULL) - uptime.tv_sec + 1);
	CHECK(number_after(read_file("/proc/vmstat"), "\npgfault ") > 0);
	CHECK(number_after(read_file("/proc/sys/fs/file-nr"), "") >= 1);
}

TEST(version_file_agrees_with_uname)
{
	struct utsname names;

	OK(uname(&names));
	CHECK_HAS(read_file("/proc/version"), "Linux version %s (", names.release);
}

TEST(boot_id_lasts_and_uuid_does_not)
{
	char first[64];

	snprintf(first, sizeof(first), "%s", read_file("/proc/sys/kernel/random/boot_id"));
	CHECK_STR(read_file("/proc/sys/kernel/random/boot_id"), first);
	snprintf(first, sizeof(first), "%s", read_file("/proc/sys/kernel/random/uuid"));
	CHECK(strcmp(read_file("/proc/sys/kernel/random/uuid"), first) != 0);
	CHECK_EQ(strlen(first), 37);
	CHECK(first[8] == '-' && first[13] == '-' && first[14] == '4' && strchr("89ab", first[19]));
}

TEST(kernel_configuration_can_be_unpacked)
{
	if (access("/proc/config.gz", F_OK))
		test_skip("this kernel does not keep its configuration");
	CHECK_EQ(system("gzip -d </proc/config.gz >config && grep -qx CONFIG_EPOLL=y config"), 0);
}

TEST(cpu_is_among_its_own_siblings)
{
	int cpu = sched_getcpu();

	if (cpu >= 32)
		test_skip("a mask of more than one word is not parsed here");
	OK(chdir(text_of("/sys/devices/system/cpu/cpu%d/topology", cpu)));

	const char *mask = read_file("thread_siblings");

	CHECK(strtoul(strrchr(mask, ',') ? strrchr(mask, ',') + 1 : mask, NULL, 16) >> cpu & 1);
}
