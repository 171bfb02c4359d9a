#include "sentry/signal/action.h"

#include "base/alloc.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/stack.h"

#define LINUX_CLONE_CLEAR_SIGHAND BIT(32)

bool signal_action_ignores(const struct process *process, int signo)
{
	guest_addr handler = signal_action_of(process, signo)->handler;

	return handler == HANDLER_IGNORE ||
	       (handler == HANDLER_DEFAULT && (SIGNALS_THAT_DO_NOTHING & SIGNAL_BIT(signo)));
}

bool signal_blocked_or_ignored(const struct task *task, int signo)
{
	return (task->signals.blocked & SIGNAL_BIT(signo)) ||
	       signal_action_of(task->process, signo)->handler == HANDLER_IGNORE;
}

int signal_change_action(struct process *process, int signo, const struct signal_action *action,
			 struct signal_action *old)
{
	if (!signal_is_valid(signo) || (action && (SIGNALS_UNBLOCKABLE & SIGNAL_BIT(signo))))
		return -EINVAL;

	struct signal_action *current = signal_action_of(process, signo);

	*old = *current;
	if (!action)
		return 0;
	*current = signal_action_as_kept(*action);
	if (signal_action_ignores(process, signo))
		signal_discard_everywhere(process, SIGNAL_BIT(signo));
	return 0;
}

void signal_get_dispositions(const struct process *process, signal_set *ignored, signal_set *caught)
{
	*ignored = *caught = 0;
	for (int signo = 1; signo <= SIGNAL_MAX; signo++) {
		guest_addr handler = signal_action_of(process, signo)->handler;

		if (handler == HANDLER_IGNORE)
			*ignored |= SIGNAL_BIT(signo);
		else if (handler != HANDLER_DEFAULT)
			*caught |= SIGNAL_BIT(signo);
	}
}

/* `original` may be NULL, for the default actions. */
static struct signal_actions *copy_actions(const struct signal_actions *original)
{
	struct signal_actions *actions = new_object(struct signal_actions);

	if (!actions)
		return NULL;
	if (original)
		*actions = *original;
	ref_init(&actions->ref);
	return actions;
}

static void put_actions(struct signal_actions *actions)
{
	if (actions && ref_put(&actions->ref))
		free(actions);
}

static void forget_handlers(struct signal_actions *actions)
{
	for (struct signal_action *action = actions->of; action < actions->of + SIGNAL_MAX;
	     action++)
		*action = (struct signal_action){
			.handler = action->handler == HANDLER_IGNORE ? HANDLER_IGNORE
								     : HANDLER_DEFAULT,
		};
}

int signal_process_init(struct process *process, const struct process *parent, uint64_t clone_flags)
{
	struct process_signals *signals = &process->signals;
	struct signal_actions *inherited = parent ? parent->signals.actions : NULL;

	signal_queue_init(&signals->queue);
	if (inherited && (clone_flags & CLONE_SIGHAND)) {
		ref_get(&inherited->ref);
		signals->actions = inherited;
		return 0;
	}
	signals->actions = copy_actions(inherited);
	if (!signals->actions)
		return -ENOMEM;
	if (clone_flags & LINUX_CLONE_CLEAR_SIGHAND)
		forget_handlers(signals->actions);
	return 0;
}

void signal_process_release(struct process *process)
{
	signal_queue_discard(&process->signals.queue, SIGNALS_ALL);
	put_actions(take(process->signals.actions));
}

int signal_exec(struct task *task)
{
	struct process_signals *signals = &task->process->signals;

	if (signals->actions->ref.count > 1) {
		struct signal_actions *own = copy_actions(signals->actions);

		if (!own)
			return -ENOMEM;
		put_actions(signals->actions);
		signals->actions = own;
	}
	forget_handlers(signals->actions);
	signal_stack_disable(task);
	task->signals.calls = 0;
	return 0;
}
