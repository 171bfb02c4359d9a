#include "sentry/trace/seccomp.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "sentry/mm/usercopy.h"
#include "sentry/signal/core.h"
#include "sentry/trace/bpf.h"
#include "sentry/trace/intercept.h"
#include "sentry/trace/ptrace.h"

/* Linux's limit on the instructions that one syscall may run. Each filter costs a few more. */
#define CHAIN_COST_MAX 32768
#define FILTER_OVERHEAD 4
/* For the whole sandbox: 32 MiB of instructions. */
#define TOTAL_COST_MAX (1UL << 22)

#define CACHED_SYSCALLS 512
#define CODE_SECCOMP 1 /* SIGSYS's si_code */

#define KNOWN_FLAGS                                                                             \
	(SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW | \
	 SECCOMP_FILTER_FLAG_TSYNC_ESRCH)

/* Filters never change, so a task shares those that it inherited with its relatives. */
struct guest_filter {
	struct ref ref;
	struct guest_filter *older; /* counted */
	unsigned depth;
	size_t length, chain_cost;
	/* Syscalls that the whole chain has been seen to allow by their number alone. */
	uint64_t allowed[CACHED_SYSCALLS / 64];
	struct sock_filter program[]; /* empty for strict mode */
};

static size_t total_cost;

static struct guest_filter *filter_get(struct guest_filter *filter)
{
	if (filter)
		ref_get(&filter->ref);
	return filter;
}

void guest_filter_put(struct guest_filter *filter)
{
	while (filter && ref_put(&filter->ref)) {
		struct guest_filter *older = filter->older;

		total_cost -= filter->length + FILTER_OVERHEAD;
		free(filter);
		filter = older;
	}
}

void guest_filter_inherit(struct task *task, const struct task *parent)
{
	struct guest_filter *old = task->seccomp;

	task->seccomp = filter_get(parent->seccomp);
	guest_filter_put(old);
	syscall_intercept_review(task);
}

int guest_filter_mode(const struct task *task)
{
	if (!task->seccomp)
		return SECCOMP_MODE_DISABLED;
	return task->seccomp->length ? SECCOMP_MODE_FILTER : SECCOMP_MODE_STRICT;
}

unsigned guest_filter_count(const struct task *task)
{
	return guest_filter_mode(task) == SECCOMP_MODE_FILTER ? task->seccomp->depth : 0;
}

static int push_filter(struct task *task, const struct sock_filter *program, size_t length)
{
	struct guest_filter *older = task->seccomp;
	size_t cost = length + FILTER_OVERHEAD, chain_cost = cost + (older ? older->chain_cost : 0);

	if (chain_cost > CHAIN_COST_MAX || total_cost + cost > TOTAL_COST_MAX)
		return -ENOMEM;

	struct guest_filter *filter = zalloc(size_with(filter, program, length));

	if (!filter)
		return -ENOMEM;
	ref_init(&filter->ref);
	filter->older = older;
	filter->depth = guest_filter_count(task) + 1;
	filter->length = length;
	filter->chain_cost = chain_cost;
	if (length)
		memcpy(filter->program, program, length * sizeof(*program));
	total_cost += cost;
	task->seccomp = filter;
	syscall_intercept_review(task);
	return 0;
}

int guest_filter_add(struct task *task, const struct sock_filter *program, size_t length)
{
	return bpf_is_valid(program, length) ? push_filter(task, program, length) : -EINVAL;
}

int guest_filter_enter_strict_mode(struct task *task)
{
	return task->seccomp ? -EINVAL : push_filter(task, NULL, 0);
}

static bool descends_from(const struct guest_filter *filter, const struct guest_filter *ancestor)
{
	while (filter && filter != ancestor)
		filter = filter->older;
	return filter == ancestor;
}

/* The id of a thread that has a filter which `task` lacks, or 0. */
static pid_t diverging_thread(const struct task *task)
{
	for_each_thread(thread, task->process)
		if (!thread->exiting && !descends_from(task->seccomp, thread->seccomp))
			return thread->tid;
	return 0;
}

static void share_with_threads(const struct task *task)
{
	for_each_thread(thread, task->process) {
		if (thread == task || thread->exiting)
			continue;
		thread->no_new_privileges |= task->no_new_privileges;
		guest_filter_inherit(thread, task);
	}
}

static long add_with_flags(struct task *task, unsigned flags, const struct sock_filter *program,
			   size_t length)
{
	bool all_threads = flags & SECCOMP_FILTER_FLAG_TSYNC;
	pid_t obstacle = all_threads ? diverging_thread(task) : 0;

	if (obstacle)
		return flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH ? -ESRCH : obstacle;

	int error = guest_filter_add(task, program, length);

	if (!error && all_threads)
		share_with_threads(task);
	return error;
}

long guest_filter_install(struct task *task, unsigned flags, guest_addr program)
{
	struct sock_fprog header;

	if (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER)
		log_unsupported("a seccomp listener");
	if (flags & ~KNOWN_FLAGS)
		return -EINVAL;
	if (get_guest(task, &header, program))
		return -EFAULT;
	if (!header.len || header.len > BPF_MAXINSNS)
		return -EINVAL;
	if (!task->no_new_privileges && !task_capable(task, CAP_SYS_ADMIN))
		return -EACCES;
	if (!header.filter)
		return -EINVAL;

	scoped_free struct sock_filter *steps = new_array(struct sock_filter, header.len);

	if (!steps)
		return -ENOMEM;
	return copy_from_guest(task, steps, (guest_addr)header.filter, header.len * sizeof(*steps))
		       ?: add_with_flags(task, flags, steps, header.len);
}

