/* System V message queues. */
#include <limits.h>
#include <sys/msg.h>

#include "base/alloc.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/ipc/object.h"
#include "sentry/ipc/sysv.h"
#include "sentry/mm/usercopy.h"

#define QUEUES_DEFAULT 32000
#define MESSAGE_SIZE_DEFAULT 8192
#define QUEUE_SIZE_DEFAULT 16384

struct message {
	struct list link;
	size_t size;
	long type; /* with `bytes`, what the guest passes */
	char bytes[];
};

/* One msgrcv(). If it waits, a sender hands it the message, which nothing can then take away. */
struct receiver {
	struct list link;
	struct task *task;
	size_t size;
	long type;
	int flags;
	struct message *outcome; /* its own, or an error pointer; NULL while it waits */
};

struct message_queue {
	struct ipc_object object;
	struct list messages, receivers;
	size_t count, bytes, capacity;
	struct waitq writable;
	pid_t last_sender, last_receiver;
	time_t sent, received;
};

static long message_size_limit = MESSAGE_SIZE_DEFAULT, queue_size_limit = QUEUE_SIZE_DEFAULT;

static struct ipc_object *create_queue(struct task *task, size_t size, int flags)
{
	struct message_queue *queue = new_object(struct message_queue);

	if (!queue)
		return err_ptr(-ENOMEM);
	list_init(&queue->messages);
	list_init(&queue->receivers);
	waitq_init(&queue->writable);
	queue->capacity = queue_size_limit;
	return &queue->object;
}

static struct ipc_table queues = { .limit = QUEUES_DEFAULT, .create = create_queue };

long message_get(struct task *task, key_t key, int flags)
{
	return ipc_get(task, &queues, key, 0, flags);
}

/* Returns 0 if the queue is still there and the task may still use it. */
static int wait_for_room(struct task *task, struct message_queue *queue)
{
	scoped_ipc struct ipc_object *object = ipc_hold(&queue->object);
	int error = waitq_wait(task, &queue->writable, NO_DEADLINE);

	if (object->removed)
		return -EIDRM;
	if (error)
		return -ERESTARTNOHAND;
	return is_err(ipc_find(task, &queues, object->id, IPC_WRITE)) ? -EACCES : 0;
}

static bool accepts_type(const struct receiver *receiver, long type)
{
	if (receiver->type < 0)
		return -type >= receiver->type;
	return !receiver->type || (type == receiver->type) != !!(receiver->flags & MSG_EXCEPT);
}

static bool accepts_size(const struct receiver *receiver, size_t size)
{
	return size <= receiver->size || receiver->flags & MSG_NOERROR;
}

static void end_wait(struct receiver *receiver, struct message *outcome)
{
	receiver->outcome = outcome;
	list_remove(&receiver->link);
	task_wake(receiver->task);
}

static void note_receipt(struct message_queue *queue, const struct receiver *receiver)
{
	queue->last_receiver = receiver->task->process->pid;
	queue->received = ipc_now();
}

/* Takes over the message. */
static void post(struct message_queue *queue, struct message *message)
{
	list_for_each_safe(struct receiver, receiver, &queue->receivers, link) {
		if (!accepts_type(receiver, message->type))
			continue;
		if (accepts_size(receiver, message->size)) {
			note_receipt(queue, receiver);
			end_wait(receiver, message);
			return;
		}
		end_wait(receiver, err_ptr(-E2BIG));
	}
	list_append(&queue->messages, &message->link);
	queue->count++;
	queue->bytes += message->size;
}

