/* Changes to the signal mask and actions, left in the channel for the sentry to catch up on. */
#include "platform/stub/stub.h"

static bool is_open(const struct channel *channel, size_t set_size)
{
	return set_size == sizeof(uint64_t) && stub_may_take(channel, SHORTCUT_SIGNALS) &&
	       (READ_ONCE(channel->signal_state) & SIGNAL_BACKLOG_OPEN);
}

/* Fails if the sentry has closed the backlog meanwhile, as it does before it sends a signal. */
static bool record(struct channel *channel, int signo, const struct signal_action *action)
{
	uint32_t state = READ_ONCE(channel->signal_state), count = state ^ SIGNAL_BACKLOG_OPEN;

	if (count >= SIGNAL_BACKLOG_CHANGES)
		return false;
	channel->signals.changes[count] = (struct signal_change){ signo, *action };
	return __sync_bool_compare_and_swap(&channel->signal_state, state, state + 1);
}

static bool give_old(struct channel *channel, uint64_t to, const void *old, size_t size)
{
	return stub_return(channel, to ? stub_copy(to, (uint64_t)old, size) : 0);
}

bool stub_answer_sigaction(struct channel *channel, int signo, uint64_t from, uint64_t to,
			   size_t set_size)
{
	if (!is_open(channel, set_size) || signo < 1 || signo > SIGNAL_MAX)
		return false;

	struct signal_action action, old = channel->signals.actions[signo - 1];

	if (from) {
		/* Children look at the action for SIGCHLD without sending a signal. */
		if (signo == SIGKILL || signo == SIGSTOP || signo == SIGCHLD ||
		    stub_copy((uint64_t)&action, from, sizeof(action)))
			return false;
		action = signal_action_as_kept(action);
		if (!record(channel, signo, &action))
			return false;
		channel->signals.actions[signo - 1] = action;
	}
	return give_old(channel, to, &old, sizeof(old));
}

bool stub_answer_sigprocmask(struct channel *channel, int how, uint64_t from, uint64_t to,
			     size_t set_size)
{
	if (!is_open(channel, set_size))
		return false;

	uint64_t old = channel->signals.blocked, mask = old;

	if (from) {
		if (how < SIG_BLOCK || how > SIG_SETMASK ||
		    stub_copy((uint64_t)&mask, from, sizeof(mask)))
			return false;
		mask = how == SIG_BLOCK ? old | mask : how == SIG_UNBLOCK ? old & ~mask : mask;
		mask &= ~SIGNALS_UNBLOCKABLE;
	}
	if (mask != old && !record(channel, 0, &(struct signal_action){ .mask = mask }))
		return false;
	channel->signals.blocked = mask;
	return give_old(channel, to, &old, sizeof(old));
}
