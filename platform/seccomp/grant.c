/*
 * Grants. A stub's filter turns each host call into a notification, and the sentry lets it through
 * only if the host's own report of the pid and registers matches what was ordered.
 *
 * Letting a call through says nothing of when it ends, and a stub's word for that is only a claim.
 * Proof is the same process's next notification, so an order ends with a fence: a call that does
 * nothing but notify. The stub waits there for its next order, so the fence costs no extra trip.
 *
 * Stubs that share a listener take turns to receive, and the receiver answers for all of them. A
 * guest's own call, which only the notify platform sends here, is left for its server to answer.
 */
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "platform/seccomp/seccomp.h"
#include "platform/template.h"

enum verdict {
	LET_THROUGH,
	REFUSE,
	NO_ANSWER, /* it waits at its fence or for its server, or has been killed */
};

struct listener *listener_create(int fd)
{
	struct listener *listener = new_object(struct listener);

	if (!listener) {
		close(fd);
		return NULL;
	}
	ref_init(&listener->ref);
	list_init(&listener->followers);
	listener->fd = fd;
	return listener;
}

/* Hosts before 6.6 refuse this, and are only slower. */
void listener_wake_here(struct listener *listener, bool here)
{
	if (listener->wakes_here != here)
		ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
		      here ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0);
	listener->wakes_here = here;
}

void listener_wake_here_if_alone(struct listener *listener)
{
	listener_wake_here(listener, !listener->has_receiver && list_empty(&listener->followers));
}

void listener_put(struct listener *listener)
{
	if (!listener || !ref_put(&listener->ref))
		return;
	close(listener->fd);
	free(listener);
}

void grant_add(struct seccomp_thread *thread, struct host_call call, struct host_fd *file)
{
	ensure(thread->grant_count < GRANTS_MAX);
	thread->grants[thread->grant_count++] =
		(struct grant){ call, file ? host_fd_get(file) : NULL };
}

void grants_clear(struct seccomp_thread *thread)
{
	for (unsigned i = 0; i < thread->grant_count; i++)
		host_fd_put(thread->grants[i].file);
	thread->grant_count = thread->granted = thread->required = 0;
}

static void respond(struct listener *listener, struct seccomp_notif_resp response)
{
	while (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SEND, &response) && errno == EINTR)
		;
}

void call_return(struct listener *listener, uint64_t id, long result)
{
	respond(listener, (struct seccomp_notif_resp){ .id = id, .val = result });
}

static void answer(struct listener *listener, uint64_t id, enum verdict verdict)
{
	struct seccomp_notif_resp response = { .id = id };

	if (verdict == LET_THROUGH)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else
		response.error = -EINTR;
	respond(listener, response);
}

void fence_release(struct listener *listener, uint64_t id)
{
	answer(listener, id, REFUSE);
}

bool adopt_child(struct seccomp_thread *parent, pid_t pid)
{
	/* Each stub leads a group of its own, so only its children can be found in it. */
	if (!parent->unborn || parent->unborn->base.pid || pid <= 0 || thread_find(pid) ||
	    getpgid(pid) != parent->base.pid)
		return false;
	thread_adopt(&parent->unborn->base, pid);
	return true;
}

static struct seccomp_thread *find_caller(pid_t pid)
{
	struct platform_thread *thread = thread_find(pid);

	if (thread)
		return to_seccomp(thread);

	struct platform_thread *parent = thread_find(getpgid(pid));

	return parent && adopt_child(to_seccomp(parent), pid) ? to_seccomp(parent)->unborn : NULL;
}

static bool matches(const struct grant *grant, const struct seccomp_data *call)
{
	return grant->call.number == (uint32_t)call->nr &&
	       !memcmp(grant->call.arguments, call->args, sizeof(call->args));
}