long guest_filter_prctl(struct task *task, uint64_t mode, guest_addr program)
{
	if (mode == SECCOMP_MODE_STRICT)
		return guest_filter_enter_strict_mode(task);
	return mode == SECCOMP_MODE_FILTER ? guest_filter_install(task, 0, program) : -EINVAL;
}

bool guest_filter_action_is_known(uint32_t action)
{
	return action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
	       action == SECCOMP_RET_TRAP || action == SECCOMP_RET_ERRNO ||
	       action == SECCOMP_RET_TRACE || action == SECCOMP_RET_LOG ||
	       action == SECCOMP_RET_ALLOW;
}

static bool known_to_allow(const struct guest_filter *chain, unsigned number)
{
	return number < CACHED_SYSCALLS && (chain->allowed[number / 64] & BIT(number % 64));
}

/* Lower is harsher. */
static int32_t leniency(uint32_t verdict)
{
	return verdict & SECCOMP_RET_ACTION_FULL;
}

static uint32_t judge(struct guest_filter *chain, const struct seccomp_data *data)
{
	uint32_t verdict = SECCOMP_RET_ALLOW;
	unsigned number = data->nr;
	bool by_number = number < CACHED_SYSCALLS;

	ensure(chain);
	for (const struct guest_filter *filter = chain; filter; filter = filter->older) {
		size_t read_end;
		uint32_t opinion = bpf_run(filter->program, data, &read_end);

		by_number &= read_end <= offsetof(struct seccomp_data, instruction_pointer);
		if (leniency(opinion) < leniency(verdict))
			verdict = opinion;
	}
	if (by_number && verdict == SECCOMP_RET_ALLOW)
		chain->allowed[number / 64] |= BIT(number % 64);
	return verdict;
}

bool guest_filter_always_allows(const struct task *task, unsigned number)
{
	if (guest_filter_mode(task) != SECCOMP_MODE_FILTER)
		return !task->seccomp;
	if (!known_to_allow(task->seccomp, number))
		judge(task->seccomp, &(struct seccomp_data){ number, AUDIT_ARCH_X86_64 });
	return known_to_allow(task->seccomp, number);
}

static uint32_t judge_current_call(struct task *task)
{
	const struct user_regs_struct *regs = &task->regs;
	struct seccomp_data data = {
		.nr = regs->orig_rax,
		.arch = AUDIT_ARCH_X86_64,
		.instruction_pointer = regs->rip,
		.args = { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
	};

	return judge(task->seccomp, &data);
}

static siginfo_t describe_refusal(const struct task *task, int detail)
{
	siginfo_t info = { .si_signo = SIGSYS, .si_code = CODE_SECCOMP, .si_errno = detail };

	info.si_call_addr = (void *)task->regs.rip;
	info.si_syscall = task->regs.orig_rax;
	info.si_arch = AUDIT_ARCH_X86_64;
	return info;
}

static bool enforce(struct task *task, uint32_t verdict)
{
	int detail = verdict & SECCOMP_RET_DATA;
	siginfo_t info = describe_refusal(task, detail);

	switch (verdict & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return true;
	case SECCOMP_RET_ERRNO:
		task->regs.rax = -min(detail, MAX_ERRNO);
		break;
	case SECCOMP_RET_TRAP:
		/* The handler sees the registers as they were before the call. */
		task->regs.rax = task->regs.orig_rax;
		signal_force(task, &info);
		break;
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_USER_NOTIF:
		task->regs.rax = -ENOSYS;
		break;
	case SECCOMP_RET_KILL_THREAD:
		if (task->process->thread_count > 1) {
			task_exit(task, SIGSYS);
			break;
		}
		fallthrough;
	default:
		core_dump_and_exit(task, &info);
	}
	return false;
}

static bool is_for_tracer(uint32_t verdict)
{
	return (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_TRACE;
}

static bool admit_strictly(struct task *task, int number)
{
	if (number == SYS_read || number == SYS_write || number == SYS_exit ||
	    number == SYS_rt_sigreturn)
		return true;
	task_exit(task, SIGKILL);
	return false;
}

bool guest_filter_admit(struct task *task)
{
	if (known_to_allow(task->seccomp, task->regs.orig_rax))
		return true;
	if (guest_filter_mode(task) == SECCOMP_MODE_STRICT)
		return admit_strictly(task, task->regs.orig_rax);

	uint32_t verdict = judge_current_call(task);

	if (!is_for_tracer(verdict) ||
	    !ptrace_report_event(task, PTRACE_EVENT_SECCOMP, verdict & SECCOMP_RET_DATA))
		return enforce(task, verdict);
	if (signal_fatal_pending(task) || (int)task->regs.orig_rax < 0)
		return false;
	/* The tracer may have made it another call. */
	verdict = judge_current_call(task);
	return is_for_tracer(verdict) || enforce(task, verdict);
}
