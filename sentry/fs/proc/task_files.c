/* What a task's directory holds, and the simpler of its files. */
#include <linux/oom.h>
#include <string.h>

#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/proc/task_entry.h"
#include "sentry/mm/mm.h"
#include "sentry/time/timers.h"

#define COREDUMP_FILTER_BITS 0x1ff
#define IDENTITY_MAP "         0          0 4294967295\n"

static const struct path *find_executable(const struct task_view *view)
{
	const struct mm *mm = view->target->mm;

	return mm && mm->executable ? &mm->executable->path : NULL;
}

static const struct path *find_cwd(const struct task_view *view)
{
	return view->target->fs ? &view->target->fs->cwd : NULL;
}

static const struct path *find_root(const struct task_view *view)
{
	return view->target->fs ? &view->target->fs->root : NULL;
}

static struct file *find_file(const struct task_view *view)
{
	return view->target->files ? fd_peek(view->target->files, view->node->fd) : NULL;
}

static const struct path *find_descriptor(const struct task_view *view)
{
	const struct file *file = find_file(view);

	return file ? &file->path : NULL;
}

static int show_descriptor(const struct task_view *view, struct text *text)
{
	struct file *file = find_file(view);

	if (!file)
		return -ENOENT;

	bool close_on_exec = view->target->files->slots[view->node->fd].close_on_exec;

	text_printf(text, "pos:\t%ld\nflags:\t0%o\nmnt_id:\t%d\nino:\t%lu\n", file->position,
		    file->flags | (close_on_exec ? O_CLOEXEC : 0), file->path.mount->id,
		    file->inode->attr.number);
	if (file->ops->describe)
		file->ops->describe(file, text);
	return 0;
}

static int show_mounts(const struct task_view *view, struct text *text)
{
	if (!view->target->fs)
		return -EINVAL;
	mount_show_mounts(find_root(view), text);
	return 0;
}

static int show_mountinfo(const struct task_view *view, struct text *text)
{
	if (!view->target->fs)
		return -EINVAL;
	mount_show_mountinfo(find_root(view), text);
	return 0;
}

static int show_name(const struct task_view *view, struct text *text)
{
	text_printf(text, "%s\n", view->target->name);
	return 0;
}

static int store_name(const struct task_view *view, const char *text)
{
	if (view->reader->process != view->target->process)
		return -EINVAL;
	task_set_name(view->target, text, strlen(text));
	return 0;
}

static int show_children(const struct task_view *view, struct text *text)
{
	for_each_child(child, view->target->process)
		if (child->parent_thread == view->target)
			text_printf(text, "%d ", child->pid);
	return 0;
}

static void print_limit(struct text *text, rlim_t limit)
{
	if (limit == RLIM_INFINITY)
		text_printf(text, "%-20s ", "unlimited");
	else
		text_printf(text, "%-20lu ", limit);
}

static int show_limits(const struct task_view *view, struct text *text)
{
	static const struct {
		const char *name, *unit;
	} limits[RLIM_NLIMITS] = {
		[RLIMIT_CPU] = { "cpu time", "seconds" },
		[RLIMIT_FSIZE] = { "file size", "bytes" },
		[RLIMIT_DATA] = { "data size", "bytes" },
		[RLIMIT_STACK] = { "stack size", "bytes" },
		[RLIMIT_CORE] = { "core file size", "bytes" },
		[RLIMIT_RSS] = { "resident set", "bytes" },
		[RLIMIT_NPROC] = { "processes", "processes" },
		[RLIMIT_NOFILE] = { "open files", "files" },
		[RLIMIT_MEMLOCK] = { "locked memory", "bytes" },
		[RLIMIT_AS] = { "address space", "bytes" },
		[RLIMIT_LOCKS] = { "file locks", "locks" },
		[RLIMIT_SIGPENDING] = { "pending signals", "signals" },
		[RLIMIT_MSGQUEUE] = { "msgqueue size", "bytes" },
		[RLIMIT_NICE] = { "nice priority", "" },
		[RLIMIT_RTPRIO] = { "realtime priority", "" },
		[RLIMIT_RTTIME] = { "realtime timeout", "us" },
	};

	text_printf(text, "%-25s %-20s %-20s %-10s\n", "Limit", "Soft Limit", "Hard Limit",
		    "Units");
	for (int i = 0; i < RLIM_NLIMITS; i++) {
		text_printf(text, "Max %-21s ", limits[i].name);
		print_limit(text, view->target->process->rlimits[i].rlim_cur);
		print_limit(text, view->target->process->rlimits[i].rlim_max);
		text_printf(text, *limits[i].unit ? "%-10s\n" : "%s\n", limits[i].unit);
	}
	return 0;
}

