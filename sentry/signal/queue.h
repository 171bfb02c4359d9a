/* Queues of pending signals. */
#pragma once

#include "sentry/signal/signal.h"

struct queued_signal {
	struct list link;
	siginfo_t info;
	/*
	 * Set in an entry that a timer owns, and called in place of freeing it as it leaves its
	 * queue. `info` is the copy about to be delivered, or NULL if the signal is discarded.
	 */
	void (*taken)(struct queued_signal *entry, siginfo_t *info);
};

/* Counts one more entry against RLIMIT_SIGPENDING, or returns false. */
bool signal_charge(const struct process *process);
void signal_uncharge(void);

void signal_queue_init(struct signal_queue *queue);
/* Returns 0 or -EAGAIN. `process` is the one whose limit applies. */
int signal_queue_add(struct signal_queue *queue, const struct process *process,
		     const siginfo_t *info);
void signal_queue_add_entry(struct signal_queue *queue, struct queued_signal *entry);
/* For the owner of an entry, whose `taken` is not called. */
void signal_queue_withdraw(struct signal_queue *queue, struct queued_signal *entry);
void signal_queue_discard(struct signal_queue *queue, signal_set signals);
/* From the process's queue and from those of all its threads. */
void signal_discard_everywhere(struct process *process, signal_set signals);

static inline signal_set signal_all_pending(const struct task *task)
{
	return task->signals.queue.pending | task->process->signals.queue.pending;
}

/* Takes the most urgent of the task's pending signals in `wanted`. Returns its number, or 0. */
int signal_dequeue(struct task *task, signal_set wanted, siginfo_t *info);

/*
 * Queues a timer's entry, for `thread` or if that is NULL for the process. Returns the queue, or
 * NULL if the signal is ignored or nobody is left to take it.
 */
struct signal_queue *signal_send_entry(struct process *process, struct task *thread,
				       struct queued_signal *entry);
