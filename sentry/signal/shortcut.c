#include "sentry/signal/shortcut.h"

#include "sentry/signal/action.h"
#include "sentry/signal/mask.h"
#include "sentry/signal/queue.h"

/* The backlog is a page that the stub would otherwise never touch. */
enum {
	CALLS_BEFORE_OFFERING = 3
};

void signal_shortcut_learn(struct task *task)
{
	task->signals.calls = min_t(unsigned, task->signals.calls + 1, CALLS_BEFORE_OFFERING);
	task->process->signals.actions->shown = false;
}

void signal_shortcut_offer(struct task *task)
{
	struct task_signals *signals = &task->signals;
	struct signal_actions *actions = task->process->signals.actions;

	if (signals->calls < CALLS_BEFORE_OFFERING)
		return;
	/* A guest can write the backlog, which must not get it round a filter or a tracer. */
	if (!(task->shortcuts & SHORTCUT_SIGNALS) || task != task->process->leader ||
	    task->process->thread_count > 1 || actions->ref.count > 1 || signal_all_pending(task)) {
		actions->shown = false;
		return;
	}
	signals->backlog_open = platform_open_signals(task->thread, signals->blocked,
						      actions->shown ? NULL : actions->of);
	actions->shown = true;
}

/* Each change is checked as any other would be. */
void signal_catch_up(struct task *task)
{
	struct signal_change changes[SIGNAL_BACKLOG_CHANGES] __attribute__((uninitialized));
	struct signal_action old;

	if (!task->signals.backlog_open)
		return;
	task->signals.backlog_open = false;

	size_t count = platform_close_signals(task->thread, changes);

	for (const struct signal_change *change = changes; change < changes + count; change++) {
		if (change->signo)
			signal_change_action(task->process, change->signo, &change->action, &old);
		else
			signal_set_blocked(task, change->action.mask);
	}
}
