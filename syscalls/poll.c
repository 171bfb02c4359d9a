/* poll() and select(). */
#include "sentry/fs/poll/poll.h"

#include <sys/personality.h>

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/signal/signal.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

#define US_PER_SECOND (NS_PER_SECOND / NS_PER_US)
#define WORD_BITS 64

/* A timeout in the guest's memory, where the time left is written back. */
struct timeout {
	guest_addr address;
	bool is_timeval;
	nanoseconds deadline; /* 0 for a call that is not to wait */
};

static int timeout_load(struct task *task, struct timeout *timeout)
{
	struct timespec time;

	timeout->deadline = NO_DEADLINE;
	if (!timeout->address)
		return 0;
	if (get_guest(task, &time, timeout->address))
		return -EFAULT;
	if (timeout->is_timeval) {
		time.tv_sec += time.tv_nsec / US_PER_SECOND;
		time.tv_nsec = time.tv_nsec % US_PER_SECOND * NS_PER_US;
	}
	if (!timespec_is_valid(time))
		return -EINVAL;
	timeout->deadline =
		time.tv_sec || time.tv_nsec ? deadline_after(ns_from_timespec(time)) : 0;
	return 0;
}

/* A restart reads the timeout again, so there can be none if the time left was not stored. */
static long timeout_finish(struct task *task, const struct timeout *timeout, long result)
{
	signal_return_mask(task, result == -ERESTARTNOHAND);
	if (!timeout->address || !timeout->deadline)
		return result;

	struct timespec left = ns_to_timespec(time_left(timeout->deadline));

	if (timeout->is_timeval)
		left.tv_nsec /= NS_PER_US;
	if (!(task->personality & STICKY_TIMEOUTS) && !put_guest(task, timeout->address, &left))
		return result;
	return result == -ERESTARTNOHAND ? -EINTR : result;
}

static long poll_guest_array(struct task *task, guest_addr array, unsigned count,
			     nanoseconds deadline)
{
	if (count > task_rlimit(task, RLIMIT_NOFILE))
		return -EINVAL;
	if (!count)
		return poll_await(task, NULL, 0, deadline);

	scoped_free struct pollfd *fds = new_array(struct pollfd, count);
	scoped_free struct poll_entry *entries = new_array(struct poll_entry, count);

	if (!fds || !entries)
		return -ENOMEM;
	if (copy_from_guest(task, fds, array, count * sizeof(*fds)))
		return -EFAULT;
	for (unsigned index = 0; index < count; index++) {
		entries[index].fd = fds[index].fd;
		entries[index].wanted = (uint16_t)fds[index].events | POLLERR | POLLHUP;
	}

	int result = poll_await(task, entries, count, deadline);

	for (unsigned index = 0; index < count; index++)
		fds[index].revents = entries[index].ready;
	return copy_to_guest(task, array, fds, count * sizeof(*fds)) ?: result;
}

static long poll_resume(struct task *task)
{
	const struct restart_block *call = &task->restart;
	long result =
		poll_guest_array(task, call->arguments[0], call->arguments[1], call->deadline);

	return result == -ERESTARTNOHAND ? -ERESTART_RESTARTBLOCK : result;
}

static long sys_poll(struct task *task, guest_addr array, unsigned count, int milliseconds)
{
	nanoseconds deadline = deadline_from_milliseconds(milliseconds);
	long result = poll_guest_array(task, array, count, deadline);

	if (result != -ERESTARTNOHAND)
		return result;
	task->restart = (struct restart_block){ poll_resume, deadline, { array, count } };
	return -ERESTART_RESTARTBLOCK;
}
SYSCALL(poll, PTR, UINT, INT);

static long sys_ppoll(struct task *task, guest_addr array, unsigned count, guest_addr time,
		      guest_addr mask, size_t mask_size)
{
	struct timeout timeout = { .address = time };
	int error = timeout_load(task, &timeout) ?: signal_borrow_mask(task, mask, mask_size);

	if (error)
		return error;
	return timeout_finish(task, &timeout,
			      poll_guest_array(task, array, count, timeout.deadline));
}
SYSCALL(ppoll, PTR, UINT, PTR, PTR, SIZE);

enum {
	SELECT_READ,
	SELECT_WRITE,
	SELECT_EXCEPT,
	SELECT_SETS
};

static const unsigned select_events[SELECT_SETS] = {
	[SELECT_READ] = POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR,
	[SELECT_WRITE] = POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR,
	[SELECT_EXCEPT] = POLLPRI,
};

/* The three sets of one select(), each `words` long, one after another. */
struct selection {
	int limit;
	size_t words;
	uint64_t *bits;
};

static uint64_t *selection_word(const struct selection *selection, int set, int fd)
{
	return &selection->bits[set * selection->words + fd / WORD_BITS];
}

