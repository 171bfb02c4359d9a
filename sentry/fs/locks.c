/*
 * An inode has two sets of locks that never meet: records (POSIX and OFD) and flock(). Both are
 * lists of byte ranges, a flock() being a range over the whole file.
 *
 * A lock that no guest opposes is then tried on the host. The host cannot say when a lock comes
 * free without a call that no signal would end, so a guest that waits for a host process asks
 * again at growing intervals.
 */
#include "sentry/fs/locks.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/lock_mirror.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define LOCKS_MAX (1UL << 20)
#define DEADLOCK_CHAIN_MAX 10
#define HOST_RETRY_FIRST NS_PER_MS
#define HOST_RETRY_LONGEST (50 * NS_PER_MS)
#define PID_OF_OPEN_FILE (-1)

struct lock {
	struct lock_range range;
	const void *owner;
	pid_t pid;
	struct list link;
};

struct lock_set {
	struct list locks; /* by start */
	struct lock_mirror mirror;
	struct waitq released;
};

/* Lasts while it has a lock or a user. A lock's owner keeps the inode open. */
struct inode_locks {
	struct inode *inode;
	unsigned users;
	struct lock_set records, flocks;
	struct list link;
};

/* A POSIX request that is waiting. */
struct blocked {
	const struct lock_set *set;
	const struct lock *request;
	struct list link;
};

static DEFINE_LIST(locked_inodes);
static DEFINE_LIST(all_blocked);
static size_t lock_count;

static void set_init(struct lock_set *set, bool whole_file)
{
	list_init(&set->locks);
	waitq_init(&set->released);
	set->mirror.whole_file = whole_file;
}

/* NULL without memory. */
static struct inode_locks *locks_get(struct inode *inode)
{
	struct inode_locks *locks = inode->locks;

	if (!locks) {
		locks = inode->locks = new_object(struct inode_locks);
		if (!locks)
			return NULL;
		locks->inode = inode;
		set_init(&locks->records, false);
		set_init(&locks->flocks, true);
		list_append(&locked_inodes, &locks->link);
	}
	locks->users++;
	return locks;
}

static void locks_put(struct inode_locks *locks)
{
	if (--locks->users > 0 || !list_empty(&locks->records.locks) ||
	    !list_empty(&locks->flocks.locks))
		return;
	host_fd_put(locks->records.mirror.fd);
	host_fd_put(locks->flocks.mirror.fd);
	list_remove(&locks->link);
	locks->inode->locks = NULL;
	free(locks);
}

DEFINE_CLEANUP(struct inode_locks, locks_put)
#define scoped_locks scoped(locks_put)

static bool overlaps(const struct lock_range *a, const struct lock_range *b)
{
	return a->start <= b->end && b->start <= a->end;
}

static bool touches(const struct lock_range *a, const struct lock_range *b)
{
	return a->start - 1 <= b->end && b->start - 1 <= a->end;
}

static const struct lock *find_conflict(const struct lock_set *set, const struct lock *request)
{
	list_for_each(struct lock, lock, &set->locks, link) {
		if (lock->owner != request->owner && overlaps(&lock->range, &request->range) &&
		    (lock->range.type == F_WRLCK || request->range.type == F_WRLCK))
			return lock;
	}
	return NULL;
}

static void insert(struct lock_set *set, struct lock *lock)
{
	struct list *before = set->locks.prev;

	while (before != &set->locks &&
	       container_of(before, struct lock, link)->range.start > lock->range.start)
		before = before->prev;
	list_add(before, &lock->link);
	lock_count++;
}

static struct lock *extract(struct lock *lock)
{
	list_remove(&lock->link);
	lock_count--;
	return lock;
}

/* Unlocks on the host those parts of `range` that no guest holds any more. */
static void release_on_host(const struct lock_set *set, struct lock_range range)
{
	if (!set->mirror.fd)
		return;
	range.type = F_UNLCK;
	list_for_each(struct lock, lock, &set->locks, link) {
		if (!overlaps(&lock->range, &range))
			continue;
		if (lock->range.start > range.start)
			lock_mirror_set(
				&set->mirror,
				(struct lock_range){ range.start, lock->range.start - 1, F_UNLCK });
		if (lock->range.end >= range.end)
			return;
		range.start = lock->range.end + 1;
	}
	lock_mirror_set(&set->mirror, range);
}

