/* Futexes, robust lists and the thread id word. */
#include "sentry/ipc/futex_ops.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

/* The flags of the second interface, in which Linux supports one size. */
#define FUTEX2_FLAGS (FUTEX_32 | FUTEX_PRIVATE_FLAG)

static int get_futex_deadline(struct task *task, int operation, guest_addr timeout,
			      nanoseconds *deadline)
{
	clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;

	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT_BITSET:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_LOCK_PI2:
		return time_get_deadline(task, deadline, clock, timeout);
	default:
		if (operation & FUTEX_CLOCK_REALTIME)
			return -ENOSYS;
		if ((operation & FUTEX_CMD_MASK) == FUTEX_LOCK_PI)
			return time_get_deadline(task, deadline, CLOCK_REALTIME, timeout);
		if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT)
			return time_get_timeout(task, deadline, timeout);
		return 0;
	}
}

/* For operations that do not wait, `timeout` is a second count. */
static long sys_futex(struct task *task, guest_addr address, int operation, uint32_t value,
		      guest_addr timeout, guest_addr second_address, uint32_t third)
{
	bool shared = !(operation & FUTEX_PRIVATE_FLAG);
	struct futex_word word = { address, shared }, second = { second_address, shared };
	struct futex_wait wait = { word, value };
	nanoseconds deadline = NO_DEADLINE;
	int error = get_futex_deadline(task, operation, timeout, &deadline);

	if (error)
		return error;
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
		return futex_wait(task, wait, FUTEX_BITSET_MATCH_ANY, deadline);
	case FUTEX_WAIT_BITSET:
		return futex_wait(task, wait, third, deadline);
	case FUTEX_WAKE:
		return futex_wake(task, word, value, FUTEX_BITSET_MATCH_ANY);
	case FUTEX_WAKE_BITSET:
		return futex_wake(task, word, value, third);
	case FUTEX_REQUEUE:
		return futex_requeue(task, word, second, value, timeout, NULL);
	case FUTEX_CMP_REQUEUE:
		return futex_requeue(task, word, second, value, timeout, &third);
	case FUTEX_WAKE_OP:
		return futex_wake_op(task, word, value, second, timeout, third);
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return futex_pi_lock(task, word, deadline);
	case FUTEX_TRYLOCK_PI:
		return futex_pi_try_lock(task, word);
	case FUTEX_UNLOCK_PI:
		return futex_pi_unlock(task, word);
	case FUTEX_WAIT_REQUEUE_PI:
		return futex_pi_wait_requeue(task, wait, second, deadline);
	case FUTEX_CMP_REQUEUE_PI:
		wait.expected = third;
		return value == 1 ? futex_pi_requeue(task, wait, second, timeout) : -EINVAL;
	default:
		return -ENOSYS;
	}
}
SYSCALL_PARTIAL(futex, "a lock's owner does not inherit the priority of its waiters", PTR, INT, INT,
		PTR, PTR, HEX);

static int decode_wait(struct futex_waitv given, struct futex_wait *wait)
{
	if ((given.flags | FUTEX_PRIVATE_FLAG) != FUTEX2_FLAGS || given.__reserved ||
	    given.val > UINT32_MAX)
		return -EINVAL;
	*wait = (struct futex_wait){ { given.uaddr, !(given.flags & FUTEX_PRIVATE_FLAG) },
				     given.val };
	return 0;
}

static int import_waits(struct task *task, struct futex_wait *waits, guest_addr from, size_t count)
{
	struct futex_waitv given[FUTEX_WAITV_MAX];
	int error = copy_from_guest(task, given, from, count * sizeof(*given));

	for (size_t i = 0; i < count && !error; i++)
		error = decode_wait(given[i], &waits[i]);
	return error;
}

static int get_futex2_deadline(struct task *task, clockid_t clock, guest_addr timeout,
			       nanoseconds *deadline)
{
	if (timeout && clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
		return -EINVAL;
	return time_get_deadline(task, deadline, clock, timeout);
}

static long sys_futex_waitv(struct task *task, guest_addr vector, unsigned count, unsigned flags,
			    guest_addr timeout, clockid_t clock)
{
	struct futex_wait waits[FUTEX_WAITV_MAX];
	nanoseconds deadline;

	if (flags || !count || count > FUTEX_WAITV_MAX || !vector)
		return -EINVAL;

	int error = get_futex2_deadline(task, clock, timeout, &deadline)
			    ?: import_waits(task, waits, vector, count);

	return error ?: futex_wait_any(task, waits, count, deadline);
}
SYSCALL(futex_waitv, PTR, UINT, HEX, PTR, INT);

static long sys_futex_wait(struct task *task, guest_addr address, uint64_t value, uint64_t bits,
			   unsigned flags, guest_addr timeout, clockid_t clock)
{
	struct futex_wait wait;
	nanoseconds deadline;

	if (bits > UINT32_MAX || decode_wait((struct futex_waitv){ value, address, flags }, &wait))
		return -EINVAL;

	long result = get_futex2_deadline(task, clock, timeout, &deadline)
			      ?: futex_wait(task, wait, bits, deadline);

	/* Its timeout is absolute, so it can simply be made again. */
	return result == -ERESTART_RESTARTBLOCK ? -ERESTARTSYS : result;
}
SYSCALL(futex_wait, PTR, LONG, HEX, HEX, PTR, INT);

static long sys_futex_wake(struct task *task, guest_addr address, uint64_t bits, int count,
			   unsigned flags)
{
	struct futex_wait wait;

	if (!bits || bits > UINT32_MAX ||
	    decode_wait((struct futex_waitv){ 0, address, flags }, &wait))
		return -EINVAL;
	return count ? futex_wake(task, wait.word, count, bits) : 0;
}
SYSCALL(futex_wake, PTR, HEX, INT, HEX);

static long sys_futex_requeue(struct task *task, guest_addr pair, unsigned flags, int wake_count,
			      int move_count)
{
	struct futex_wait waits[2];

	if (flags || !pair)
		return -EINVAL;
	return import_waits(task, waits, pair, ARRAY_SIZE(waits))
		       ?: futex_requeue(task, waits[0].word, waits[1].word, wake_count, move_count,
					&waits[0].expected);
}
SYSCALL(futex_requeue, PTR, HEX, INT, INT);

static long sys_set_tid_address(struct task *task, guest_addr word)
{
	task->futex.clear_child_tid = word;
	return task->tid;
}
SYSCALL(set_tid_address, PTR);

static long sys_set_robust_list(struct task *task, guest_addr head, size_t size)
{
	if (size != sizeof(struct robust_list_head))
		return -EINVAL;
	task->futex.robust_list = head;
	return 0;
}
SYSCALL(set_robust_list, PTR, SIZE);

static long sys_get_robust_list(struct task *task, pid_t tid, guest_addr head_to,
				guest_addr size_to)
{
	const struct task *target = tid ? task_find(tid) : task;
	const size_t size = sizeof(struct robust_list_head);

	if (!target)
		return -ESRCH;
	if (!task_may_inspect(task, target, INSPECT_BY_REAL_IDS))
		return -EPERM;
	return put_guest(task, size_to, &size)
		       ?: put_guest(task, head_to, &target->futex.robust_list);
}
SYSCALL(get_robust_list, INT, PTR, PTR);
