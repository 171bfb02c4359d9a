/*
 * /sys/fs/cgroup, from which runtimes size their heaps and thread pools. It is one read-only group
 * of version 2 that shows the sandbox's limits, whichever version the host enforces them with.
 */
#include <linux/magic.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/proc/node.h"
#include "sentry/kernel.h"

#define CPU_PERIOD_DEFAULT_US 100000

static void print_limit(struct text *text, uint64_t limit)
{
	if (limit)
		text_printf(text, "%lu", limit);
	else
		text_printf(text, "max");
}

static int show_limit(struct task *task, const struct proc_entry *entry, struct text *text)
{
	print_limit(text, *(const uint64_t *)entry->argument);
	text_append(text, "\n", 1);
	return 0;
}

static int show_cpu_limit(struct task *task, const struct proc_entry *entry, struct text *text)
{
	print_limit(text, kernel.cpu_quota_us);
	text_printf(text, " %lu\n", kernel.cpu_period_us ?: CPU_PERIOD_DEFAULT_US);
	return 0;
}

static int show_cpu_usage(struct task *task, const struct proc_entry *entry, struct text *text)
{
	struct usage usage = sandbox_usage();

	text_printf(text, "usage_usec %ld\nuser_usec %ld\nsystem_usec %ld\n",
		    (usage.user_time + usage.system_time) / NS_PER_US, usage.user_time / NS_PER_US,
		    usage.system_time / NS_PER_US);
	return 0;
}

static int show_cpus(struct task *task, const struct proc_entry *entry, struct text *text)
{
	proc_print_cpu_list(text, &kernel.cpus);
	text_append(text, "\n", 1);
	return 0;
}

static int show_memory_in_use(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%lu\n", sandbox_memory_in_use());
	return 0;
}

static int show_memory_kinds(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "anon %lu\nfile 0\nactive_file 0\ninactive_file 0\n",
		    sandbox_memory_in_use());
	return 0;
}

static int show_task_count(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%lu\n", kernel.task_count);
	return 0;
}

static int show_processes(struct task *task, const struct proc_entry *entry, struct text *text)
{
	for_each_process(process)
		if (!process->zombie)
			text_printf(text, "%d\n", process->pid);
	return 0;
}

static const struct proc_entry cgroup_files[] = {
	{ "/cgroup/cgroup.controllers", .fixed = "cpuset cpu memory pids\n" },
	{ "/cgroup/cgroup.procs", show_processes },
	{ "/cgroup/cgroup.subtree_control", .fixed = "" },
	{ "/cgroup/cgroup.type", .fixed = "domain\n" },
	{ "/cgroup/cpu.max", show_cpu_limit },
	{ "/cgroup/cpu.stat", show_cpu_usage },
	{ "/cgroup/cpuset.cpus", show_cpus },
	{ "/cgroup/cpuset.cpus.effective", show_cpus },
	{ "/cgroup/cpuset.mems", PROC_CONSTANT(0) },
	{ "/cgroup/cpuset.mems.effective", PROC_CONSTANT(0) },
	{ "/cgroup/memory.current", show_memory_in_use },
	{ "/cgroup/memory.high", .fixed = "max\n" },
	{ "/cgroup/memory.low", PROC_CONSTANT(0) },
	{ "/cgroup/memory.max", show_limit, .argument = &kernel.memory_limit },
	{ "/cgroup/memory.stat", show_memory_kinds },
	{ "/cgroup/pids.current", show_task_count },
	{ "/cgroup/pids.max", show_limit, .argument = &kernel.pids_limit },
};
PROC_TABLE(cgroup_files);

static const struct filesystem_type cgroup2_type;

static struct filesystem *cgroup_create(const char *options)
{
	return proc_tree_mount(&cgroup2_type, NULL, "/cgroup");
}

static const struct filesystem_type cgroup2_type = { .name = "cgroup2",
						     .magic = CGROUP2_SUPER_MAGIC,
						     .create = cgroup_create };
FILESYSTEM_TYPE(cgroup2_type);

/* Engines ask for this type on either kind of host. */
static const struct filesystem_type cgroup_type = { .name = "cgroup", .create = cgroup_create };
FILESYSTEM_TYPE(cgroup_type);
