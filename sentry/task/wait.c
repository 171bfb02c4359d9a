#include "sentry/task/wait.h"

#include "sentry/profile.h"
#include "sentry/signal/signal.h"
#include "sentry/task/task.h"

static void wake_waiting_task(struct waiter *waiter, unsigned events)
{
	task_wake(waiter->task);
}

void waiter_init(struct waiter *waiter, struct task *task, unsigned events)
{
	*waiter = (struct waiter){ .events = events, .wake = wake_waiting_task, .task = task };
	list_init(&waiter->link);
}

void waitq_notify(struct waitq *queue, unsigned events)
{
	list_for_each_safe(struct waiter, waiter, &queue->waiters, link)
		if (waiter->events & events)
			waiter->wake(waiter, events);
}

static int sleep_until(struct task *task, nanoseconds deadline)
{
	if (deadline != NO_DEADLINE && deadline <= clock_now())
		return -ETIMEDOUT;
	task->asleep = true;
	task->sleeps++;

	nanoseconds start = profile_running ? clock_now() : 0;
	bool woken = platform_sleep(task->thread, &task->sleeper, deadline);

	if (start)
		time_asleep += clock_now() - start;
	task->asleep = false;
	return woken ? 0 : -ETIMEDOUT;
}

int task_sleep(struct task *task, nanoseconds deadline)
{
	return signal_pending(task) ? -ERESTARTSYS : sleep_until(task, deadline);
}

int task_sleep_killable(struct task *task, nanoseconds deadline)
{
	return signal_fatal_pending(task) ? -EINTR : sleep_until(task, deadline);
}

static int wait_on(struct task *task, struct waitq *queue, unsigned events, nanoseconds deadline,
		   int (*sleep)(struct task *, nanoseconds))
{
	struct waiter waiter;

	waiter_init(&waiter, task, events);
	waitq_add(queue, &waiter);

	int result = sleep(task, deadline);

	waiter_remove(&waiter);
	return result;
}

int waitq_wait_for(struct task *task, struct waitq *queue, unsigned events, nanoseconds deadline)
{
	return wait_on(task, queue, events, deadline, task_sleep);
}

int waitq_wait(struct task *task, struct waitq *queue, nanoseconds deadline)
{
	return wait_on(task, queue, WAIT_ANY_EVENT, deadline, task_sleep);
}

int waitq_wait_killable(struct task *task, struct waitq *queue)
{
	return wait_on(task, queue, WAIT_ANY_EVENT, NO_DEADLINE, task_sleep_killable);
}

void task_wake(struct task *task)
{
	sleeper_wake(&task->sleeper);
}

void task_kick(struct task *task)
{
	task_wake(task);
	if (!task->thread)
		return;
	if (signal_fatal_pending(task))
		platform_halt(task->thread);
	else
		platform_interrupt(task->thread);
}

int mutex_lock(struct task *task, struct mutex *mutex)
{
	while (mutex->held) {
		int error = waitq_wait_killable(task, &mutex->released);

		if (error)
			return error;
	}
	mutex->held = true;
	return 0;
}

void mutex_unlock(struct mutex *mutex)
{
	mutex->held = false;
	waitq_wake(&mutex->released);
}
