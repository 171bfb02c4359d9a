#include "sentry/fs/owner.h"

#include <signal.h>

#include "base/alloc.h"
#include "sentry/fs/notify.h"
#include "sentry/net/socket.h"
#include "sentry/signal/signal.h"

struct file_owner {
	struct file *file;
	struct f_owner_ex who;	     /* a pid of 0 is nobody */
	nanoseconds named_at;	     /* on the clock of task->start_time */
	struct process_group *group; /* a reference, which keeps its id from reuse; or NULL */
	uid_t uid, euid;	     /* of whoever named the owner */
	int signo;		     /* 0 for a plain SIGIO */
	int async_fd;
	struct waiter waiter; /* on the file's queue while O_ASYNC is set */
};

static void owner_woken(struct waiter *waiter, unsigned events)
{
	struct file_owner *owner = container_of(waiter, struct file_owner, waiter);
	struct file *file = owner->file;

	events &= file_poll(file);
	if (file->readable && (events & (POLLIN | POLLHUP)))
		file_owner_signal(file, owner->async_fd, POLL_IN);
	else if (file->writable && (events & (POLLOUT | POLLERR)))
		file_owner_signal(file, owner->async_fd, POLL_OUT);
}

/* NULL without memory. */
static struct file_owner *owner_of(struct file *file)
{
	struct file_owner *owner = file->owner;

	if (owner)
		return owner;
	owner = file->owner = new_object(struct file_owner);
	if (owner) {
		owner->file = file;
		owner->waiter = (struct waiter){ .events = WAIT_ANY_EVENT, .wake = owner_woken };
		list_init(&owner->waiter.link);
		socket_gains_owner(file);
	}
	return owner;
}

void file_owner_release(struct file *file)
{
	if (!file->owner)
		return;
	waiter_remove(&file->owner->waiter);
	process_group_put(file->owner->group);
	free(take(file->owner));
}

/* NULL if the number has since gone to a younger task. */
static struct task *named_task(const struct file_owner *owner)
{
	struct task *task = task_find(owner->who.pid);

	return task && task->start_time <= owner->named_at ? task : NULL;
}

/* A process may be named as a group before it founds one. */
static void hold_group(struct file_owner *owner)
{
	struct process_group *group = process_group_find(owner->who.pid);

	if (group && owner->who.type == F_OWNER_PGRP)
		owner->group = process_group_get(group);
}

static bool exists(struct file_owner *owner)
{
	if (!owner->who.pid)
		return false;
	if (owner->who.type != F_OWNER_PGRP)
		return named_task(owner) &&
		       (owner->who.type == F_OWNER_TID || process_find(owner->who.pid));
	if (!owner->group && named_task(owner))
		hold_group(owner);
	return owner->group && !list_empty(&owner->group->members);
}

int file_owner_set(struct task *task, struct file *file, struct f_owner_ex who)
{
	struct file_owner *owner;

	if (who.type != F_OWNER_TID && who.type != F_OWNER_PID && who.type != F_OWNER_PGRP)
		return -EINVAL;
	if (who.pid && !task_find(who.pid) && !process_group_find(who.pid))
		return -ESRCH;
	owner = owner_of(file);
	if (!owner)
		return -ENOMEM;
	process_group_put(take(owner->group));
	owner->who = who;
	owner->named_at = clock_read(CLOCK_BOOTTIME);
	hold_group(owner);
	owner->uid = task->cred->uid;
	owner->euid = task->cred->euid;
	return 0;
}

struct f_owner_ex file_owner_get(const struct file *file)
{
	struct f_owner_ex who = file->owner ? file->owner->who : (struct f_owner_ex){ 0 };

	if (who.pid && !exists(file->owner))
		who.pid = 0;
	return who;
}

int file_owner_set_id(struct task *task, struct file *file, int id)
{
	if (id == INT_MIN)
		return -EINVAL;
	return file_owner_set(task, file,
			      (struct f_owner_ex){ id < 0 ? F_OWNER_PGRP : F_OWNER_PID, abs(id) });
}

int file_owner_get_id(const struct file *file)
{
	struct f_owner_ex who = file_owner_get(file);

	return who.type == F_OWNER_PGRP ? -who.pid : who.pid;
}

int file_owner_claim(struct task *task, struct file *file)
{
	if (file->owner && file->owner->who.pid)
		return 0;
	return file_owner_set_id(task, file, task->process->pid);
}

int file_owner_set_signal(struct file *file, int signo)
{
	if (signo && !signal_is_valid(signo))
		return -EINVAL;
	if (!owner_of(file))
		return -ENOMEM;
	file->owner->signo = signo;
	return 0;
}

int file_owner_get_signal(const struct file *file)
{
	return file->owner ? file->owner->signo : 0;
}

/* Linux's anonymous files have no SIGIO, inotify aside. For a signalfd it would feed on itself. */
static bool can_be_async(const struct file *file)
{
	return file->ops->poll_queue &&
	       (file->inode != inode_of_anonymous() || file_is_inotify(file));
}

int file_owner_set_async(struct file *file, int fd, bool enabled)
{
	struct file_owner *owner;

	if (!can_be_async(file) || enabled == !!(file->flags & O_ASYNC))
		return 0;
	owner = owner_of(file);
	if (!owner)
		return -ENOMEM;
	owner->async_fd = fd;
	waiter_remove(&owner->waiter);
	if (enabled)
		waitq_add(file->ops->poll_queue(file), &owner->waiter);
	file->flags ^= O_ASYNC;
	return 0;
}

static bool may_signal(const struct file_owner *owner, const struct cred *target)
{
	return owner->euid == ROOT_UID || owner->euid == target->suid ||
	       owner->euid == target->uid || owner->uid == target->suid ||
	       owner->uid == target->uid;
}

static int deliver(const struct file_owner *owner, struct task *target, const siginfo_t *info)
{
	if (owner->who.type == F_OWNER_TID)
		return signal_send_task(target, info);
	return signal_send_process(target->process, info);
}

static void send_to(const struct file_owner *owner, struct task *target, const siginfo_t *info)
{
	if (!target || !may_signal(owner, target->cred))
		return;
	/* A plain SIGIO tells the owner that its queue of real-time signals has overflowed. */
	if (deliver(owner, target, info) < 0)
		deliver(owner, target, &(siginfo_t){ .si_signo = SIGIO, .si_code = SI_KERNEL });
}

static void send_to_owner(struct file_owner *owner, const siginfo_t *info)
{
	if (!exists(owner))
		return;
	if (owner->who.type != F_OWNER_PGRP) {
		send_to(owner, named_task(owner), info);
		return;
	}
	for_each_member(process, owner->group)
		send_to(owner, process->leader, info);
}

static long band_of(int reason)
{
	switch (reason) {
	case POLL_OUT:
		return POLLOUT | POLLWRNORM | POLLWRBAND;
	case POLL_MSG:
		return POLLIN | POLLRDNORM | POLLMSG;
	default:
		return POLLIN | POLLRDNORM;
	}
}

void file_owner_signal(struct file *file, int fd, int reason)
{
	siginfo_t info = { .si_signo = SIGIO, .si_code = SI_KERNEL };

	if (!file->owner)
		return;
	if (file->owner->signo) {
		info.si_signo = file->owner->signo;
		info.si_code = reason;
		info.si_band = band_of(reason);
		info.si_fd = fd;
	}
	send_to_owner(file->owner, &info);
}

void file_owner_signal_urgent(struct file *file)
{
	if (file->owner)
		send_to_owner(file->owner,
			      &(siginfo_t){ .si_signo = SIGURG, .si_code = SI_KERNEL });
}