static enum verdict judge_call(struct seccomp_thread *thread,
			       const struct seccomp_notif *notification)
{
	const struct seccomp_data *call = &notification->data;
	unsigned next = thread->granted;

	/* With its order still untaken, this is the last order's fence, restarted by a signal. */
	if (call->nr == STUB_FENCE_CALL &&
	    READ_ONCE(thread->channel.shared->to_stub) == MAILBOX_POSTED)
		return REFUSE;
	if (call->nr == STUB_FENCE_CALL && thread->fence_expected && next >= thread->required) {
		thread->at_fence = true;
		thread->fence_id = notification->id;
		return NO_ANSWER;
	}
	if (!thread->at_fence && next < thread->grant_count &&
	    matches(&thread->grants[next], call)) {
		thread->granted++;
		counters.grants++;
		return LET_THROUGH;
	}
	/* A signal can restart a call. Repeating one is harmless, but for a clone. */
	if (!thread->at_fence && next && matches(&thread->grants[next - 1], call))
		return call->nr == SYS_clone ? REFUSE : LET_THROUGH;

	log_debug("killed a stub that made host call %d without a grant", call->nr);
	thread_kill(&thread->base);
	return NO_ANSWER;
}

static void hold_guest_call(struct seccomp_thread *thread, const struct seccomp_notif *notification)
{
	if (thread->base.running && !thread->at_fence && !thread->call.held) {
		thread->call = (struct guest_call){ true, notification->id, notification->data };
		return;
	}
	log_debug("killed a stub that ran its guest without an order");
	thread_kill(&thread->base);
}

static enum verdict judge(const struct seccomp_notif *notification)
{
	struct seccomp_thread *thread = find_caller(notification->pid);

	/* A stray child stays blocked until its parent's server sweeps it up. */
	if (!thread || thread->base.halted)
		return NO_ANSWER;
	sleeper_wake(&thread->base.sleeper);
	if (notification->data.instruction_pointer - stub_window < CHANNEL_SIZE)
		return judge_call(thread, notification);
	hold_guest_call(thread, notification);
	return NO_ANSWER;
}

static bool is_served(const struct seccomp_thread *thread)
{
	return thread->base.halted || thread->at_fence || thread->call.held ||
	       (!thread->fence_expected && thread->granted == thread->grant_count);
}

static void pass_on_receiving(struct listener *listener)
{
	struct seccomp_thread *next =
		list_first(&listener->followers, struct seccomp_thread, follower_link);

	if (next && !listener->has_receiver)
		sleeper_wake(&next->base.sleeper);
}

/* Answering may give the stub this core, so it is done without the lock. */
static void receive_until_served(struct seccomp_thread *thread, struct listener *listener)
{
	enum verdict verdict = NO_ANSWER;
	uint64_t id = 0;

	listener->has_receiver = true;
	do {
		struct seccomp_notif notification = { 0 };

		thread_wait_begin(&thread->base);
		if (verdict != NO_ANSWER)
			answer(listener, id, verdict);
		handoff_await_listener(thread, listener->fd);

		int error =
			host_result(ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, &notification));

		thread_wait_end(&thread->base);
		if (error == -ENOENT)
			thread_check_alive(&thread->base);
		verdict = error ? NO_ANSWER : judge(&notification);
		id = notification.id;
	} while (!is_served(thread));

	listener->has_receiver = false;
	pass_on_receiving(listener);
	if (verdict == NO_ANSWER)
		return;
	kernel_unlock();
	answer(listener, id, verdict);
	kernel_lock();
}

void grants_serve(struct seccomp_thread *thread)
{
	struct listener *listener = space_of(thread)->listener;

	while (!is_served(thread)) {
		if (!listener->has_receiver) {
			receive_until_served(thread, listener);
			continue;
		}
		list_append(&listener->followers, &thread->follower_link);
		sleeper_sleep(&thread->base.sleeper, NO_DEADLINE);
		list_remove(&thread->follower_link);
		if (is_served(thread))
			pass_on_receiving(listener);
	}
}

void grants_serve_straggler(struct seccomp_thread *thread)
{
	struct listener *listener = space_of(thread)->listener;
	struct pollfd waiting = { .fd = listener->fd, .events = POLLIN };

	if (!listener->has_receiver && poll(&waiting, 1, 0) == 1 && (waiting.revents & POLLIN))
		receive_until_served(thread, listener);
}
