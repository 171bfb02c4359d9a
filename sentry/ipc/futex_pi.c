/*
 * Priority-inheritance futexes: locks whose word holds the owner's thread id, and which the kernel
 * hands from one owner to the next. The protocol is Linux's, but the host schedules the threads and
 * no priority is passed on.
 *
 * Changing a word takes the stub's help and so may block. Each lock therefore has a mutex, held
 * while its word and its queue are brought into line; a stalling stub holds up that lock alone.
 */
#include "base/alloc.h"
#include "base/hash.h"
#include "sentry/ipc/futex_table.h"
#include "sentry/mm/usercopy.h"
#include "sentry/signal/signal.h"

#define DEADLOCK_SEARCH_MAX 1024

/* Not an error: the word has changed, so look at it again. */
#define RETRY 1

/* Exists while some task is in an operation on the word. */
struct pi_lock {
	struct ref ref;
	struct hash_link link;
	struct memory_key key;
	struct mutex changing;
	struct list waiters;
	pid_t owner;	/* as the word last had it */
	bool abandoned; /* that owner has since left without unlocking */
};

struct pi_waiter {
	struct list link;
	struct task *task;
	bool granted;
};

static struct hash_table pi_locks;

static void pi_lock_put(struct pi_lock *lock)
{
	if (!ref_put(&lock->ref))
		return;
	hash_remove(&pi_locks, &lock->link);
	free(lock);
}
DEFINE_CLEANUP(struct pi_lock, pi_lock_put)
#define scoped_pi_lock scoped(pi_lock_put)

/* Gives a reference or an error pointer. */
static struct pi_lock *pi_lock_for(struct task *task, struct futex_word word)
{
	struct memory_key key;
	int error = futex_key(task, word, &key);

	if (error)
		return err_ptr(error);

	uint64_t hash = hash_bytes(&key, sizeof(key), 0);

	hash_for_each_match(struct pi_lock, known, &pi_locks, link, hash) {
		if (futex_keys_equal(&known->key, &key)) {
			ref_get(&known->ref);
			return known;
		}
	}

	struct pi_lock *lock = new_object(struct pi_lock);

	if (!lock)
		return err_ptr(-ENOMEM);
	lock->key = key;
	ref_init(&lock->ref);
	mutex_init(&lock->changing);
	list_init(&lock->waiters);
	hash_insert(&pi_locks, &lock->link, hash);
	return lock;
}

static void set_owner(struct pi_lock *lock, pid_t owner)
{
	if (lock->owner != owner)
		lock->abandoned = false;
	lock->owner = owner;
}

/* Gives 0, RETRY or -EFAULT. */
static int replace_word(struct task *task, guest_addr address, uint32_t old, uint32_t new)
{
	uint32_t found = old;

	return futex_exchange(task, address, &found, new) ?: found == old ? 0 : RETRY;
}

static bool would_deadlock(const struct task *task, const struct task *owner)
{
	for (int depth = 0; owner && depth < DEADLOCK_SEARCH_MAX; depth++) {
		if (owner == task)
			return true;
		if (!owner->futex.awaited_lock)
			return false;
		owner = task_find(owner->futex.awaited_lock->owner);
	}
	return owner != NULL;
}

static int take_unowned(struct task *task, struct pi_lock *lock, guest_addr address, uint32_t value)
{
	uint32_t mine = task->tid | (value & FUTEX_OWNER_DIED);

	if (lock->abandoned)
		mine |= FUTEX_OWNER_DIED;
	if (!list_empty(&lock->waiters))
		mine |= FUTEX_WAITERS;

	int result = replace_word(task, address, value, mine);

	if (!result) {
		lock->owner = task->tid;
		lock->abandoned = false;
	}
	return result;
}

/* Gives 0 with the lock taken, -EAGAIN with its word marked as contended, RETRY or -errno. */
static int try_take(struct task *task, struct pi_lock *lock, guest_addr address)
{
	uint32_t value;

	if (copy_from_guest_now(task, &value, address, sizeof(value)))
		return -EFAULT;

	pid_t owner_id = value & FUTEX_TID_MASK;

	if (owner_id == task->tid)
		return -EDEADLK;
	set_owner(lock, owner_id);
	if (!owner_id || lock->abandoned)
		return take_unowned(task, lock, address, value);
	if (!(value & FUTEX_WAITERS)) {
		int result = replace_word(task, address, value, value | FUTEX_WAITERS);

		return result < 0 ? result : RETRY;
	}

	struct task *owner = task_find(owner_id);

	return owner && owner->mm ? -EAGAIN : -ESRCH;
}

static int take_or_mark(struct task *task, struct pi_lock *lock, guest_addr address)
{
	int result = mutex_lock(task, &lock->changing);

	if (result)
		return result;
	do
		result = try_take(task, lock, address);
	while (result == RETRY && !signal_fatal_pending(task));
	mutex_unlock(&lock->changing);
	return result == RETRY ? -EINTR : result;
}

