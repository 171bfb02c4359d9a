#include "sentry/signal/stack.h"

/* The kernel's MINSIGSTKSZ. The C library's depends on the processor. */
#define STACK_SIZE_MIN 2048

struct signal_stack signal_stack_get(const struct task *task)
{
	struct signal_stack stack = task->signals.stack;

	stack.flags &= SS_AUTODISARM;
	if (!stack.size)
		stack.flags |= SS_DISABLE;
	else if (signal_stack_in_use(&stack, task->regs.rsp))
		stack.flags |= SS_ONSTACK;
	return stack;
}

int signal_stack_set(struct task *task, const struct signal_stack *wanted)
{
	struct signal_stack *stack = &task->signals.stack;
	uint32_t mode = wanted->flags & ~SS_AUTODISARM;

	if (signal_stack_in_use(stack, task->regs.rsp))
		return -EPERM;
	if (mode && mode != SS_ONSTACK && mode != SS_DISABLE)
		return -EINVAL;
	if (mode == SS_DISABLE) {
		*stack = (struct signal_stack){ .flags = wanted->flags };
		return 0;
	}
	if (wanted->size < STACK_SIZE_MIN)
		return -ENOMEM;
	*stack = (struct signal_stack){ wanted->base, wanted->flags, .size = wanted->size };
	return 0;
}
