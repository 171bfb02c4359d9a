/* What a task that leaves its address space does for those that wait on it. */
#include "sentry/ipc/futex_table.h"
#include "sentry/mm/usercopy.h"
#include "sentry/task/task.h"

/* The low bit of a link marks a priority-inheritance lock. */
#define LINK_IS_PI 1UL

struct robust_head {
	guest_addr first;
	int64_t word_offset; /* from each link to its futex */
	guest_addr pending;  /* a lock that was being taken or released */
};

static void wake_one(struct task *task, guest_addr address)
{
	futex_wake(task, (struct futex_word){ address, .shared = true }, 1, FUTEX_BITSET_MATCH_ANY);
}

/* Marks a lock that the task holds as having lost its owner. False ends the walk. */
static bool release_lock(struct task *task, const struct robust_head *head, guest_addr link)
{
	guest_addr address = (link & ~LINK_IS_PI) + head->word_offset;
	uint32_t value, assumed;

	if (address % sizeof(value) || copy_from_guest_now(task, &value, address, sizeof(value)))
		return false;
	do {
		assumed = value;
		if ((value & FUTEX_TID_MASK) != (uint32_t)task->tid)
			break;
		if (futex_exchange(task, address, &value,
				   (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED))
			return false;
	} while (value != assumed);

	pid_t owner = value & FUTEX_TID_MASK;
	/* It may have died between releasing the lock and waking the next in line. */
	bool wake_owed =
		owner == task->tid ? value & FUTEX_WAITERS : !owner && link == head->pending;

	if (wake_owed && !(link & LINK_IS_PI))
		wake_one(task, address);
	return true;
}

static void release_robust_locks(struct task *task, guest_addr list)
{
	struct robust_head head;

	if (copy_from_guest_now(task, &head, list, sizeof(head)))
		return;

	guest_addr link = head.first;

	for (int walked = 0; (link & ~LINK_IS_PI) != list && walked < ROBUST_LIST_LIMIT; walked++) {
		guest_addr next = 0;
		/* Read first: once released, the lock is another thread's to link elsewhere. */
		int error = copy_from_guest_now(task, &next, link & ~LINK_IS_PI, sizeof(next));

		if ((link != head.pending && !release_lock(task, &head, link)) || error)
			return;
		link = next;
	}
	if (head.pending & ~LINK_IS_PI)
		release_lock(task, &head, head.pending);
}

void futex_task_release(struct task *task)
{
	const struct task_futex old = task->futex;
	const uint32_t zero = 0;

	task->futex = (struct task_futex){ 0 };
	if (old.robust_list)
		release_robust_locks(task, old.robust_list);
	futex_pi_abandon(task);
	if (old.clear_child_tid && task->mm->ref.count > 1) {
		copy_to_guest_now(task, old.clear_child_tid, &zero, sizeof(zero));
		wake_one(task, old.clear_child_tid);
	}
}
