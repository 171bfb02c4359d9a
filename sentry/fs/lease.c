#include "sentry/fs/lease.h"

#include <signal.h>

#include "base/alloc.h"
#include "sentry/fs/owner.h"
#include "sentry/task/task.h"

struct lease {
	struct file *file;
	int fd;
	int type;
	int due_type; /* what it must become by `deadline`; `type` if it is not being broken */
	nanoseconds deadline;
	struct list link;
};

/* Leases are rare enough to share one queue. */
static struct waitq lease_changed = WAITQ_INIT(lease_changed);

static struct lease *lease_of(const struct file *file)
{
	list_for_each(struct lease, lease, &file->inode->leases, link) {
		if (lease->file == file)
			return lease;
	}
	return NULL;
}

static void change(struct lease *lease, int type)
{
	if (lease->due_type == lease->type)
		lease->due_type = type;
	lease->type = type;
	if (type == F_UNLCK) {
		list_remove(&lease->link);
		free(lease);
	}
	waitq_wake(&lease_changed);
}

void lease_drop(struct file *file)
{
	struct lease *lease = lease_of(file);

	if (lease)
		change(lease, F_UNLCK);
}

int lease_get(const struct file *file)
{
	struct lease *lease = lease_of(file);

	return lease ? lease->due_type : F_UNLCK;
}

static bool is_contested(const struct file *file, int type)
{
	const struct inode *inode = file->inode;

	list_for_each(struct lease, lease, &inode->leases, link) {
		if (lease->file != file && (type == F_WRLCK || lease->due_type == F_UNLCK))
			return true;
	}
	if (type == F_RDLCK)
		return inode->writers > 0;
	return max(inode->writers, 0L) + inode->readers > file->counted;
}

int lease_set(struct task *task, struct file *file, int fd, int type)
{
	struct lease *lease = lease_of(file);

	if (type != F_RDLCK && type != F_WRLCK && type != F_UNLCK)
		return -EINVAL;
	if (task->cred->fsuid != file->inode->attr.uid && !task_capable(task, CAP_LEASE))
		return -EACCES;
	if (!inode_is_regular(file->inode))
		return -EINVAL;
	if (type == F_UNLCK ? !lease : is_contested(file, type))
		return -EAGAIN;
	if (lease) {
		change(lease, type);
		return 0;
	}

	lease = file_owner_claim(task, file) == 0 ? new_object(struct lease) : NULL;
	if (!lease)
		return -ENOMEM;
	*lease = (struct lease){ .file = file, .fd = fd, .type = type, .due_type = type };
	list_append(&file->inode->leases, &lease->link);
	return 0;
}

/* Tells the holders who are in the way. Returns the first of their deadlines, if any are left. */
static nanoseconds demand(struct inode *inode, int wanted)
{
	nanoseconds first = NO_DEADLINE;

	list_for_each_safe(struct lease, lease, &inode->leases, link) {
		if (lease->type == wanted)
			continue;
		if (lease->due_type != wanted && lease->due_type != F_UNLCK) {
			lease->due_type = wanted;
			lease->deadline = deadline_after(LEASE_BREAK_SECONDS * NS_PER_SECOND);
			file_owner_signal(lease->file, lease->fd, POLL_MSG);
		}
		if (lease->deadline <= clock_now())
			change(lease, lease->due_type);
		else
			first = min(first, lease->deadline);
	}
	return first;
}

int lease_break(struct task *task, struct inode *inode, bool writing, bool nonblock)
{
	for (;;) {
		nanoseconds deadline = demand(inode, writing ? F_UNLCK : F_RDLCK);

		if (deadline == NO_DEADLINE)
			return 0;
		if (nonblock)
			return -EWOULDBLOCK;
		if (waitq_wait(task, &lease_changed, deadline) == -ERESTARTSYS)
			return -ERESTARTSYS;
	}
}