static int show_io(const struct task_view *view, struct text *text)
{
	const uint64_t block_size = 512;
	struct process *process = view->target->process;
	struct usage usage = proc_view_usage(view);

	if (!view->node->one_thread)
		usage_add(&usage, &process->children_usage);
	text_printf(text,
		    "rchar: %lu\nwchar: %lu\nsyscr: %lu\nsyscw: %lu\n"
		    "read_bytes: %lu\nwrite_bytes: %lu\ncancelled_write_bytes: 0\n",
		    usage.bytes_read, usage.bytes_written, usage.read_calls, usage.write_calls,
		    usage.blocks_read * block_size, usage.blocks_written * block_size);
	return 0;
}

static int show_schedstat(const struct task_view *view, struct text *text)
{
	text_printf(text, "%ld 0 %lu\n", task_cpu_time(view->target), view->target->sleeps + 1);
	return 0;
}

static int show_personality(const struct task_view *view, struct text *text)
{
	text_printf(text, "%08x\n", view->target->personality);
	return 0;
}

static int show_syscall(const struct task_view *view, struct text *text)
{
	const struct user_regs_struct *regs = &view->target->regs;

	if (!view->target->asleep && view->target != view->reader) {
		text_printf(text, "running\n");
		return 0;
	}
	text_printf(text, "%lld ", regs->orig_rax);
	if ((long)regs->orig_rax >= 0)
		text_printf(text, "0x%llx 0x%llx 0x%llx 0x%llx 0x%llx 0x%llx ", regs->rdi,
			    regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9);
	text_printf(text, "0x%llx 0x%llx\n", regs->rsp, regs->rip);
	return 0;
}

static int show_timers(const struct task_view *view, struct text *text)
{
	posix_timers_print(view->target->process, text);
	return 0;
}

static int store_timer_slack(const struct task_view *view, const char *text)
{
	long slack;

	if (proc_parse_number(text, 0, LONG_MAX, &slack))
		return -EINVAL;
	if (view->reader != view->target && !task_capable(view->reader, CAP_SYS_NICE))
		return -EPERM;
	view->target->scheduling.timer_slack =
		(uint64_t)slack ?: view->target->scheduling.default_timer_slack;
	return 0;
}

static int show_timer_slack(const struct task_view *view, struct text *text)
{
	if (view->reader != view->target && !task_capable(view->reader, CAP_SYS_NICE))
		return -EPERM;
	text_printf(text, "%lu\n", view->target->scheduling.timer_slack);
	return 0;
}

static int show_oom_adjustment(const struct task_view *view, struct text *text)
{
	text_printf(text, "%d\n", view->target->process->oom_score_adjustment);
	return 0;
}

static int store_oom_adjustment(const struct task_view *view, const char *text)
{
	struct process *process = view->target->process;
	long value;

	if (proc_parse_number(text, OOM_SCORE_ADJ_MIN, OOM_SCORE_ADJ_MAX, &value))
		return -EINVAL;
	if (task_capable(view->reader, CAP_SYS_RESOURCE))
		process->oom_score_floor = value;
	if (value < process->oom_score_floor)
		return -EACCES;
	process->oom_score_adjustment = value;
	return 0;
}

/* Linux's score for a process that uses next to no memory. */
static int show_oom_score(const struct task_view *view, struct text *text)
{
	int adjustment = view->target->process->oom_score_adjustment;

	text_printf(text, "%d\n", (adjustment - OOM_SCORE_ADJ_MIN) * 2 / 3);
	return 0;
}

