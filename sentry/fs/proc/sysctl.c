/* /proc/sys, but for the network's and System V's parts. Only what has an effect can be written. */
#include <string.h>
#include <sys/random.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/lease.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/pipe/pipe.h"
#include "sentry/fs/poll/epoll.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/kernel.h"
#include "sentry/mm/mm.h"
#include "sentry/task/life.h"
#include "sentry/task/pid.h"
#include "sentry/task/scheduling.h"
#include "sentry/tty/tty.h"

#define UUID_SIZE 16

static int show_string(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%s\n", (const char *)entry->argument);
	return 0;
}

static int store_name(struct task *task, const struct proc_entry *entry, const char *text)
{
	strncpy((char *)entry->argument, text, KERNEL_NAME_MAX);
	return 0;
}

/* Version 4, in the variant of RFC 4122. */
static int make_uuid(uint8_t uuid[UUID_SIZE])
{
	if (getrandom(uuid, UUID_SIZE, 0) != UUID_SIZE)
		return -EIO;
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
	return 0;
}

static int print_uuid(struct text *text, const uint8_t uuid[UUID_SIZE])
{
	const unsigned dash_before = BIT(4) | BIT(6) | BIT(8) | BIT(10);

	for (int i = 0; i < UUID_SIZE; i++)
		text_printf(text, "%s%02x", dash_before & BIT(i) ? "-" : "", uuid[i]);
	text_append(text, "\n", 1);
	return 0;
}

static int show_uuid(struct task *task, const struct proc_entry *entry, struct text *text)
{
	uint8_t uuid[UUID_SIZE];

	return make_uuid(uuid) ?: print_uuid(text, uuid);
}

static int show_boot_id(struct task *task, const struct proc_entry *entry, struct text *text)
{
	static uint8_t uuid[UUID_SIZE];
	static bool made;

	made = made || !make_uuid(uuid);
	return made ? print_uuid(text, uuid) : -EIO;
}

static int show_file_count(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%zu\t0\t%lu\n", file_count(), FILE_COUNT_MAX);
	return 0;
}

#define KERNEL "/proc/sys/kernel/"
#define FS "/proc/sys/fs/"
#define VM "/proc/sys/vm/"

static const struct proc_entry sysctls[] = {
	{ KERNEL "arch", show_string, .argument = kernel.uts.machine },
	{ KERNEL "cap_last_cap", PROC_CONSTANT(CAPABILITY_LAST) },
	{ KERNEL "core_pattern", .fixed = "core\n" },
	{ KERNEL "core_uses_pid", PROC_CONSTANT(0) },
	{ KERNEL "dmesg_restrict", PROC_CONSTANT(1) },
	{ KERNEL "domainname", show_string, store_name, .argument = kernel.uts.domainname },
	{ KERNEL "hostname", show_string, store_name, .argument = kernel.uts.nodename },
	{ KERNEL "io_uring_disabled", PROC_CONSTANT(2) },
	{ KERNEL "ngroups_max", PROC_CONSTANT(GROUPS_MAX) },
	{ KERNEL "ns_last_pid", PROC_NUMBER(&pid_last, 0, PID_LIMIT_MAX) },
	{ KERNEL "osrelease", show_string, .argument = kernel.uts.release },
	{ KERNEL "ostype", show_string, .argument = kernel.uts.sysname },
	{ KERNEL "overflowgid", PROC_CONSTANT(65534) },
	{ KERNEL "overflowuid", PROC_CONSTANT(65534) },
	{ KERNEL "pid_max", PROC_NUMBER(&pid_limit, PID_FIRST_REUSED + 1, PID_LIMIT_MAX) },
	{ KERNEL "pty/max", PROC_CONSTANT(TTY_COUNT_MAX) },
	{ KERNEL "random/boot_id", show_boot_id },
	{ KERNEL "random/entropy_avail", PROC_CONSTANT(256) },
	{ KERNEL "random/poolsize", PROC_CONSTANT(256) },
	{ KERNEL "random/uuid", show_uuid },
	{ KERNEL "randomize_va_space", PROC_CONSTANT(2) },
	{ KERNEL "sched_rr_timeslice_ms", PROC_CONSTANT(ROUND_ROBIN_SLICE / NS_PER_MS) },
	{ KERNEL "tainted", PROC_CONSTANT(0) },
	{ KERNEL "threads-max", PROC_CONSTANT(TASKS_MAX) },
	{ KERNEL "unprivileged_bpf_disabled", PROC_CONSTANT(1) },
	{ KERNEL "version", show_string, .argument = kernel.uts.version },

	{ FS "epoll/max_user_watches", PROC_CONSTANT(EPOLL_WATCHES_MAX) },
	{ FS "file-max", PROC_CONSTANT(FILE_COUNT_MAX) },
	{ FS "file-nr", show_file_count },
	{ FS "inotify/max_queued_events", PROC_CONSTANT(INOTIFY_EVENTS_MAX) },
	{ FS "inotify/max_user_instances", PROC_CONSTANT(INOTIFY_INSTANCES_MAX) },
	{ FS "inotify/max_user_watches", PROC_CONSTANT(INOTIFY_WATCHES_MAX) },
	{ FS "lease-break-time", PROC_CONSTANT(LEASE_BREAK_SECONDS) },
	{ FS "nr_open", PROC_CONSTANT(FD_LIMIT_MAX) },
	{ FS "pipe-max-size", PROC_CONSTANT(PIPE_MAX_SIZE) },
	{ FS "pipe-user-pages-hard", PROC_CONSTANT(PIPE_PAGES_HARD_LIMIT) },
	{ FS "pipe-user-pages-soft", PROC_CONSTANT(PIPE_PAGES_SOFT_LIMIT) },
	{ FS "protected_fifos", PROC_CONSTANT(0) },
	{ FS "protected_hardlinks", PROC_CONSTANT(1) },
	{ FS "protected_regular", PROC_CONSTANT(0) },
	{ FS "protected_symlinks", PROC_CONSTANT(1) },
	{ FS "suid_dumpable", PROC_CONSTANT(0) },

	{ VM "max_map_count", PROC_CONSTANT(MM_MAPPINGS_MAX) },
	{ VM "min_free_kbytes", PROC_CONSTANT(0) },
	{ VM "mmap_min_addr", PROC_CONSTANT(MM_ADDRESS_MIN) },
	{ VM "nr_hugepages", PROC_CONSTANT(0) },
	{ VM "overcommit_memory", PROC_CONSTANT(0) },
	{ VM "overcommit_ratio", PROC_CONSTANT(50) },
	{ VM "swappiness", PROC_CONSTANT(60) },

	{ "/proc/sys/user/max_user_namespaces", PROC_CONSTANT(0) },
};
PROC_TABLE(sysctls);