/* Gives 0 once the owner has handed the lock over, RETRY if woken for another reason, or -errno. */
static int await_turn(struct task *task, struct pi_lock *lock, nanoseconds deadline)
{
	struct pi_waiter waiter = { .task = task };
	int error;

	if (would_deadlock(task, task_find(lock->owner)))
		return -EDEADLK;
	list_append(&lock->waiters, &waiter.link);
	task->futex.awaited_lock = lock;
	error = task_sleep(task, deadline);
	/* The owner may be writing this task's id at this moment. */
	if (!waiter.granted && !mutex_lock(task, &lock->changing))
		mutex_unlock(&lock->changing);
	task->futex.awaited_lock = NULL;
	list_remove(&waiter.link);
	return waiter.granted ? 0 : error ?: RETRY;
}

long futex_pi_lock(struct task *task, struct futex_word word, nanoseconds deadline)
{
	scoped_pi_lock struct pi_lock *lock = pi_lock_for(task, word);
	int result = is_err(lock) ? ptr_err(lock) : RETRY;

	while (result == RETRY) {
		result = take_or_mark(task, lock, word.address);
		if (result == -EAGAIN)
			result = await_turn(task, lock, deadline);
	}
	return result == -ERESTARTSYS ? -ERESTARTNOINTR : result;
}

long futex_pi_try_lock(struct task *task, struct futex_word word)
{
	scoped_pi_lock struct pi_lock *lock = pi_lock_for(task, word);

	return is_err(lock) ? ptr_err(lock) : take_or_mark(task, lock, word.address);
}

static void abandon(struct pi_lock *lock)
{
	lock->abandoned = true;
	/* All of them, since the first may be on its way out too. */
	list_for_each(struct pi_waiter, waiter, &lock->waiters, link)
		task_wake(waiter->task);
}

static void grant(struct pi_lock *lock, pid_t heir)
{
	struct pi_waiter *first = list_first(&lock->waiters, struct pi_waiter, link);

	set_owner(lock, heir);
	if (first && first->task->tid == heir) {
		first->granted = true;
		first->task->futex.awaited_lock = NULL;
		list_remove(&first->link);
		task_wake(first->task);
	} else if (heir) {
		/* It was killed while the word was being changed. */
		abandon(lock);
	}
}

static int hand_over(struct task *task, struct pi_lock *lock, guest_addr address)
{
	struct pi_waiter *first = list_first(&lock->waiters, struct pi_waiter, link);
	pid_t heir = first ? first->task->tid : 0;
	uint32_t value;

	if (copy_from_guest_now(task, &value, address, sizeof(value)))
		return -EFAULT;
	if ((value & FUTEX_TID_MASK) != (uint32_t)task->tid)
		return -EPERM;

	int result = replace_word(task, address, value, heir ? heir | FUTEX_WAITERS : 0);

	if (!result)
		grant(lock, heir);
	return result == RETRY ? -EAGAIN : result;
}

long futex_pi_unlock(struct task *task, struct futex_word word)
{
	scoped_pi_lock struct pi_lock *lock = pi_lock_for(task, word);
	int error = is_err(lock) ? ptr_err(lock) : mutex_lock(task, &lock->changing);

	if (error)
		return error;
	error = hand_over(task, lock, word.address);
	mutex_unlock(&lock->changing);
	return error;
}

void futex_pi_abandon(struct task *task)
{
	if (!pi_locks.count)
		return;
	hash_for_each(struct pi_lock, lock, &pi_locks, link)
		if (lock->owner == task->tid)
			abandon(lock);
}

long futex_pi_wait_requeue(struct task *task, struct futex_wait wait, struct futex_word lock,
			   nanoseconds deadline)
{
	struct memory_key lock_key;
	struct futex_waiter waiter = { .bits = FUTEX_BITSET_MATCH_ANY, .next_lock = &lock_key };
	int error = futex_key(task, lock, &lock_key) ?: futex_key(task, wait.word, &waiter.key);

	if (error)
		return error;
	if (futex_keys_equal(&waiter.key, &lock_key))
		return -EINVAL;
	error = futex_waiter_sleep(task, &waiter, wait, deadline);
	if (error)
		return error == -ERESTARTSYS ? -ERESTARTNOINTR : error;
	error = futex_pi_lock(task, lock, deadline);
	/* Starting again would wait for a wake-up that has already come. */
	return error == -ERESTARTNOINTR ? -EAGAIN : error;
}

/* Each waiter is woken to queue for the lock itself, since it alone knows its address for it. */
long futex_pi_requeue(struct task *task, struct futex_wait from, struct futex_word lock,
		      int move_count)
{
	struct memory_key from_key, lock_key;
	int error = futex_key(task, from.word, &from_key) ?: futex_key(task, lock, &lock_key);
	long sent = 0;

	if (error)
		return error;
	if (move_count < 0 || futex_keys_equal(&from_key, &lock_key))
		return -EINVAL;
	error = futex_compare(task, from.word.address, from.expected);
	if (error)
		return error;

	struct list *bucket = futex_bucket(&from_key);

	list_for_each_safe(struct futex_waiter, waiter, bucket, link) {
		if (!futex_keys_equal(&waiter->key, &from_key))
			continue;
		if (!waiter->next_lock || !futex_keys_equal(waiter->next_lock, &lock_key))
			return -EINVAL;
		futex_waiter_wake(waiter);
		if (sent++ == move_count)
			break;
	}
	return sent;
}
