/*
 * Waiting. A handler checks its condition and sleeps without dropping the kernel lock in between,
 * so no wake-up is lost; it checks again afterwards, since any may be spurious.
 */
#pragma once

#include "base/clock.h"
#include "base/list.h"

struct task;

/* Results that never reach a guest: signal delivery turns each into a restart or EINTR. */
#define ERESTARTSYS 512		  /* restart, unless a handler without SA_RESTART runs */
#define ERESTARTNOINTR 513	  /* always restart */
#define ERESTARTNOHAND 514	  /* restart, unless any handler runs */
#define ERESTART_RESTARTBLOCK 516 /* as ERESTARTNOHAND, but through task->restart */

struct waitq {
	struct list waiters;
};

struct waiter {
	struct list link;
	unsigned events; /* the poll events that it wants to hear of */
	/* Must not block, and may remove only this waiter from the queue. */
	void (*wake)(struct waiter *waiter, unsigned events);
	struct task *task;
};

#define WAIT_ANY_EVENT (~0U)
#define WAITQ_INIT(name)                        \
	{                                       \
		LIST_EMPTY_INIT((name).waiters) \
	}

static inline void waitq_init(struct waitq *queue)
{
	list_init(&queue->waiters);
}

static inline void waitq_add(struct waitq *queue, struct waiter *waiter)
{
	list_append(&queue->waiters, &waiter->link);
}

static inline void waiter_remove(struct waiter *waiter)
{
	list_remove(&waiter->link);
}

/* Prepares a waiter that wakes `task`. */
void waiter_init(struct waiter *waiter, struct task *task, unsigned events);

/* Tells every waiter that wants one of `events`. */
void waitq_notify(struct waitq *queue, unsigned events);

static inline void waitq_wake(struct waitq *queue)
{
	waitq_notify(queue, WAIT_ANY_EVENT);
}

/* May block. Return 0 once woken, -ERESTARTSYS if a signal is pending, or -ETIMEDOUT. */
int task_sleep(struct task *task, nanoseconds deadline);
int waitq_wait(struct task *task, struct waitq *queue, nanoseconds deadline);
int waitq_wait_for(struct task *task, struct waitq *queue, unsigned events, nanoseconds deadline);

/* The same, but only a fatal signal ends them, with -EINTR. */
int task_sleep_killable(struct task *task, nanoseconds deadline);
int waitq_wait_killable(struct task *task, struct waitq *queue);

/* Ends the task's sleep, if it is in one. */
void task_wake(struct task *task);
/* Also fetches it from guest code, so that it looks at its signals. */
void task_kick(struct task *task);

/* Excludes other tasks across points where the kernel lock is dropped. */
struct mutex {
	bool held;
	struct waitq released;
};

static inline void mutex_init(struct mutex *mutex)
{
	mutex->held = false;
	waitq_init(&mutex->released);
}

/* May block. Returns 0, or -EINTR if the task is killed while it waits. */
int mutex_lock(struct task *task, struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);