static int show_coredump_filter(const struct task_view *view, struct text *text)
{
	text_printf(text, "%08x\n", view->target->process->coredump_filter);
	return 0;
}

static int store_coredump_filter(const struct task_view *view, const char *text)
{
	long value;

	if (proc_parse_number(text, 0, UINT32_MAX, &value))
		return -EINVAL;
	view->target->process->coredump_filter = value & COREDUMP_FILTER_BITS;
	return 0;
}

static const struct task_entry descriptor_link = { "link", LINK_MODE, .leads_to = find_descriptor };
static const struct task_entry descriptor_details = { "details", S_IFREG | 0444, .guarded = true,
						      .show = show_descriptor };

static const struct task_entry task_entries[] = {
	{ "task", DIRECTORY_MODE, .each_thread = &proc_process_directory },
	{ "fd", S_IFDIR | 0500, .each_descriptor = &descriptor_link },
	{ "fdinfo", DIRECTORY_MODE, .guarded = true, .each_descriptor = &descriptor_details },
	{ "ns", S_IFDIR | 0511, .children = proc_namespace_links },
	{ "net", DIRECTORY_MODE, .tree = "/proc/net" },
	{ "cwd", LINK_MODE, .leads_to = find_cwd },
	{ "root", LINK_MODE, .leads_to = find_root },
	{ "exe", LINK_MODE, .leads_to = find_executable },
	{ "auxv", S_IFREG | 0400, .guarded = true, .show = proc_show_auxv },
	{ "cgroup", S_IFREG | 0444, .fixed = "0::/\n" },
	{ "children", S_IFREG | 0444, .show = show_children },
	{ "cmdline", S_IFREG | 0444, .show = proc_show_cmdline },
	{ "comm", S_IFREG | 0644, .show = show_name, .store = store_name },
	{ "coredump_filter", S_IFREG | 0644, .show = show_coredump_filter,
	  .store = store_coredump_filter },
	{ "cpuset", S_IFREG | 0444, .fixed = "/\n" },
	{ "environ", S_IFREG | 0400, .guarded = true, .show = proc_show_environ },
	{ "gid_map", S_IFREG | 0444, .fixed = IDENTITY_MAP },
	{ "io", S_IFREG | 0400, .guarded = true, .show = show_io },
	{ "limits", S_IFREG | 0444, .show = show_limits },
	{ "maps", S_IFREG | 0444, .guarded = true, .show = proc_show_maps },
	{ "mem", S_IFREG | 0600, .guarded = true, .file_ops = &proc_memory_ops },
	{ "mountinfo", S_IFREG | 0444, .show = show_mountinfo },
	{ "mounts", S_IFREG | 0444, .show = show_mounts },
	{ "oom_score", S_IFREG | 0444, .show = show_oom_score },
	{ "oom_score_adj", S_IFREG | 0644, .show = show_oom_adjustment,
	  .store = store_oom_adjustment },
	{ "personality", S_IFREG | 0400, .guarded = true, .show = show_personality },
	{ "schedstat", S_IFREG | 0444, .show = show_schedstat },
	{ "setgroups", S_IFREG | 0444, .fixed = "allow\n" },
	{ "smaps", S_IFREG | 0444, .guarded = true, .show = proc_show_smaps },
	{ "stat", S_IFREG | 0444, .show = proc_show_stat },
	{ "statm", S_IFREG | 0444, .show = proc_show_statm },
	{ "status", S_IFREG | 0444, .show = proc_show_status },
	{ "syscall", S_IFREG | 0400, .guarded = true, .show = show_syscall },
	{ "timers", S_IFREG | 0444, .guarded = true, .show = show_timers },
	{ "timerslack_ns", S_IFREG | 0666, .show = show_timer_slack, .store = store_timer_slack },
	{ "uid_map", S_IFREG | 0444, .fixed = IDENTITY_MAP },
	{ "wchan", S_IFREG | 0444, .fixed = "0" },
	{ NULL },
};

const struct task_entry proc_process_directory = { "process", DIRECTORY_MODE,
						   .children = task_entries };