/* Takes the request's range out of its owner's locks, of which at most one reaches past it. */
static void carve(struct lock_set *set, const struct lock *request, struct lock **spare)
{
	const struct lock_range *hole = &request->range;
	struct lock *tail = NULL;

	list_for_each_safe(struct lock, lock, &set->locks, link) {
		if (lock->owner != request->owner || !overlaps(&lock->range, hole))
			continue;
		if (lock->range.end > hole->end) {
			tail = take(*spare);
			ensure(tail);
			*tail = *lock;
			tail->range.start = hole->end + 1;
		}
		if (lock->range.start < hole->start)
			lock->range.end = hole->start - 1;
		else
			free(extract(lock));
	}
	if (tail)
		insert(set, tail);
}

static void insert_merged(struct lock_set *set, struct lock *added)
{
	list_for_each_safe(struct lock, lock, &set->locks, link) {
		if (lock->owner != added->owner || lock->range.type != added->range.type ||
		    !touches(&lock->range, &added->range))
			continue;
		added->range.start = min(added->range.start, lock->range.start);
		added->range.end = max(added->range.end, lock->range.end);
		free(extract(lock));
	}
	insert(set, added);
}

static bool splits_a_lock(const struct lock_set *set, const struct lock *request)
{
	list_for_each(struct lock, lock, &set->locks, link) {
		if (lock->owner == request->owner && lock->range.start < request->range.start &&
		    lock->range.end > request->range.end)
			return true;
	}
	return false;
}

/* Carries out a request that no guest opposes. -EAGAIN means that a host process does. */
static int apply(struct lock_set *set, const struct lock *request)
{
	bool unlocking = request->range.type == F_UNLCK;
	scoped_free struct lock *added = new_object(struct lock);
	scoped_free struct lock *spare = new_object(struct lock);

	if (!added || !spare ||
	    (lock_count >= LOCKS_MAX && (!unlocking || splits_a_lock(set, request))))
		return -ENOLCK;
	if (!unlocking && lock_mirror_set(&set->mirror, request->range) < 0)
		return -EAGAIN;

	carve(set, request, &spare);
	if (unlocking) {
		release_on_host(set, request->range);
	} else {
		*added = *request;
		insert_merged(set, take(added));
	}
	waitq_wake(&set->released);
	return 0;
}

static void drop_from_set(struct lock_set *set, const void *owner)
{
	bool dropped = false;

	list_for_each_safe(struct lock, lock, &set->locks, link) {
		if (lock->owner == owner) {
			free(extract(lock));
			dropped = true;
		}
	}
	if (dropped) {
		release_on_host(set, (struct lock_range){ 0, FILE_SIZE_MAX });
		waitq_wake(&set->released);
	}
}

void locks_drop_owner(struct inode *inode, const void *owner)
{
	scoped_locks struct inode_locks *locks = inode->locks ? locks_get(inode) : NULL;

	if (locks) {
		drop_from_set(&locks->records, owner);
		drop_from_set(&locks->flocks, owner);
	}
}

static bool mirror_serves(const struct lock_mirror *mirror, bool writable)
{
	return mirror->fd && (mirror->writable || !writable);
}

/* May block. Only a writable descriptor takes write locks: the read locks move to it. */
static void prepare_mirror(struct task *task, struct file *file, struct lock_set *set)
{
	const struct inode_ops *ops = file->inode->ops;
	bool writable = file->writable && !set->mirror.whole_file;
	struct lock_mirror old;
	struct host_fd *fd;

	if (!ops->lock_descriptor || mirror_serves(&set->mirror, writable))
		return;
	fd = ops->lock_descriptor(task, file, writable);
	if (is_err_or_null(fd))
		return;
	if (mirror_serves(&set->mirror, writable)) {
		host_fd_put(fd);
		return;
	}

	old = set->mirror;
	set->mirror.fd = fd;
	set->mirror.writable = writable;
	list_for_each(struct lock, lock, &set->locks, link)
		lock_mirror_set(&set->mirror, lock->range);
	if (old.fd != fd)
		lock_mirror_set(&old, (struct lock_range){ 0, FILE_SIZE_MAX, F_UNLCK });
	host_fd_put(old.fd);
}

