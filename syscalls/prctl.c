/* The settings of a task that have no call of their own. */
#include <asm/prctl.h>
#include <linux/securebits.h>
#include <string.h>
#include <sys/prctl.h>

#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/privilege.h"
#include "sentry/trace/seccomp.h"
#include "syscalls/table.h"

#ifndef PR_GET_AUXV
#define PR_GET_AUXV 0x41555856
#endif

#define PERSONALITY_QUERY 0xffffffff

/* prctl()'s arguments after the option. Newer options insist that those they do not use are 0. */
struct options {
	uint64_t first, second, third, fourth;
};

static bool uses_at_most(const struct options *options, int count)
{
	return !options->fourth && (count >= 3 || !options->third) &&
	       (count >= 2 || !options->second) && (count >= 1 || !options->first);
}

static long set_name(struct task *task, guest_addr from)
{
	char name[TASK_NAME_SIZE];
	size_t length = sizeof(name) - 1;
	ssize_t result = copy_string_from_guest(task, name, from, length);

	if (result == -ENAMETOOLONG)
		result = copy_from_guest(task, name, from, length);
	if (result < 0)
		return result;
	task_set_name(task, name, length);
	return 0;
}

static long control_ambient_set(struct task *task, const struct options *options)
{
	capability_set ambient = task->cred->ambient;

	if (options->first == PR_CAP_AMBIENT_CLEAR_ALL)
		return uses_at_most(options, 1) ? task_set_ambient_set(task, 0) : -EINVAL;
	if (!uses_at_most(options, 2) || options->second > CAPABILITY_LAST)
		return -EINVAL;
	switch (options->first) {
	case PR_CAP_AMBIENT_IS_SET:
		return !!(ambient & BIT(options->second));
	case PR_CAP_AMBIENT_RAISE:
		return task_set_ambient_set(task, ambient | BIT(options->second));
	case PR_CAP_AMBIENT_LOWER:
		return task_set_ambient_set(task, ambient & ~BIT(options->second));
	default:
		return -EINVAL;
	}
}

static long set_memory_failure_policy(struct task *task, const struct options *options)
{
	if (options->first == PR_MCE_KILL_CLEAR && uses_at_most(options, 1))
		task->memory_failure_policy = PR_MCE_KILL_DEFAULT;
	else if (options->first == PR_MCE_KILL_SET && uses_at_most(options, 2) &&
		 options->second <= PR_MCE_KILL_DEFAULT)
		task->memory_failure_policy = options->second;
	else
		return -EINVAL;
	return 0;
}

static long get_auxv(struct task *task, const struct options *options)
{
	const struct mm_layout *layout = &task->mm->layout;

	if (!uses_at_most(options, 2))
		return -EINVAL;
	return copy_to_guest(task, options->first, layout->auxv,
			     min(options->second, sizeof(layout->auxv)))
		       ?: (long)sizeof(layout->auxv);
}

static long put_int(struct task *task, guest_addr to, int value)
{
	return put_guest(task, to, &value);
}

/* -ENOSYS for an option that is not a question. */
static long get_option(struct task *task, int option, const struct options *options)
{
	uint64_t value = options->first;
	bool bare = uses_at_most(options, 0);

	switch (option) {
	case PR_GET_PDEATHSIG:
		return put_int(task, value, task->parent_death_signal);
	case PR_GET_DUMPABLE:
		return task->mm->dumpable;
	case PR_GET_KEEPCAPS:
		return !!(task->cred->securebits & SECBIT_KEEP_CAPS);
	case PR_GET_SECUREBITS:
		return task->cred->securebits;
	case PR_CAPBSET_READ:
		return value <= CAPABILITY_LAST ? !!(task->cred->bounding & BIT(value)) : -EINVAL;
	case PR_GET_NAME:
		return put_guest(task, value, &task->name);
	case PR_GET_TIMING:
		return PR_TIMING_STATISTICAL;
	case PR_GET_TSC:
		return put_int(task, value, PR_TSC_ENABLE);
	case PR_GET_TIMERSLACK:
		return task->scheduling.timer_slack;
	case PR_MCE_KILL_GET:
		return bare ? task->memory_failure_policy : -EINVAL;
	case PR_GET_CHILD_SUBREAPER:
		return put_int(task, value, task->process->subreaper);
	case PR_GET_SECCOMP:
		return guest_filter_mode(task);
	case PR_GET_NO_NEW_PRIVS:
		return bare ? task->no_new_privileges : -EINVAL;
	case PR_GET_TID_ADDRESS:
		return put_guest(task, value, &task->futex.clear_child_tid);
	case PR_GET_THP_DISABLE:
		return bare ? task->process->huge_pages_disabled : -EINVAL;
	case PR_GET_AUXV:
		return get_auxv(task, options);
	default:
		return -ENOSYS;
	}
}

