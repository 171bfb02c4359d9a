/* Orders: steps gather in the channel until something must wait for them, or the guest resumes. */
#include <string.h>

#include "platform/seccomp/seccomp.h"

/*
 * A signal can make a stub repeat a call that was already answered, after its server has stopped
 * listening. That is very rare, so the server only looks again after this long.
 */
#define STRAGGLER_DELAY (20 * NS_PER_MS)

enum {
	XSAVE_ALIGNMENT = 64
};

/* What has to happen, once the lock is dropped, for the stub to start on an order. */
struct dispatch {
	bool release_fence;
	uint64_t fence_id;
};

void order_add(struct seccomp_thread *thread, struct stub_step step)
{
	ensure(thread->step_count < STUB_STEPS_MAX);
	thread->channel.shared->steps[thread->step_count++] = step;
}

void order_add_call(struct seccomp_thread *thread, struct host_call call, struct host_fd *file)
{
	order_add(thread, step_for(call));
	grant_add(thread, call, file);
	thread->input_count = 0;
}

long order_make_room(struct seccomp_thread *thread, unsigned steps, size_t data)
{
	size_t offset = align_up(thread->data_used, XSAVE_ALIGNMENT);

	/* It keeps the grants of its last order, and would take no more. */
	if (thread->base.halted)
		return -ESRCH;
	if (thread->step_count + steps > STUB_STEPS_MAX || offset + data > CHANNEL_DATA_SIZE) {
		if (order_carry_out(thread, NULL) < 0) {
			thread_kill(&thread->base);
			return -ESRCH;
		}
		offset = 0;
	}
	thread->data_used = offset + data;
	return offset;
}

static struct dispatch seal(struct seccomp_thread *thread, enum stub_ending ending)
{
	struct dispatch dispatch = { thread->at_fence, thread->fence_id };

	thread->channel.shared->step_count = thread->step_count;
	thread->channel.shared->ending = ending;
	thread->step_count = thread->late_write_count = thread->input_count = 0;
	thread->data_used = 0;
	thread->at_fence = false;
	thread->fence_expected = ending == END_FENCE;
	if (unlikely(platform_info.kind == PLATFORM_NOTIFY)) {
		listener_wake_here_if_alone(space_of(thread)->listener);
		return dispatch;
	}
	handoff_prepare(thread);
	if (thread->grant_count || dispatch.release_fence)
		listener_wake_here(space_of(thread)->listener,
				   thread->handoff.mode != HANDOFF_APART);
	return dispatch;
}

static void send_order(struct seccomp_thread *thread, struct dispatch dispatch)
{
	channel_post(thread->channel.shared);
	if (dispatch.release_fence)
		fence_release(space_of(thread)->listener, dispatch.fence_id);
}

static void send_and_serve(struct seccomp_thread *thread, struct dispatch dispatch)
{
	kernel_unlock();
	send_order(thread, dispatch);
	kernel_lock();
	grants_serve(thread);
}

/* Sends the order first, unless `dispatch` is NULL. False if the thread halts. */
static bool await_event(struct seccomp_thread *thread, const struct dispatch *dispatch)
{
	bool used_listener = !dispatch || dispatch->release_fence;
	nanoseconds delay = STRAGGLER_DELAY;
	nanoseconds deadline = used_listener ? deadline_after(delay) : NO_DEADLINE;

	for (int error = -EINTR; error && !thread->base.halted; dispatch = NULL) {
		if (error == -ETIMEDOUT) {
			grants_serve_straggler(thread);
			delay *= 4;
			deadline = deadline_after(delay);
			error = -EINTR;
			continue;
		}
		thread_wait_begin(&thread->base);
		if (dispatch)
			send_order(thread, *dispatch);
		error = handoff_await(thread, deadline);
		thread_wait_end(&thread->base);
	}
	return !thread->base.halted;
}

long order_carry_out(struct seccomp_thread *thread, unsigned *done)
{
	struct channel *shared = thread->channel.shared;
	unsigned step_count = thread->step_count;
	bool fenced = thread->grant_count > 0 || platform_info.kind == PLATFORM_NOTIFY;
	struct dispatch dispatch = seal(thread, fenced ? END_FENCE : END_REPLY);

	if (!fenced)
		await_event(thread, &dispatch);
	else if (!thread->base.halted)
		send_and_serve(thread, dispatch);
	thread->fence_expected = false;

	/* A call let through may still be under way, in a space that outlives the thread. */
	if (thread->base.halted && thread->granted)
		thread_kill_and_wait(&thread->base);
	thread->all_granted = thread->granted == thread->grant_count;
	grants_clear(thread);
	if (done)
		*done = thread->base.halted ? 0 : min(READ_ONCE(shared->steps_done), step_count);
	return thread->base.halted ? -ESRCH : max(READ_ONCE(shared->result), -(int64_t)MAX_ERRNO);
}

bool order_resume(struct seccomp_thread *thread)
{
	struct dispatch dispatch = seal(thread, END_RESUME);
	bool has_grants = thread->grant_count > 0;

	thread->resuming = true;
	if (has_grants)
		send_and_serve(thread, dispatch);

	/* A kick would restart a granted call, so one asked for meanwhile has waited until now. */
	thread->base.running = true;
	if (thread->interrupted)
		kill(thread->base.pid, STUB_KICK_SIGNAL);

	bool got_event = await_event(thread, has_grants ? NULL : &dispatch);

	thread->base.running = thread->resuming = false;
	/*
	 * Calls are left for the way back only where no other thread can write to the channel, or
	 * where they name no file. So this event is proof enough that they are over.
	 */
	if (got_event)
		grants_clear(thread);
	return got_event;
}

void order_resume_until_notified(struct seccomp_thread *thread)
{
	struct dispatch dispatch = seal(thread, END_RESUME);

	thread->fence_expected = true;
	send_and_serve(thread, dispatch);
}
