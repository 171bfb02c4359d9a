/*
 * The files at the top of /proc. As in any container, the processors, the load and the time since
 * boot are the host's; but CPU time is the sandbox's own, and so is memory if it has a limit.
 */
#include <string.h>

#include "gofer/client/facts.h"
#include "sentry/fs/locks.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/proc/node.h"
#include "sentry/kernel.h"
#include "sentry/task/pid.h"
#include "sentry/time/time.h"

#define KIB 1024
#define LOAD_ONE (1UL << SI_LOAD_SHIFT)

/* A guest cannot make CPUID fault. */
static void append_processor(struct text *text, const char *start, const char *end)
{
	static const char flag[] = " cpuid_fault";
	const char *found = memmem(start, end - start, flag, strlen(flag));

	if (found) {
		text_append(text, start, found - start);
		start = found + strlen(flag);
	}
	text_append(text, start, end - start);
}

/* The host's, less the processors that the sandbox may not use. */
static int show_cpuinfo(struct task *task, const struct proc_entry *entry, struct text *text)
{
	scoped_text struct text host = { 0 };
	int error = gofer_host_text(GOFER_TEXT_CPUINFO, &host);

	for (const char *block = host.bytes, *end; block && (end = strstr(block, "\n\n"));
	     block = end + 2) {
		const char *colon = strchr(block, ':');

		if (colon && CPU_ISSET(strtoul(colon + 1, NULL, 10), &kernel.cpus))
			append_processor(text, block, end + 2);
	}
	return error;
}

static void print_size(struct text *text, const char *name, uint64_t bytes)
{
	text_printf(text, "%-16s%8lu kB\n", name, bytes / KIB);
}

static int show_meminfo(struct task *task, const struct proc_entry *entry, struct text *text)
{
	static const char *const untracked[] = {
		"Buffers:",  "Cached:",		"SwapCached:",	"Active(file):", "Inactive(file):",
		"Inactive:", "Inactive(anon):", "Unevictable:", "Mlocked:",	 "SwapTotal:",
		"SwapFree:", "Dirty:",		"Writeback:",	"Mapped:",	 "Shmem:",
		"Slab:",     "SReclaimable:",	"SUnreclaim:",
	};
	struct sysinfo figures = kernel_figures();

	if (figures.totalram != kernel.memory_limit)
		return gofer_host_text(GOFER_TEXT_MEMINFO, text);

	uint64_t used = min(sandbox_memory_in_use(), figures.totalram);

	print_size(text, "MemTotal:", figures.totalram);
	print_size(text, "MemFree:", figures.totalram - used);
	print_size(text, "MemAvailable:", figures.totalram - used);
	for (size_t i = 0; i < ARRAY_SIZE(untracked); i++)
		print_size(text, untracked[i], 0);
	print_size(text, "Active:", used);
	print_size(text, "Active(anon):", used);
	print_size(text, "AnonPages:", used);
	print_size(text, "CommitLimit:", figures.totalram);
	print_size(text, "Committed_AS:", used);
	text_printf(text, "HugePages_Total:       0\nHugePages_Free:        0\n");
	print_size(text, "Hugepagesize:", 2UL << 20);
	return 0;
}

static int show_vmstat(struct task *task, const struct proc_entry *entry, struct text *text)
{
	return gofer_host_text(GOFER_TEXT_VMSTAT, text);
}

static unsigned count_running(void)
{
	unsigned count = 0;

	for_each_process(process)
		for_each_thread(thread, process)
			count += !thread->asleep;
	return count;
}

/* Summed over the CPUs. */
static nanoseconds idle_time(const struct usage *usage, nanoseconds uptime)
{
	return max(uptime * CPU_COUNT(&kernel.cpus) - usage->user_time - usage->system_time, 0L);
}

static void print_cpu_times(struct text *text, const struct usage *usage, nanoseconds uptime,
			    int shares)
{
	nanoseconds unit = NS_PER_TICK * shares;

	text_printf(text, " %ld 0 %ld %ld 0 0 0 0 0 0\n", usage->user_time / unit,
		    usage->system_time / unit, idle_time(usage, uptime) / unit);
}

