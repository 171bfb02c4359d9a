/* Futexes, between threads and between processes. */
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/guest/signals.h"

#define ROUNDS 500
#define WORKERS 4

static long futex(uint32_t *word, int operation, int value, long second_count, uint32_t *second,
		  int third)
{
	return syscall(SYS_futex, word, operation, value, second_count, second, third);
}

static void *shared_page(void)
{
	return OK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

/* Gives a process that is asleep on the word, which holds 0, and exits once woken. */
static pid_t start_waiter(uint32_t *word, int bits)
{
	pid_t child = SPAWN(OK(futex(word, FUTEX_WAIT_BITSET, 0, 0, NULL, bits)));

	await_sleep(child);
	return child;
}

TEST(futex_wait_checks_its_arguments_and_times_out)
{
	struct timespec brief = { 0, 1000000 };
	uint32_t word = 1;

	CHECK_ERRNO(futex(&word, FUTEX_WAIT_PRIVATE, 0, 0, NULL, 0), EAGAIN);
	CHECK_ERRNO(futex(&word, FUTEX_WAIT_PRIVATE, 1, (long)&brief, NULL, 0), ETIMEDOUT);
	CHECK_ERRNO(futex((uint32_t *)1, FUTEX_WAKE, 1, 0, NULL, 0), EINVAL);
	CHECK_ERRNO(futex(NULL, FUTEX_WAIT, 1, 0, NULL, 0), EFAULT);
	CHECK_ERRNO(futex(&word, FUTEX_WAIT_BITSET, 1, 0, NULL, 0), EINVAL);
	CHECK_ERRNO(futex(&word, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, 0, NULL, 0), ENOSYS);
}

TEST(futex_wake_goes_by_age_and_bits)
{
	uint32_t *word = shared_page();
	pid_t first = start_waiter(word, 1), second = start_waiter(word, 2),
	      third = start_waiter(word, 1);

	CHECK_EQ(futex(word, FUTEX_WAKE_PRIVATE, INT_MAX, 0, NULL, 0), 0);
	CHECK_EQ(futex(word, FUTEX_WAKE_BITSET, INT_MAX, 0, NULL, 2), 1);
	CHECK_EQ(reap(second), 0);
	CHECK_EQ(futex(word, FUTEX_WAKE, 0, 0, NULL, 0), 1);
	CHECK_EQ(reap(first), 0);
	CHECK_EQ(waitpid(third, NULL, WNOHANG), 0);
}

TEST(futex_is_the_same_through_two_mappings_of_a_file)
{
	int fd = create_file("word", "");

	OK(ftruncate(fd, sizeof(uint32_t)));

	uint32_t *one = OK(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0));
	uint32_t *other = OK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	pid_t child = start_waiter(one, 1);

	CHECK_EQ(futex(other, FUTEX_WAKE, 1, 0, NULL, 0), 1);
	CHECK_EQ(reap(child), 0);
	OK(ftruncate(fd, 0));
	CHECK_ERRNO(futex(other, FUTEX_WAKE, 1, 0, NULL, 0), EFAULT);
}

TEST(futex_requeue_wakes_some_and_moves_others)
{
	uint32_t *words = shared_page();

	for (int i = 0; i < 4; i++)
		start_waiter(words, 1);
	CHECK_ERRNO(futex(words, FUTEX_CMP_REQUEUE, 1, 2, words + 1, 5), EAGAIN);
	CHECK_EQ(futex(words, FUTEX_CMP_REQUEUE, 1, 2, words + 1, 0), 3);
	CHECK_EQ(futex(words + 1, FUTEX_WAKE, INT_MAX, 0, NULL, 0), 2);
	CHECK_EQ(futex(words, FUTEX_WAKE, INT_MAX, 0, NULL, 0), 1);
}

TEST(futex_wake_op_changes_the_word_and_compares_its_old_value)
{
	uint32_t *words = shared_page();

	start_waiter(words + 1, 1);
	CHECK_EQ(futex(words, FUTEX_WAKE_OP, 1, 1, words + 1,
		       FUTEX_OP(FUTEX_OP_ADD, -2, FUTEX_OP_CMP_NE, 0)),
		 0);
	CHECK_EQ(futex(words, FUTEX_WAKE_OP, 1, 1, words + 1,
		       FUTEX_OP((FUTEX_OP_XOR | FUTEX_OP_OPARG_SHIFT), 4, FUTEX_OP_CMP_LT, 0)),
		 1);
	CHECK_EQ((int)words[1], -2 ^ 16);
}