static bool selection_has(const struct selection *selection, int set, int fd)
{
	return *selection_word(selection, set, fd) & BIT(fd % WORD_BITS);
}

/* The lowest descriptor in any set that is `fd` or more, or else the limit or more. */
static int selection_next(const struct selection *selection, int fd)
{
	for (; fd < selection->limit; fd = align_up(fd + 1, WORD_BITS)) {
		uint64_t any = 0;

		for (int set = 0; set < SELECT_SETS; set++)
			any |= *selection_word(selection, set, fd) >> (fd % WORD_BITS);
		if (any)
			return fd + __builtin_ctzl(any);
	}
	return fd;
}

#define for_each_selected(fd, selection)                                     \
	for (int fd = selection_next(selection, 0); fd < (selection)->limit; \
	     fd = selection_next(selection, fd + 1))

/* Leaves in each set only the entries that are ready for it. Returns how many bits remain. */
static int selection_narrow(struct selection *selection, const struct poll_entry *entries,
			    size_t count)
{
	int ready = 0;

	for (const struct poll_entry *entry = entries; entry < entries + count; entry++) {
		for (int set = 0; set < SELECT_SETS; set++) {
			if (!(entry->ready & (select_events[set] | POLLNVAL)))
				*selection_word(selection, set, entry->fd) &=
					~BIT(entry->fd % WORD_BITS);
			ready += selection_has(selection, set, entry->fd);
		}
	}
	for (int set = 0; set < SELECT_SETS && selection->limit % WORD_BITS; set++)
		*selection_word(selection, set, selection->limit) &=
			BIT(selection->limit % WORD_BITS) - 1;
	return ready;
}

static long selection_await(struct task *task, struct selection *selection, nanoseconds deadline)
{
	size_t count = 0;

	for_each_selected(fd, selection) {
		if (!fd_peek(task->files, fd))
			return -EBADF;
		count++;
	}

	scoped_free struct poll_entry *entries = new_array(struct poll_entry, count + 1);
	struct poll_entry *entry = entries;

	if (!entries)
		return -ENOMEM;
	for_each_selected(fd, selection) {
		for (int set = 0; set < SELECT_SETS; set++)
			entry->wanted |= selection_has(selection, set, fd) ? select_events[set] : 0;
		entry++->fd = fd;
	}

	int result = poll_await(task, entries, count, deadline);

	return result < 0 ? result : selection_narrow(selection, entries, count);
}

static long select_guest_sets(struct task *task, int limit, const guest_addr sets[SELECT_SETS],
			      nanoseconds deadline)
{
	if (limit < 0)
		return -EINVAL;
	/* Programs pass limits far past the end of their sets; Linux stops at the table's size. */
	limit = min_t(size_t, limit, align_up(max(task->files->capacity, 1U), WORD_BITS));

	size_t words = align_up(limit, WORD_BITS) / WORD_BITS, size = words * sizeof(uint64_t);
	scoped_free uint64_t *bits = new_array(uint64_t, SELECT_SETS * words + 1);
	struct selection selection = { limit, words, bits };

	if (!bits)
		return -ENOMEM;
	for (int set = 0; set < SELECT_SETS; set++)
		if (sets[set] && size && copy_from_guest(task, bits + set * words, sets[set], size))
			return -EFAULT;

	long result = selection_await(task, &selection, deadline);

	for (int set = 0; set < SELECT_SETS && result >= 0; set++)
		if (sets[set] && size && copy_to_guest(task, sets[set], bits + set * words, size))
			return -EFAULT;
	return result;
}

static long sys_select(struct task *task, int limit, guest_addr read, guest_addr write,
		       guest_addr except, guest_addr time)
{
	const guest_addr sets[] = { read, write, except };
	struct timeout timeout = { .address = time, .is_timeval = true };

	return timeout_load(task, &timeout)
		       ?: timeout_finish(task, &timeout,
					 select_guest_sets(task, limit, sets, timeout.deadline));
}
SYSCALL(select, INT, PTR, PTR, PTR, PTR);

static long sys_pselect6(struct task *task, int limit, guest_addr read, guest_addr write,
			 guest_addr except, guest_addr time, guest_addr mask_range)
{
	const guest_addr sets[] = { read, write, except };
	struct timeout timeout = { .address = time };
	struct guest_range mask = { 0 };

	if (mask_range && get_guest(task, &mask, mask_range))
		return -EFAULT;

	int error =
		timeout_load(task, &timeout) ?: signal_borrow_mask(task, mask.start, mask.length);

	if (error)
		return error;
	return timeout_finish(task, &timeout,
			      select_guest_sets(task, limit, sets, timeout.deadline));
}
SYSCALL(pselect6, INT, PTR, PTR, PTR, PTR, PTR);