static int show_stat(struct task *task, const struct proc_entry *entry, struct text *text)
{
	nanoseconds uptime = clock_read(CLOCK_BOOTTIME);
	struct usage usage = sandbox_usage();

	text_printf(text, "cpu ");
	print_cpu_times(text, &usage, uptime, 1);
	for (unsigned cpu = 0; cpu < kernel.cpu_id_limit; cpu++) {
		if (!CPU_ISSET(cpu, &kernel.cpus))
			continue;
		text_printf(text, "cpu%u", cpu);
		print_cpu_times(text, &usage, uptime, CPU_COUNT(&kernel.cpus));
	}
	text_printf(text,
		    "intr 0\nctxt %lu\nbtime %ld\nprocesses %lu\nprocs_running %u\n"
		    "procs_blocked 0\nsoftirq 0 0 0 0 0 0 0 0 0 0 0\n",
		    usage.voluntary_switches + usage.forced_switches,
		    (clock_read(CLOCK_REALTIME) - uptime) / NS_PER_SECOND, kernel.tasks_created,
		    count_running());
	return 0;
}

static int show_uptime(struct task *task, const struct proc_entry *entry, struct text *text)
{
	nanoseconds uptime = clock_read(CLOCK_BOOTTIME);
	struct usage usage = sandbox_usage();
	long up = uptime / NS_PER_TICK, idle = idle_time(&usage, uptime) / NS_PER_TICK;

	text_printf(text, "%ld.%02ld %ld.%02ld\n", up / TICKS_PER_SECOND, up % TICKS_PER_SECOND,
		    idle / TICKS_PER_SECOND, idle % TICKS_PER_SECOND);
	return 0;
}

static int show_loadavg(struct task *task, const struct proc_entry *entry, struct text *text)
{
	struct sysinfo figures = kernel_figures();

	for (size_t i = 0; i < ARRAY_SIZE(figures.loads); i++) {
		unsigned long hundredths = (figures.loads[i] * 100 + LOAD_ONE / 2) / LOAD_ONE;

		text_printf(text, "%lu.%02lu ", hundredths / 100, hundredths % 100);
	}
	text_printf(text, "%u/%lu %ld\n", count_running(), kernel.task_count, pid_last);
	return 0;
}

static int show_version(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "Linux version %s (picket) (gcc %s) %s\n", kernel.uts.release,
		    __VERSION__, kernel.uts.version);
	return 0;
}

static int show_filesystems(struct task *task, const struct proc_entry *entry, struct text *text)
{
	const struct filesystem_type *type;

	for (size_t i = 0; (type = filesystem_type_at(i)); i++)
		text_printf(text, "nodev\t%s\n", type->name);
	return 0;
}

static int show_locks(struct task *task, const struct proc_entry *entry, struct text *text)
{
	locks_show(text);
	return 0;
}

static const struct proc_entry system_files[] = {
	{ "/proc/cgroups", .fixed = "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
				    "cpuset\t0\t1\t1\ncpu\t0\t1\t1\ncpuacct\t0\t1\t1\n"
				    "memory\t0\t1\t1\npids\t0\t1\t1\n" },
	{ "/proc/cmdline", .fixed = "BOOT_IMAGE=picket\n" },
	{ "/proc/cpuinfo", .show = show_cpuinfo },
	{ "/proc/devices", .fixed = "Character devices:\n  1 mem\n  5 /dev/tty\n  5 /dev/console\n"
				    "  5 /dev/ptmx\n136 pts\n\nBlock devices:\n" },
	{ "/proc/diskstats", .fixed = "" },
	{ "/proc/filesystems", .show = show_filesystems },
	{ "/proc/loadavg", .show = show_loadavg },
	{ "/proc/locks", .show = show_locks },
	{ "/proc/meminfo", .show = show_meminfo },
	{ "/proc/modules", .fixed = "" },
	{ "/proc/partitions", .fixed = "major minor  #blocks  name\n\n" },
	{ "/proc/stat", .show = show_stat },
	{ "/proc/swaps", .fixed = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n" },
	{ "/proc/tty/drivers",
	  .fixed = "/dev/tty             /dev/tty        5       0 system:/dev/tty\n"
		   "/dev/console         /dev/console    5       1 system:console\n"
		   "/dev/ptmx            /dev/ptmx       5       2 system\n"
		   "pty_slave            /dev/pts      136 0-1048575 pty:slave\n" },
	{ "/proc/uptime", .show = show_uptime },
	{ "/proc/version", .show = show_version },
	{ "/proc/vmstat", .show = show_vmstat },
};
PROC_TABLE(system_files);