long message_send(struct task *task, int id, guest_addr from, size_t size, int flags)
{
	long type;

	if (get_guest(task, &type, from))
		return -EFAULT;
	if (size > (size_t)message_size_limit || id < 0 || type < 1)
		return -EINVAL;

	scoped_free struct message *message = malloc(size_with(message, bytes, size));

	if (!message)
		return -ENOMEM;
	message->size = size;
	message->type = type;
	if (copy_from_guest(task, message->bytes, from + sizeof(type), size))
		return -EFAULT;

	struct message_queue *queue = ipc_find(task, &queues, id, IPC_WRITE);

	if (is_err(queue))
		return ptr_err(queue);
	while (queue->bytes + size > queue->capacity || queue->count >= queue->capacity) {
		int error = flags & IPC_NOWAIT ? -EAGAIN : wait_for_room(task, queue);

		if (error)
			return error;
	}
	post(queue, take(message));
	queue->last_sender = task->process->pid;
	queue->sent = ipc_now();
	return 0;
}

static struct message *choose_message(struct message_queue *queue, const struct receiver *receiver)
{
	struct message *lowest = NULL;
	long position = 0;

	list_for_each(struct message, message, &queue->messages, link) {
		if (receiver->flags & MSG_COPY ? position++ != receiver->type
					       : !accepts_type(receiver, message->type))
			continue;
		if (receiver->type >= 0)
			return message;
		if (!lowest || message->type < lowest->type)
			lowest = message;
	}
	return lowest;
}

static void discard_message(struct message_queue *queue, struct message *message)
{
	list_remove(&message->link);
	queue->count--;
	queue->bytes -= message->size;
	free(message);
	waitq_wake(&queue->writable);
}

static long copy_out(const struct receiver *receiver, const struct message *message, guest_addr to)
{
	size_t size = min(receiver->size, message->size);

	return copy_to_guest(receiver->task, to, &message->type, sizeof(message->type) + size)
		       ?: (long)size;
}

/* May block, and the queue may be gone afterwards. */
static long await_message(struct message_queue *queue, struct receiver *receiver, guest_addr to)
{
	list_append(&queue->receivers, &receiver->link);
	while (!receiver->outcome && !task_sleep(receiver->task, NO_DEADLINE))
		;
	list_remove(&receiver->link);
	if (is_err_or_null(receiver->outcome))
		return receiver->outcome ? ptr_err(receiver->outcome) : -ERESTARTNOHAND;

	scoped_free struct message *message = receiver->outcome;

	return copy_out(receiver, message, to);
}

long message_receive(struct task *task, int id, guest_addr to, size_t size, long type, int flags)
{
	if (size > LONG_MAX || (flags & MSG_COPY && (flags & MSG_EXCEPT || !(flags & IPC_NOWAIT))))
		return -EINVAL;

	struct message_queue *queue = ipc_find(task, &queues, id, IPC_READ);

	if (is_err(queue))
		return ptr_err(queue);

	struct receiver receiver = { .task = task, .size = size, .type = type, .flags = flags };
	struct message *message = choose_message(queue, &receiver);

	if (!message)
		return flags & IPC_NOWAIT ? -ENOMSG : await_message(queue, &receiver, to);
	if (!accepts_size(&receiver, message->size))
		return -E2BIG;
	if (message->size > size && flags & MSG_COPY)
		return -EINVAL;

	long result = copy_out(&receiver, message, to);

	if (!(flags & MSG_COPY)) {
		discard_message(queue, message);
		note_receipt(queue, &receiver);
	}
	return result;
}

static long report_limits(struct task *task, bool usage, guest_addr buffer)
{
	struct msginfo limits = {
		.msgmax = message_size_limit,
		.msgmnb = queue_size_limit,
		.msgmni = queues.limit,
	};

	if (usage) {
		limits.msgpool = queues.count;
		ipc_for_each(struct message_queue, queue, &queues) {
			limits.msgmap += queue->count;
			limits.msgtql += queue->bytes;
		}
	}
	return put_guest(task, buffer, &limits) ?: ipc_highest_index(&queues);
}