static const struct lock *awaited_by(const void *owner)
{
	list_for_each(struct blocked, blocked, &all_blocked, link) {
		if (blocked->request->owner == owner)
			return find_conflict(blocked->set, blocked->request);
	}
	return NULL;
}

static bool would_deadlock(const struct lock *request, const struct lock *obstacle)
{
	for (int i = 0; obstacle && i <= DEADLOCK_CHAIN_MAX; i++) {
		if (obstacle->owner == request->owner)
			return true;
		obstacle = awaited_by(obstacle->owner);
	}
	return false;
}

static int wait_for_guest(struct task *task, struct lock_set *set, const struct lock *request,
			  const struct lock *obstacle)
{
	struct blocked blocked = { set, request, LIST_EMPTY_INIT(blocked.link) };
	int error;

	if (request->owner == task->files) {
		if (would_deadlock(request, obstacle))
			return -EDEADLK;
		list_append(&all_blocked, &blocked.link);
	}
	error = waitq_wait(task, &set->released, NO_DEADLINE);
	list_remove(&blocked.link);
	return error;
}

static int acquire(struct task *task, struct file *file, struct lock_set *set,
		   const struct lock *request, bool wait)
{
	nanoseconds pause = HOST_RETRY_FIRST;

	if (request->range.type == F_UNLCK)
		return apply(set, request);
	prepare_mirror(task, file, set);
	for (;;) {
		const struct lock *obstacle = find_conflict(set, request);
		int error = obstacle ? -EAGAIN : apply(set, request);

		if (error != -EAGAIN || !wait)
			return error;
		if (obstacle) {
			error = wait_for_guest(task, set, request, obstacle);
		} else {
			error = task_sleep(task, deadline_after(pause));
			pause = min(2 * pause, HOST_RETRY_LONGEST);
		}
		if (error && error != -ETIMEDOUT)
			return error;
	}
}

static bool holds(const struct lock_set *set, const struct lock *request)
{
	list_for_each(struct lock, lock, &set->locks, link) {
		if (lock->owner == request->owner)
			return lock->range.type == request->range.type;
	}
	return false;
}

int locks_flock(struct task *task, struct file *file, int operation)
{
	scoped_locks struct inode_locks *locks = locks_get(file->inode);
	struct lock request = {
		.range = { 0, FILE_SIZE_MAX, operation & LOCK_SH ? F_RDLCK : F_WRLCK },
		.owner = file,
		.pid = task->process->pid,
	};

	if (!locks)
		return -ENOLCK;
	if (!(operation & LOCK_UN) && holds(&locks->flocks, &request))
		return 0;
	/* As on Linux, a change of kind gives up the old lock even if the new one is refused. */
	drop_from_set(&locks->flocks, file);
	if (operation & LOCK_UN)
		return 0;
	return acquire(task, file, &locks->flocks, &request, !(operation & LOCK_NB));
}

static off_t origin_of(struct task *task, struct file *file, short whence)
{
	switch (whence) {
	case SEEK_SET:
		return 0;
	case SEEK_CUR:
		return file->position;
	case SEEK_END:
		return vfs_refresh(task, &file->path) ?: file->inode->attr.size;
	default:
		return -EINVAL;
	}
}

static int parse_range(struct task *task, struct file *file, const struct flock *request,
		       struct lock_range *range)
{
	off_t start = origin_of(task, file, request->l_whence);

	if (start < 0)
		return start;
	if (add_overflows(start, request->l_start, &start))
		return -EOVERFLOW;
	if (start < 0)
		return -EINVAL;

