/* /proc/PID/stat, statm and status. */
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/proc/task_entry.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/shortcut.h"
#include "sentry/signal/signal.h"
#include "sentry/task/scheduling.h"
#include "sentry/time/time.h"
#include "sentry/trace/ptrace.h"
#include "sentry/trace/seccomp.h"
#include "sentry/tty/tty.h"

#define KIB 1024
#define DEFAULT_PRIORITY 20
#define CLASSIC_SIGNALS 0x7fffffffUL

/* The bits of Linux's task flags that programs look at. */
#define FLAG_EXITING 0x4
#define FLAG_FORKED_WITHOUT_EXEC 0x40
#define FLAG_RANDOMIZED 0x400000

struct usage proc_view_usage(const struct task_view *view)
{
	return view->node->one_thread ? task_usage(view->target)
				      : process_usage(view->target->process);
}

static const char *describe_state(const struct task *task)
{
	if (task->exited)
		return "Z (zombie)";
	if (task->signals.trapped)
		return "t (tracing stop)";
	if (task->signals.stopped)
		return "T (stopped)";
	return task->asleep ? "S (sleeping)" : "R (running)";
}

static unsigned count_threads(const struct process *process)
{
	return process->thread_count + process->leader->exited;
}

/* May block. Returns -ESRCH if the task has been reaped meanwhile. */
static int measure(const struct task_view *view, struct gofer_stub_facts *host)
{
	*host = task_host_facts(view->target);
	return proc_node_task(view->node) == view->target ? 0 : -ESRCH;
}

static void print_stat_family(const struct task *task, struct text *text)
{
	const struct process *process = task->process;
	const struct tty *tty = process_tty(process);

	text_printf(text, "%d (%s) %c %d %d %d %u %d %u ", task->tid, task->name,
		    describe_state(task)[0], task_parent_pid(task), process->group->id,
		    process_session(process)->id, tty ? (unsigned)tty_device(tty) : 0,
		    tty ? tty_foreground_group(tty) : -1,
		    FLAG_RANDOMIZED | (task->exiting ? FLAG_EXITING : 0) |
			    (process->exec_count ? 0 : FLAG_FORKED_WITHOUT_EXEC));
}

static void print_stat_usage(const struct task_view *view, const struct gofer_stub_facts *host,
			     struct text *text)
{
	const struct task *task = view->target;
	const struct scheduling *scheduling = &task->scheduling;
	const struct usage own = proc_view_usage(view), *children = &task->process->children_usage;

	text_printf(text, "%lu %lu %lu %lu ", own.minor_faults + host->minor_faults,
		    children->minor_faults, own.major_faults + host->major_faults,
		    children->major_faults);
	text_printf(text, "%ld %ld %ld %ld ", own.user_time / NS_PER_TICK,
		    own.system_time / NS_PER_TICK, children->user_time / NS_PER_TICK,
		    children->system_time / NS_PER_TICK);
	text_printf(text, "%d %d %u 0 %ld ",
		    scheduling->priority ? -1 - scheduling->priority
					 : DEFAULT_PRIORITY + scheduling->nice,
		    scheduling->nice, count_threads(task->process), task->start_time / NS_PER_TICK);
	text_printf(text, "%zu %lu %lu ", task->mm ? task->mm->usage.total : 0,
		    host->resident_kib * KIB / PAGE_SIZE, task_rlimit(task, RLIMIT_RSS));
}

int proc_show_stat(const struct task_view *view, struct text *text)
{
	static const struct mm_layout hidden;
	const struct task *task = view->target;
	const struct process *process = task->process;
	struct gofer_stub_facts host;
	signal_set ignored, caught;

	if (measure(view, &host))
		return -ESRCH;

	bool permitted = task_may_inspect(view->reader, task, INSPECT_BY_FS_IDS);
	const struct mm_layout *layout = permitted && task->mm ? &task->mm->layout : &hidden;

	signal_catch_up(view->target);
	signal_get_dispositions(process, &ignored, &caught);
	print_stat_family(task, text);
	print_stat_usage(view, &host, text);
	text_printf(text, "%lu %lu %lu 0 0 ", layout->code_start, layout->code_end,
		    layout->stack_start);
	text_printf(text, "%lu %lu %lu %lu %d 0 0 ", task->signals.queue.pending & CLASSIC_SIGNALS,
		    task->signals.blocked & CLASSIC_SIGNALS, ignored & CLASSIC_SIGNALS,
		    caught & CLASSIC_SIGNALS, task->asleep);
	text_printf(text, "%d %u %d %d 0 0 0 ", process->leader == task ? process->exit_signal : -1,
		    scheduling_current_cpu(task), task->scheduling.priority,
		    task->scheduling.policy);
	text_printf(text, "%lu %lu %lu %lu %lu %lu %lu %d\n", layout->data_start, layout->data_end,
		    layout->brk_start, layout->args_start, layout->args_end, layout->env_start,
		    layout->env_end, permitted ? task->exit_status : 0);
	return 0;
}

int proc_show_statm(const struct task_view *view, struct text *text)
{
	const uint64_t page_kib = PAGE_SIZE / KIB;
	struct gofer_stub_facts host;

	if (measure(view, &host))
		return -ESRCH;

	struct mm_usage usage = view->target->mm ? view->target->mm->usage : (struct mm_usage){ 0 };

	text_printf(text, "%lu %lu %lu %lu 0 %lu 0\n", usage.total / PAGE_SIZE,
		    host.resident_kib / page_kib, (host.file_kib + host.shared_kib) / page_kib,
		    usage.code / PAGE_SIZE, (usage.data + usage.stack) / PAGE_SIZE);
	return 0;
}