/* Gives its id. */
static long report_status(struct task *task, const struct message_queue *queue, guest_addr buffer)
{
	if (is_err(queue))
		return ptr_err(queue);

	struct msqid_ds status = {
		.msg_perm = queue->object.perm,
		.msg_stime = queue->sent,
		.msg_rtime = queue->received,
		.msg_ctime = queue->object.changed,
		.msg_cbytes = queue->bytes,
		.msg_qnum = queue->count,
		.msg_qbytes = queue->capacity,
		.msg_lspid = queue->last_sender,
		.msg_lrpid = queue->last_receiver,
	};

	return put_guest(task, buffer, &status) ?: queue->object.id;
}

static long set_status(struct task *task, int id, guest_addr buffer)
{
	struct msqid_ds status;

	if (get_guest(task, &status, buffer))
		return -EFAULT;

	struct message_queue *queue = ipc_find_owned(task, &queues, id);

	if (is_err(queue))
		return ptr_err(queue);
	if (status.msg_qbytes > (size_t)queue_size_limit && !task_capable(task, CAP_SYS_RESOURCE))
		return -EPERM;
	if (ipc_set_permissions(&queue->object, &status.msg_perm))
		return -EINVAL;
	queue->capacity = min_t(size_t, status.msg_qbytes, INT_MAX);
	list_for_each_safe(struct receiver, receiver, &queue->receivers, link)
		if (is_err(ipc_find(receiver->task, &queues, id, IPC_READ)))
			end_wait(receiver, err_ptr(-EACCES));
	waitq_wake(&queue->writable);
	return 0;
}

static long remove_queue(struct message_queue *queue)
{
	if (is_err(queue))
		return ptr_err(queue);
	list_for_each_safe(struct message, message, &queue->messages, link)
		discard_message(queue, message);
	list_for_each_safe(struct receiver, receiver, &queue->receivers, link)
		end_wait(receiver, err_ptr(-EIDRM));
	waitq_wake(&queue->writable);
	ipc_remove(&queues, &queue->object);
	return 0;
}

long message_control(struct task *task, int id, int command, guest_addr buffer)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
	case MSG_INFO:
		return report_limits(task, command == MSG_INFO, buffer);
	case IPC_STAT:
		return min(report_status(task, ipc_find(task, &queues, id, IPC_READ), buffer), 0L);
	case MSG_STAT:
		return report_status(task, ipc_find_at(task, &queues, id, IPC_READ), buffer);
	case MSG_STAT_ANY:
		return report_status(task, ipc_find_at(task, &queues, id, 0), buffer);
	case IPC_SET:
		return set_status(task, id, buffer);
	case IPC_RMID:
		return remove_queue(ipc_find_owned(task, &queues, id));
	default:
		return -EINVAL;
	}
}

static int show_queues(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%10s %10s %5s %11s %10s %5s %5s %5s %5s %5s %5s %10s %10s %10s\n", "key",
		    "msqid", "perms", "cbytes", "qnum", "lspid", "lrpid", "uid", "gid", "cuid",
		    "cgid", "stime", "rtime", "ctime");
	ipc_for_each(struct message_queue, queue, &queues) {
		const struct ipc_perm *perm = &queue->object.perm;

		text_printf(text, "%10d %10d  %4o  %10zu %10zu %5d %5d ", perm->__key,
			    queue->object.id, perm->mode, queue->bytes, queue->count,
			    queue->last_sender, queue->last_receiver);
		text_printf(text, "%5u %5u %5u %5u %10ld %10ld %10ld\n", perm->uid, perm->gid,
			    perm->cuid, perm->cgid, queue->sent, queue->received,
			    queue->object.changed);
	}
	return 0;
}

static const struct proc_entry message_files[] = {
	{ "/proc/sysvipc/msg", show_queues },
	{ "/proc/sys/kernel/msgmax", PROC_NUMBER(&message_size_limit, 0, INT_MAX) },
	{ "/proc/sys/kernel/msgmnb", PROC_NUMBER(&queue_size_limit, 0, INT_MAX) },
	{ "/proc/sys/kernel/msgmni", PROC_NUMBER(&queues.limit, 0, IPC_SLOTS_MAX) },
};
PROC_TABLE(message_files);
