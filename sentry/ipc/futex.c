/*
 * Futexes live wholly in the sentry. A waiter reads the guest's word and joins its queue under the
 * kernel lock, which a waker also takes after changing the word, so no wake-up is lost.
 */
#include "base/alloc.h"
#include "base/hash.h"
#include "sentry/ipc/futex_table.h"
#include "sentry/mm/usercopy.h"
#include "sentry/task/task.h"

#define BUCKET_COUNT 1024

/* What a restart block holds besides the deadline. */
enum {
	SAVED_ADDRESS,
	SAVED_SHARED,
	SAVED_EXPECTED,
	SAVED_BITS,
};

static struct list buckets[BUCKET_COUNT];

struct list *futex_bucket(const struct memory_key *key)
{
	struct list *bucket = &buckets[hash_bytes(key, sizeof(*key), 0) % BUCKET_COUNT];

	if (!bucket->next)
		list_init(bucket);
	return bucket;
}

static bool is_readable(struct task *task, guest_addr address)
{
	const struct vma *vma = mm_find(task->mm, address);
	uint32_t value;

	if (!vma || !vma->prot)
		return false;
	/* Only the host knows whether the page is past the end of its file. */
	return !vma->file || !copy_from_guest_now(task, &value, address, sizeof(value));
}

int futex_key(struct task *task, struct futex_word word, struct memory_key *key)
{
	if (word.address % sizeof(uint32_t))
		return -EINVAL;
	if (word.address >= MM_USER_END)
		return -EFAULT;
	*key = (struct memory_key){ task->mm, word.address };
	if (!word.shared)
		return 0;
	if (!is_readable(task, word.address) || mm_key(task->mm, word.address, key))
		return -EFAULT;
	/* In Linux a shared operation never meets a private one, even on the same word. */
	key->offset |= 1;
	return 0;
}

int futex_compare(struct task *task, guest_addr address, uint32_t expected)
{
	uint32_t value;

	if (copy_from_guest_now(task, &value, address, sizeof(value)))
		return -EFAULT;
	return value == expected ? 0 : -EAGAIN;
}

void futex_waiter_wake(struct futex_waiter *waiter)
{
	list_remove(&waiter->link);
	task_wake(waiter->task);
}

static long last_woken(const struct futex_waiter *waiters, size_t count)
{
	while (count--)
		if (list_empty(&waiters[count].link))
			return count;
	return -1;
}

/* Gives the index of a waiter that was woken, or why the sleep ended. */
static long sleep_on(struct task *task, struct futex_waiter *waiters, size_t count,
		     nanoseconds deadline)
{
	long woken;
	int error;

	for (size_t i = 0; i < count; i++) {
		waiters[i].task = task;
		list_append(futex_bucket(&waiters[i].key), &waiters[i].link);
	}
	do {
		error = task_sleep(task, deadline);
		woken = last_woken(waiters, count);
	} while (!error && woken < 0);
	for (size_t i = 0; i < count; i++)
		list_remove(&waiters[i].link);
	return woken >= 0 ? woken : error;
}

int futex_waiter_sleep(struct task *task, struct futex_waiter *waiter, struct futex_wait wait,
		       nanoseconds deadline)
{
	return futex_compare(task, wait.word.address, wait.expected)
		       ?: sleep_on(task, waiter, 1, deadline);
}

static int wait_once(struct task *task, struct futex_wait wait, uint32_t bits, nanoseconds deadline)
{
	struct futex_waiter waiter = { .bits = bits };

	if (!bits)
		return -EINVAL;
	return futex_key(task, wait.word, &waiter.key)
		       ?: futex_waiter_sleep(task, &waiter, wait, deadline);
}

static long resume_wait(struct task *task)
{
	const uint64_t *saved = task->restart.arguments;
	struct futex_wait wait = { { saved[SAVED_ADDRESS], saved[SAVED_SHARED] },
				   saved[SAVED_EXPECTED] };

	return futex_wait(task, wait, saved[SAVED_BITS], task->restart.deadline);
}

long futex_wait(struct task *task, struct futex_wait wait, uint32_t bits, nanoseconds deadline)
{
	int error = wait_once(task, wait, bits, deadline);

	if (error != -ERESTARTSYS || deadline == NO_DEADLINE)
		return error;
	task->restart = (struct restart_block){
		.resume = resume_wait,
		.deadline = deadline,
		.arguments = { [SAVED_ADDRESS] = wait.word.address,
			       [SAVED_SHARED] = wait.word.shared,
			       [SAVED_EXPECTED] = wait.expected,
			       [SAVED_BITS] = bits },
	};
	return -ERESTART_RESTARTBLOCK;
}

long futex_wait_any(struct task *task, const struct futex_wait *waits, size_t count,
		    nanoseconds deadline)
{
	scoped_free struct futex_waiter *waiters = new_array(struct futex_waiter, count);
	int error = waiters ? 0 : -ENOMEM;

	for (size_t i = 0; i < count && !error; i++) {
		waiters[i].bits = FUTEX_BITSET_MATCH_ANY;
		error = futex_key(task, waits[i].word, &waiters[i].key);
	}
	for (size_t i = 0; i < count && !error; i++)
		error = futex_compare(task, waits[i].word.address, waits[i].expected);
	return error ?: sleep_on(task, waiters, count, deadline);
}

