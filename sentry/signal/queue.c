#include "sentry/signal/queue.h"

#include "base/alloc.h"

/* For the whole sandbox, whatever RLIMIT_SIGPENDING says. */
#define QUEUED_MAX (1UL << 17)

#define SIGNALS_SYNCHRONOUS                                                                    \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
	 SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

static size_t queued_count;

size_t signal_queued_count(void)
{
	return queued_count;
}

bool signal_charge(const struct process *process)
{
	if (queued_count >= min(process->rlimits[RLIMIT_SIGPENDING].rlim_cur, QUEUED_MAX))
		return false;
	queued_count++;
	return true;
}

void signal_uncharge(void)
{
	queued_count--;
}

void signal_queue_init(struct signal_queue *queue)
{
	queue->pending = 0;
	list_init(&queue->entries);
}

void signal_queue_add_entry(struct signal_queue *queue, struct queued_signal *entry)
{
	list_append(&queue->entries, &entry->link);
	queue->pending |= SIGNAL_BIT(entry->info.si_signo);
}

static struct queued_signal *new_entry(const struct process *process, const siginfo_t *info)
{
	/* Nobody can see its details. */
	if (info->si_signo == SIGKILL)
		return NULL;
	/* A queue holds at most one of each standard signal, so these need no limit. */
	if (info->si_signo < SIGNAL_FIRST_REALTIME && info->si_code >= 0)
		queued_count++;
	else if (!signal_charge(process))
		return NULL;

	struct queued_signal *entry = new_object(struct queued_signal);

	if (entry)
		entry->info = *info;
	else
		signal_uncharge();
	return entry;
}

int signal_queue_add(struct signal_queue *queue, const struct process *process,
		     const siginfo_t *info)
{
	struct queued_signal *entry = new_entry(process, info);

	if (entry)
		signal_queue_add_entry(queue, entry);
	else if (info->si_signo >= SIGNAL_FIRST_REALTIME && info->si_code != SI_USER)
		return -EAGAIN;
	else /* kill() may not fail, so the signal goes without its details. */
		queue->pending |= SIGNAL_BIT(info->si_signo);
	return 0;
}

static struct queued_signal *first_entry(struct signal_queue *queue, int signo)
{
	list_for_each(struct queued_signal, entry, &queue->entries, link)
		if (entry->info.si_signo == signo)
			return entry;
	return NULL;
}

void signal_queue_withdraw(struct signal_queue *queue, struct queued_signal *entry)
{
	list_remove(&entry->link);
	/* A timer that sent SIGKILL cannot take it back: nothing would send it again. */
	if (entry->info.si_signo != SIGKILL && !first_entry(queue, entry->info.si_signo))
		queue->pending &= ~SIGNAL_BIT(entry->info.si_signo);
}

static void release_entry(struct queued_signal *entry, siginfo_t *delivered)
{
	if (entry->taken) {
		entry->taken(entry, delivered);
		return;
	}
	free(entry);
	signal_uncharge();
}

void signal_queue_discard(struct signal_queue *queue, signal_set signals)
{
	if (!(queue->pending & signals))
		return;
	queue->pending &= ~signals;
	list_for_each_safe(struct queued_signal, entry, &queue->entries, link) {
		if (signals & SIGNAL_BIT(entry->info.si_signo)) {
			list_remove(&entry->link);
			release_entry(entry, NULL);
		}
	}
}

void signal_discard_everywhere(struct process *process, signal_set signals)
{
	signal_queue_discard(&process->signals.queue, signals);
	for_each_thread(thread, process)
		signal_queue_discard(&thread->signals.queue, signals);
}

static int take_from(struct signal_queue *queue, signal_set wanted, siginfo_t *info)
{
	signal_set ready = queue->pending & wanted;

	if (!ready)
		return 0;

	/* A fault goes first, so that its frame points at the instruction that caused it. */
	int signo = __builtin_ffsl(ready & SIGNALS_SYNCHRONOUS ?: ready);
	struct queued_signal *entry = first_entry(queue, signo);

	if (entry) {
		*info = entry->info;
		signal_queue_withdraw(queue, entry);
		release_entry(entry, info);
	} else {
		*info = (siginfo_t){ .si_signo = signo, .si_code = SI_USER };
		queue->pending &= ~SIGNAL_BIT(signo);
	}
	return signo;
}

int signal_dequeue(struct task *task, signal_set wanted, siginfo_t *info)
{
	return take_from(&task->signals.queue, wanted, info)
		       ?: take_from(&task->process->signals.queue, wanted, info);
}