	*range = (struct lock_range){ start, FILE_SIZE_MAX, request->l_type };
	if (request->l_len > 0 && add_overflows(start, request->l_len - 1, &range->end))
		return -EOVERFLOW;
	if (request->l_len < 0) {
		range->start += request->l_len;
		range->end = start - 1;
	}
	if (range->type != F_RDLCK && range->type != F_WRLCK && range->type != F_UNLCK)
		return -EINVAL;
	return range->start < 0 ? -EINVAL : 0;
}

static const struct lock *find_own(const struct lock_set *set, const struct lock *request)
{
	list_for_each(struct lock, lock, &set->locks, link) {
		if (lock->owner == request->owner && overlaps(&lock->range, &request->range))
			return lock;
	}
	return NULL;
}

/* A question about F_UNLCK, which only an OFD owner may ask, is about its own locks. */
static void test(struct task *task, struct file *file, struct lock_set *set,
		 const struct lock *request, struct flock *answer)
{
	bool own = request->range.type == F_UNLCK;
	struct lock_range range = request->range;
	const struct lock *found;

	prepare_mirror(task, file, set);
	found = own ? find_own(set, request) : find_conflict(set, request);
	if (found) {
		*answer = lock_range_to_flock(found->range);
		answer->l_pid = found->pid;
	} else if (!own && lock_mirror_find_conflict(&set->mirror, &range)) {
		*answer = lock_range_to_flock(range);
	} else {
		answer->l_type = F_UNLCK;
	}
}

int locks_fcntl(struct task *task, struct file *file, int fd, int command, struct flock *request)
{
	bool posix = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
	scoped_locks struct inode_locks *locks = locks_get(file->inode);
	struct lock lock = {
		.owner = posix ? (void *)task->files : (void *)file,
		.pid = posix ? task->process->pid : PID_OF_OPEN_FILE,
	};
	int error;

	if (!locks)
		return -ENOLCK;
	if (command == F_GETLK && request->l_type == F_UNLCK)
		return -EINVAL;
	error = parse_range(task, file, request, &lock.range);
	if (error)
		return error;
	if (!posix && request->l_pid != 0)
		return -EINVAL;
	if (command == F_GETLK || command == F_OFD_GETLK) {
		test(task, file, &locks->records, &lock, request);
		return 0;
	}

	if ((lock.range.type == F_RDLCK && !file->readable) ||
	    (lock.range.type == F_WRLCK && !file->writable))
		return -EBADF;
	error = acquire(task, file, &locks->records, &lock,
			command == F_SETLKW || command == F_OFD_SETLKW);
	/* Another thread closed the descriptor meanwhile, and nothing would ever release this. */
	if (!error && posix && fd_peek(task->files, fd) != file) {
		drop_from_set(&locks->records, lock.owner);
		return -EBADF;
	}
	return error;
}

static void show_set(struct text *text, const struct inode *inode, const struct lock_set *set,
		     size_t *number)
{
	list_for_each(struct lock, lock, &set->locks, link) {
		const char *kind = lock->pid == PID_OF_OPEN_FILE ? "OFDLCK" : "POSIX ";

		text_printf(text, "%zu: %s ADVISORY  %s %d %02x:%02x:%" PRIu64 " %ld ", ++*number,
			    set->mirror.whole_file ? "FLOCK " : kind,
			    lock->range.type == F_WRLCK ? "WRITE" : "READ", lock->pid,
			    major(inode->attr.device), minor(inode->attr.device),
			    inode->attr.number, lock->range.start);
		if (lock->range.end == FILE_SIZE_MAX)
			text_printf(text, "EOF\n");
		else
			text_printf(text, "%ld\n", lock->range.end);
	}
}

void locks_show(struct text *text)
{
	size_t number = 0;

	list_for_each(struct inode_locks, locks, &locked_inodes, link) {
		show_set(text, locks->inode, &locks->records, &number);
		show_set(text, locks->inode, &locks->flocks, &number);
	}
}
