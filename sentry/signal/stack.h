/* Alternate signal stacks. `pointer` is the task's stack pointer. */
#pragma once

#include "sentry/signal/signal.h"

#define SS_AUTODISARM (1U << 31)

static inline void signal_stack_disable(struct task *task)
{
	task->signals.stack = (struct signal_stack){ .flags = SS_DISABLE };
}

static inline bool signal_stack_contains(const struct signal_stack *stack, guest_addr pointer)
{
	return pointer > stack->base && pointer - stack->base <= stack->size;
}

/* A stack that disarms itself never counts as in use: its handler may have switched away. */
static inline bool signal_stack_in_use(const struct signal_stack *stack, guest_addr pointer)
{
	return !(stack->flags & SS_AUTODISARM) && signal_stack_contains(stack, pointer);
}

/* These are the two halves of sigaltstack(). The second returns 0 or -errno. */
struct signal_stack signal_stack_get(const struct task *task);
int signal_stack_set(struct task *task, const struct signal_stack *wanted);
