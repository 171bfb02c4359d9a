/* Giving a stub what it answers calls from, and taking back what it has done. */
#include <string.h>

#include "platform/seccomp/seccomp.h"

void seccomp_set_shortcuts(struct platform_thread *base, unsigned shortcuts,
			   const struct platform_identity *identity)
{
	struct channel *shared = to_seccomp(base)->channel.shared;

	shared->identity = *identity;
	__atomic_store_n(&shared->shortcuts, shortcuts, __ATOMIC_RELEASE);
}

struct epoll_backlog *seccomp_epoll_backlog(struct platform_thread *base)
{
	return &to_seccomp(base)->channel.shared->epoll;
}

void seccomp_forecast(struct platform_thread *base, const struct forecast *forecast,
		      const void *content)
{
	struct seccomp_thread *thread = to_seccomp(base);
	struct channel *shared = thread->channel.shared;
	size_t length = forecast->content_length;

	thread->forecast_kinds = forecast->kinds;
	if (length > CHANNEL_DATA_SIZE - thread->data_used) {
		thread->forecast_kinds &= ~FORECAST_CONTENT;
	} else if (length) {
		memcpy(&shared->data[thread->data_used], content, length);
		shared->content_offset = thread->data_used;
		thread->data_used += length;
	}
	thread->forecast_length = length;
	memcpy(&shared->forecast, forecast,
	       forecast->kinds & FORECAST_STAT ? sizeof(*forecast)
					       : offsetof(struct forecast, stat));
	shared->forecast.kinds = thread->forecast_kinds;
	shared->forecast_use = (struct forecast_use){ 0 };
}

struct forecast_use forecast_withdraw(struct seccomp_thread *thread)
{
	struct channel *shared = thread->channel.shared;
	struct forecast_use use = shared->forecast_use;

	compiler_barrier();
	if (!(thread->forecast_kinds & FORECAST_CONTENT))
		use.reads = 0;
	use.position = min(use.position, thread->forecast_length);
	shared->forecast.kinds = thread->forecast_kinds = 0;
	return use;
}

void seccomp_open_signals(struct platform_thread *base, signal_set blocked,
			  const struct signal_action *actions)
{
	struct channel *shared = to_seccomp(base)->channel.shared;

	if (actions)
		memcpy(shared->signals.actions, actions, sizeof(shared->signals.actions));
	shared->signals.blocked = blocked;
	shared->signal_state = SIGNAL_BACKLOG_OPEN;
}

size_t seccomp_close_signals(struct platform_thread *base, struct signal_change *changes)
{
	struct channel *shared = to_seccomp(base)->channel.shared;
	uint32_t state = __atomic_exchange_n(&shared->signal_state, 0, __ATOMIC_SEQ_CST);
	size_t count = min_t(size_t, state & ~SIGNAL_BACKLOG_OPEN, SIGNAL_BACKLOG_CHANGES);

	memcpy(changes, shared->signals.changes, count * sizeof(*changes));
	compiler_barrier();
	return count;
}