static void print_name(const struct task *task, struct text *text)
{
	text_printf(text, "Name:\t");
	for (const char *letter = task->name; *letter; letter++) {
		if (*letter == '\n' || *letter == '\\')
			text_append(text, "\\", 1);
		text_append(text, *letter == '\n' ? "n" : letter, 1);
	}
	text_append(text, "\n", 1);
}

static void print_identity(const struct task *task, struct text *text)
{
	const struct process *process = task->process;
	const struct cred *cred = task->cred;
	const struct task *tracer = ptrace_tracer(task);

	if (task->fs)
		text_printf(text, "Umask:\t%04o\n", task->fs->umask);
	text_printf(text, "State:\t%s\nTgid:\t%d\nNgid:\t0\nPid:\t%d\nPPid:\t%d\nTracerPid:\t%d\n",
		    describe_state(task), process->pid, task->tid, task_parent_pid(task),
		    tracer ? tracer->tid : 0);
	text_printf(text, "Uid:\t%u\t%u\t%u\t%u\n", cred->uid, cred->euid, cred->suid, cred->fsuid);
	text_printf(text, "Gid:\t%u\t%u\t%u\t%u\n", cred->gid, cred->egid, cred->sgid, cred->fsgid);
	text_printf(text, "FDSize:\t%u\nGroups:\t", task->files ? task->files->capacity : 0);
	for (size_t i = 0; cred->groups && i < cred->groups->count; i++)
		text_printf(text, "%s%u", i ? " " : "", cred->groups->ids[i]);
	text_printf(text, " \nNStgid:\t%d\nNSpid:\t%d\nNSpgid:\t%d\nNSsid:\t%d\nKthread:\t0\n",
		    process->pid, task->tid, process->group->id, process_session(process)->id);
}

static void print_memory(const struct task *task, const struct gofer_stub_facts *host,
			 struct text *text)
{
	const struct mm_usage *usage = &task->mm->usage;
	const struct mm_layout *layout = &task->mm->layout;
	size_t program =
		min(align_up(layout->code_end - layout->code_start, PAGE_SIZE), usage->code);
	const struct {
		const char *name;
		uint64_t kib;
	} sizes[] = {
		{ "VmPeak", usage->peak / KIB },
		{ "VmSize", usage->total / KIB },
		{ "VmLck", usage->locked / KIB },
		{ "VmPin", 0 },
		{ "VmHWM", host->peak_resident_kib },
		{ "VmRSS", host->resident_kib },
		{ "RssAnon", host->anonymous_kib },
		{ "RssFile", host->file_kib },
		{ "RssShmem", host->shared_kib },
		{ "VmData", usage->data / KIB },
		{ "VmStk", usage->stack / KIB },
		{ "VmExe", program / KIB },
		{ "VmLib", (usage->code - program) / KIB },
		{ "VmPTE", 0 },
		{ "VmSwap", host->swapped_kib },
		{ "HugetlbPages", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		text_printf(text, "%s:\t%8lu kB\n", sizes[i].name, sizes[i].kib);
	text_printf(text, "CoreDumping:\t0\nTHP_enabled:\t%d\n",
		    !task->process->huge_pages_disabled);
}

static void print_signals(const struct task *task, struct text *text)
{
	signal_set ignored, caught;

	signal_get_dispositions(task->process, &ignored, &caught);
	text_printf(text, "Threads:\t%u\nSigQ:\t%zu/%lu\n", count_threads(task->process),
		    signal_queued_count(), task_rlimit(task, RLIMIT_SIGPENDING));
	text_printf(text,
		    "SigPnd:\t%016lx\nShdPnd:\t%016lx\nSigBlk:\t%016lx\nSigIgn:\t%016lx\n"
		    "SigCgt:\t%016lx\n",
		    task->signals.queue.pending, task->process->signals.queue.pending,
		    task->signals.blocked, ignored, caught);
}

static void print_privileges(const struct task *task, struct text *text)
{
	const struct cred *cred = task->cred;

	text_printf(text,
		    "CapInh:\t%016lx\nCapPrm:\t%016lx\nCapEff:\t%016lx\nCapBnd:\t%016lx\n"
		    "CapAmb:\t%016lx\n",
		    cred->inheritable, cred->permitted, cred->effective, cred->bounding,
		    cred->ambient);
	text_printf(text, "NoNewPrivs:\t%d\nSeccomp:\t%d\nSeccomp_filters:\t%u\n",
		    task->no_new_privileges, guest_filter_mode(task), guest_filter_count(task));
}

static void print_scheduling(struct task *task, struct text *text)
{
	struct usage usage = task_usage(task);

	text_printf(text, "Cpus_allowed:\t");
	proc_print_cpu_mask(text, &task->scheduling.cpus);
	text_printf(text, "\nCpus_allowed_list:\t");
	proc_print_cpu_list(text, &task->scheduling.cpus);
	text_printf(text,
		    "\nMems_allowed:\t1\nMems_allowed_list:\t0\n"
		    "voluntary_ctxt_switches:\t%lu\nnonvoluntary_ctxt_switches:\t%lu\n",
		    usage.voluntary_switches, usage.forced_switches);
}

int proc_show_status(const struct task_view *view, struct text *text)
{
	struct task *task = view->target;
	struct gofer_stub_facts host;

	if (measure(view, &host))
		return -ESRCH;
	print_name(task, text);
	print_identity(task, text);
	if (task->mm)
		print_memory(task, &host, text);
	signal_catch_up(task);
	print_signals(task, text);
	print_privileges(task, text);
	print_scheduling(task, text);
	return 0;
}