static long set_option(struct task *task, int option, const struct options *options)
{
	uint64_t value = options->first;

	switch (option) {
	case PR_SET_PDEATHSIG:
		if (value > SIGNAL_MAX)
			return -EINVAL;
		task->parent_death_signal = value;
		return 0;
	case PR_SET_DUMPABLE:
		if (value > DUMPABLE_YES)
			return -EINVAL;
		task->mm->dumpable = value;
		return 0;
	case PR_SET_KEEPCAPS:
		return value > 1 ? -EINVAL : task_set_keep_capabilities(task, value);
	case PR_SET_SECUREBITS:
		return task_set_securebits(task, value);
	case PR_CAPBSET_DROP:
		return task_drop_from_bounding_set(task, value);
	case PR_CAP_AMBIENT:
		return control_ambient_set(task, options);
	case PR_SET_NAME:
		return set_name(task, value);
	case PR_SET_TIMING:
		return value == PR_TIMING_STATISTICAL ? 0 : -EINVAL;
	case PR_SET_TSC:
		return value == PR_TSC_ENABLE ? 0 : -EINVAL;
	case PR_SET_TIMERSLACK:
		task->scheduling.timer_slack = value ?: task->scheduling.default_timer_slack;
		return 0;
	case PR_MCE_KILL:
		return set_memory_failure_policy(task, options);
	case PR_SET_CHILD_SUBREAPER:
		task->process->subreaper = value;
		return 0;
	case PR_SET_SECCOMP:
		return guest_filter_prctl(task, value, options->second);
	case PR_SET_NO_NEW_PRIVS:
		if (value != 1 || !uses_at_most(options, 1))
			return -EINVAL;
		task->no_new_privileges = true;
		return 0;
	case PR_SET_THP_DISABLE:
		if (!uses_at_most(options, 1))
			return -EINVAL;
		task->process->huge_pages_disabled = value;
		return 0;
	case PR_SET_MM:
	case PR_SET_IO_FLUSHER:
	case PR_GET_IO_FLUSHER:
		return -EPERM;
	default:
		log_unsupported("prctl option %d", option);
		return -EINVAL;
	}
}

static long sys_prctl(struct task *task, int option, uint64_t first, uint64_t second,
		      uint64_t third, uint64_t fourth)
{
	struct options options = { first, second, third, fourth };
	long result = get_option(task, option, &options);

	return result != -ENOSYS ? result : set_option(task, option, &options);
}
SYSCALL_PARTIAL(prctl, "PR_SET_MM, PR_SET_VMA, speculation control and syscall user dispatch", INT,
		HEX, HEX, HEX, HEX);

static long sys_arch_prctl(struct task *task, int option, guest_addr address)
{
	bool fs = option == ARCH_SET_FS || option == ARCH_GET_FS;
	unsigned long long *base = fs ? &task->regs.fs_base : &task->regs.gs_base;

	switch (option) {
	case ARCH_SET_FS:
	case ARCH_SET_GS:
		if (address >= MM_USER_END)
			return -EPERM;
		*base = address;
		return 0;
	case ARCH_GET_FS:
	case ARCH_GET_GS:
		return put_guest(task, address, base);
	case ARCH_GET_CPUID:
		return 1;
	case ARCH_SET_CPUID:
		return -ENODEV;
	case ARCH_GET_XCOMP_SUPP:
	case ARCH_GET_XCOMP_PERM:
		return put_guest(task, address, &platform_info.fpu_features);
	default:
		return -EINVAL;
	}
}
SYSCALL_PARTIAL(arch_prctl, "CPUID faulting, AMX and shadow stacks", HEX, PTR);

static long sys_personality(struct task *task, unsigned personality)
{
	unsigned previous = task->personality;

	if (personality != PERSONALITY_QUERY)
		task->personality = personality;
	return previous;
}
SYSCALL(personality, HEX);