TEST(futex_waitv_says_which_word_was_woken)
{
	uint32_t *words = shared_page();
	struct futex_waitv waits[] = { { 0, (uintptr_t)words, FUTEX_32 },
				       { 0, (uintptr_t)(words + 1), FUTEX_32 } };
	pid_t child = SPAWN(CHECK_EQ(syscall(SYS_futex_waitv, waits, 2, 0, NULL, 0), 1));

	await_sleep(child);
	CHECK_EQ(futex(words + 1, FUTEX_WAKE, 1, 0, NULL, 0), 1);
	CHECK_EQ(reap(child), 0);
	waits[0].flags = 0;
	CHECK_ERRNO(syscall(SYS_futex_waitv, waits, 2, 0, NULL, 0), EINVAL);
}

static pthread_mutex_t *shared_mutex(int protocol)
{
	pthread_mutex_t *mutex = shared_page();
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	CHECK_EQ(pthread_mutex_init(mutex, &attributes), 0);
	return mutex;
}

static void kill_owner_under_a_waiter(int protocol)
{
	pthread_mutex_t *mutex = shared_mutex(protocol);
	pid_t owner = SPAWN(pthread_mutex_lock(mutex); pause());

	await_sleep(owner);

	pid_t waiter = SPAWN(CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD));

	await_sleep(waiter);
	OK(kill(owner, SIGKILL));
	CHECK_EQ(reap(waiter), 0);
}

TEST(robust_mutex_passes_on_when_its_owner_is_killed)
{
	kill_owner_under_a_waiter(PTHREAD_PRIO_NONE);
	kill_owner_under_a_waiter(PTHREAD_PRIO_INHERIT);
}

static volatile long total;

static void *add_under_lock(void *mutex)
{
	for (int i = 0; i < ROUNDS; i++) {
		CHECK_EQ(pthread_mutex_lock(mutex), 0);

		long before = total;

		sched_yield();
		total = before + 1;
		CHECK_EQ(pthread_mutex_unlock(mutex), 0);
	}
	return NULL;
}

TEST(contended_pi_mutex_excludes)
{
	pthread_mutex_t *mutex = shared_mutex(PTHREAD_PRIO_INHERIT);
	pthread_t threads[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, add_under_lock, mutex), 0);
	for (int i = 0; i < WORKERS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	CHECK_EQ(total, WORKERS * ROUNDS);
}

static void fail_to_take(uint32_t *lock)
{
	struct timespec past = { 1 };

	CHECK_ERRNO(futex(lock, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), EPERM);
	CHECK_ERRNO(futex(lock, FUTEX_TRYLOCK_PI, 0, 0, NULL, 0), EAGAIN);
	CHECK_ERRNO(futex(lock, FUTEX_LOCK_PI, 0, (long)&past, NULL, 0), ETIMEDOUT);
}

TEST(pi_futex_knows_its_owner_and_detects_deadlock)
{
	uint32_t *mine = shared_page(), *theirs = mine + 1;

	OK(futex(mine, FUTEX_LOCK_PI, 0, 0, NULL, 0));
	CHECK_EQ(*mine, gettid());
	CHECK_ERRNO(futex(mine, FUTEX_LOCK_PI, 0, 0, NULL, 0), EDEADLK);
	CHECK_EQ(reap(SPAWN(fail_to_take(mine))), 0);

	pid_t child = SPAWN(*theirs = gettid(); OK(futex(mine, FUTEX_LOCK_PI, 0, 0, NULL, 0)));

	await_sleep(child);
	CHECK_ERRNO(futex(theirs, FUTEX_LOCK_PI, 0, 0, NULL, 0), EDEADLK);
	OK(futex(mine, FUTEX_UNLOCK_PI, 0, 0, NULL, 0));
	CHECK_EQ(*mine & FUTEX_TID_MASK, child);
	CHECK_EQ(reap(child), 0);
	CHECK_ERRNO(futex(mine, FUTEX_LOCK_PI, 0, 0, NULL, 0), ESRCH);
}

TEST(requeued_pi_waiter_returns_holding_the_lock)
{
	uint32_t *condition = shared_page(), *lock = condition + 1;
	pid_t child = SPAWN(OK(futex(condition, FUTEX_WAIT_REQUEUE_PI, 0, 0, lock, 0));
			    CHECK_EQ(*lock & FUTEX_TID_MASK, gettid()));

	await_sleep(child);
	CHECK_ERRNO(futex(condition, FUTEX_WAKE, 1, 0, NULL, 0), EINVAL);
	CHECK_EQ(futex(condition, FUTEX_CMP_REQUEUE_PI, 1, 0, lock, 0), 1);
	CHECK_EQ(reap(child), 0);
}
