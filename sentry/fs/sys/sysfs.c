/* /sys: the processors, as one socket and one node with a core for each, and no devices. */
#include <linux/magic.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/proc/node.h"
#include "sentry/kernel.h"

static int print_cpus(struct text *text, void (*print)(struct text *, const cpu_set_t *),
		      const cpu_set_t *cpus)
{
	print(text, cpus);
	text_append(text, "\n", 1);
	return 0;
}

static int show_cpu_list(struct task *task, const struct proc_entry *entry, struct text *text)
{
	return print_cpus(text, proc_print_cpu_list, &kernel.cpus);
}

static int show_cpu_mask(struct task *task, const struct proc_entry *entry, struct text *text)
{
	return print_cpus(text, proc_print_cpu_mask, &kernel.cpus);
}

static int show_possible(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, kernel.cpu_id_limit > 1 ? "0-%u\n" : "%u\n", kernel.cpu_id_limit - 1);
	return 0;
}

static int show_own_number(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%u\n", entry->cpu);
	return 0;
}

static int show_own_mask(struct task *task, const struct proc_entry *entry, struct text *text)
{
	cpu_set_t own = { 0 };

	CPU_SET(entry->cpu, &own);
	return print_cpus(text, proc_print_cpu_mask, &own);
}

#define CPUS "/sys/devices/system/cpu/"
#define TOPOLOGY CPUS "cpu#/topology/"
#define NODES "/sys/devices/system/node/"

static const struct proc_entry sysfs_files[] = {
	{ "/sys/block" },
	{ "/sys/bus" },
	{ "/sys/class/block" },
	{ "/sys/dev/block" },
	{ "/sys/dev/char" },
	{ CPUS "cpu#/online", PROC_CONSTANT(1) },
	{ TOPOLOGY "core_cpus", show_own_mask },
	{ TOPOLOGY "core_cpus_list", show_own_number },
	{ TOPOLOGY "core_id", show_own_number },
	{ TOPOLOGY "core_siblings", show_cpu_mask },
	{ TOPOLOGY "core_siblings_list", show_cpu_list },
	{ TOPOLOGY "package_cpus", show_cpu_mask },
	{ TOPOLOGY "package_cpus_list", show_cpu_list },
	{ TOPOLOGY "physical_package_id", PROC_CONSTANT(0) },
	{ TOPOLOGY "thread_siblings", show_own_mask },
	{ TOPOLOGY "thread_siblings_list", show_own_number },
	{ CPUS "isolated", .fixed = "\n" },
	{ CPUS "kernel_max", PROC_CONSTANT(CPU_SETSIZE - 1) },
	{ CPUS "online", show_cpu_list },
	{ CPUS "possible", show_possible },
	{ CPUS "present", show_possible },
	{ NODES "has_cpu", PROC_CONSTANT(0) },
	{ NODES "has_memory", PROC_CONSTANT(0) },
	{ NODES "node0/cpulist", show_cpu_list },
	{ NODES "node0/cpumap", show_cpu_mask },
	{ NODES "node0/distance", PROC_CONSTANT(10) },
	{ NODES "online", PROC_CONSTANT(0) },
	{ NODES "possible", PROC_CONSTANT(0) },
	{ "/sys/firmware" },
	{ "/sys/fs/cgroup" },
	{ "/sys/kernel/mm" },
	{ "/sys/module" },
};
PROC_TABLE(sysfs_files);

static const struct filesystem_type sysfs_type;

static struct filesystem *sysfs_create(const char *options)
{
	return proc_tree_mount(&sysfs_type, NULL, "/sys");
}

static const struct filesystem_type sysfs_type = { .name = "sysfs",
						   .magic = SYSFS_MAGIC,
						   .create = sysfs_create };
FILESYSTEM_TYPE(sysfs_type);