/* Linux wakes one waiter even when asked for none. */
static long wake_key(const struct memory_key *key, int count, uint32_t bits)
{
	struct list *bucket = futex_bucket(key);
	long woken = 0;

	list_for_each_safe(struct futex_waiter, waiter, bucket, link) {
		if (!futex_keys_equal(&waiter->key, key))
			continue;
		if (waiter->next_lock)
			return -EINVAL;
		if (!(waiter->bits & bits))
			continue;
		futex_waiter_wake(waiter);
		if (++woken >= count)
			break;
	}
	return woken;
}

long futex_wake(struct task *task, struct futex_word word, int count, uint32_t bits)
{
	struct memory_key key;

	if (!bits)
		return -EINVAL;
	return futex_key(task, word, &key) ?: wake_key(&key, count, bits);
}

static long requeue_key(const struct memory_key *from, const struct memory_key *to, long wake_count,
			long move_count)
{
	struct list *bucket = futex_bucket(from);
	long handled = 0;
	DEFINE_LIST(moved);

	list_for_each_safe(struct futex_waiter, waiter, bucket, link) {
		if (handled < 0 || handled == wake_count + move_count)
			break;
		if (!futex_keys_equal(&waiter->key, from))
			continue;
		if (waiter->next_lock) {
			handled = -EINVAL;
		} else if (handled++ < wake_count) {
			futex_waiter_wake(waiter);
		} else {
			waiter->key = *to;
			list_remove(&waiter->link);
			list_append(&moved, &waiter->link);
		}
	}
	list_splice(futex_bucket(to), &moved);
	return handled;
}

long futex_requeue(struct task *task, struct futex_word from, struct futex_word to, int wake_count,
		   int move_count, const uint32_t *expected)
{
	struct memory_key from_key, to_key;

	if (wake_count < 0 || move_count < 0)
		return -EINVAL;

	int error = futex_key(task, from, &from_key) ?: futex_key(task, to, &to_key);

	if (!error && expected)
		error = futex_compare(task, from.address, *expected);
	return error ?: requeue_key(&from_key, &to_key, wake_count, move_count);
}

/* The layout that FUTEX_OP() makes. */
union wake_operation {
	uint32_t encoded;
	struct {
		int compared_with : 12;
		int operand : 12;
		unsigned comparison : 4;
		unsigned change : 3;
		unsigned operand_is_bit_number : 1;
	};
};

static uint32_t changed_value(union wake_operation operation, uint32_t value)
{
	uint32_t operand = operation.operand;

	if (operation.operand_is_bit_number)
		operand = 1U << (operand % 32);
	switch (operation.change) {
	case FUTEX_OP_SET:
		return operand;
	case FUTEX_OP_ADD:
		return value + operand;
	case FUTEX_OP_OR:
		return value | operand;
	case FUTEX_OP_ANDN:
		return value & ~operand;
	default:
		return value ^ operand;
	}
}

/* Gives 1, 0 or -ENOSYS. */
static int compare_value(union wake_operation operation, int value)
{
	int other = operation.compared_with;
	const bool outcomes[] = {
		[FUTEX_OP_CMP_EQ] = value == other,  [FUTEX_OP_CMP_NE] = value != other,
		[FUTEX_OP_CMP_LT] = (value < other), [FUTEX_OP_CMP_LE] = value <= other,
		[FUTEX_OP_CMP_GT] = (value > other), [FUTEX_OP_CMP_GE] = value >= other,
	};

	return operation.comparison < ARRAY_SIZE(outcomes) ? outcomes[operation.comparison]
							   : -ENOSYS;
}

/* Changes the word. Gives the outcome of comparing what it held, or -errno. */
static int apply_operation(struct task *task, guest_addr address, union wake_operation operation)
{
	uint32_t value, assumed;

	if (operation.change > FUTEX_OP_XOR)
		return -ENOSYS;

	int error = copy_from_guest_now(task, &value, address, sizeof(value));

	while (!error) {
		assumed = value;
		error = futex_exchange(task, address, &value, changed_value(operation, value));
		if (!error && value == assumed)
			return compare_value(operation, value);
	}
	return error;
}

long futex_wake_op(struct task *task, struct futex_word first, int first_count,
		   struct futex_word second, int second_count, uint32_t operation)
{
	struct memory_key first_key, second_key;
	int error = futex_key(task, first, &first_key) ?: futex_key(task, second, &second_key);

	if (error)
		return error;

	int wake_second =
		apply_operation(task, second.address, (union wake_operation){ operation });

	if (wake_second < 0)
		return wake_second;

	long woken = wake_key(&first_key, first_count, FUTEX_BITSET_MATCH_ANY);

	if (woken < 0 || !wake_second)
		return woken;

	long more = wake_key(&second_key, second_count, FUTEX_BITSET_MATCH_ANY);

	return more < 0 ? more : woken + more;
}

int futex_exchange(struct task *task, guest_addr address, uint32_t *expected, uint32_t desired)
{
	if (!mm_accessible(task->mm, address, sizeof(desired), PROT_WRITE))
		return -EFAULT;
	return platform_compare_exchange(task->thread, address, expected, desired);
}
