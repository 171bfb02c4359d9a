/* The messages of a POSIX queue, and notice of their arrival. */
#include <stdio.h>

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/ipc/mqueue_queue.h"
#include "sentry/net/netlink.h"
#include "sentry/signal/signal.h"

/* The last byte of a cookie says why it comes back. */
enum {
	COOKIE_WOKEN = 1,
	COOKIE_REMOVED = 2
};

struct message {
	struct list link;
	unsigned priority;
	size_t size;
	char bytes[];
};

/* A sender hands it the message, which never enters the queue. */
struct receiver {
	struct list link;
	struct task *task;
	struct message *message;
};

static void end_registration(struct mqueue *queue, char reason)
{
	struct mqueue_registration ended = queue->registration;

	queue->registration = (struct mqueue_registration){ 0 };
	if (ended.socket) {
		ended.cookie[MQUEUE_COOKIE_SIZE - 1] = reason;
		netlink_deliver(ended.socket, ended.cookie, sizeof(ended.cookie));
		file_put(ended.socket);
	}
	process_put(ended.process);
}

static bool is_registered(struct mqueue *queue)
{
	if (queue->registration.process && queue->registration.process->zombie)
		end_registration(queue, COOKIE_REMOVED);
	return queue->registration.process;
}

static void announce(struct task *sender, struct mqueue *queue)
{
	const struct sigevent *event = &queue->registration.event;
	/* A later program did not ask for the signal, and may be privileged. */
	bool same_program =
		queue->registration.exec_count == queue->registration.process->exec_count;

	if (event->sigev_notify == SIGEV_SIGNAL && event->sigev_signo && same_program) {
		siginfo_t info = signal_info_from(sender, event->sigev_signo, SI_MESGQ);

		info.si_value = event->sigev_value;
		signal_send_process(queue->registration.process, &info);
	}
	end_registration(queue, COOKIE_WOKEN);
}

static int prepare_registration(struct task *task, struct mqueue_registration *registration)
{
	const struct sigevent *event = &registration->event;

	if (event->sigev_notify != SIGEV_THREAD)
		return 0;
	if (get_guest(task, &registration->cookie, (guest_addr)event->sigev_value.sival_ptr))
		return -EFAULT;

	scoped_file struct file *socket = fd_get(task->files, event->sigev_signo);

	if (!socket)
		return -EBADF;
	if (!netlink_is(socket))
		return S_ISSOCK(socket->inode->attr.mode) ? -EINVAL : -ENOTSOCK;
	registration->socket = take(socket);
	return 0;
}

int mqueue_notify(struct task *task, struct file *file, const struct sigevent *event)
{
	struct mqueue *queue = mqueue_of(file->inode);

	if (!event) {
		if (queue->registration.process == task->process)
			end_registration(queue, COOKIE_REMOVED);
		return 0;
	}

	struct mqueue_registration registration = { task->process, file, *event,
						    task->process->exec_count };
	int error = prepare_registration(task, &registration);

	if (error)
		return error;
	if (is_registered(queue)) {
		file_put(registration.socket);
		return -EBUSY;
	}
	process_get(task->process);
	queue->registration = registration;
	return 0;
}

static int wait_for_room(struct task *task, struct file *file, nanoseconds deadline)
{
	while (!(file_poll(file) & POLLOUT)) {
		if (file->flags & O_NONBLOCK)
			return -EAGAIN;

		int error =
			waitq_wait_for(task, &mqueue_of(file->inode)->changed, POLLOUT, deadline);

		if (error && !(file_poll(file) & POLLOUT))
			return error;
	}
	return 0;
}

static void enqueue(struct mqueue *queue, struct message *message)
{
	struct list *after = queue->messages.prev;

	while (after != &queue->messages &&
	       container_of(after, struct message, link)->priority < message->priority)
		after = after->prev;
	list_add(after, &message->link);
	queue->count++;
	queue->bytes += message->size;
}

long mqueue_send(struct task *task, struct file *file, guest_addr from, size_t size,
		 unsigned priority, nanoseconds deadline)
{
	struct mqueue *queue = mqueue_of(file->inode);

	if (!file->writable)
		return -EBADF;
	if (size > (size_t)queue->size_limit)
		return -EMSGSIZE;

	scoped_free struct message *message = malloc(size_with(message, bytes, size));

	if (!message)
		return -ENOMEM;
	message->priority = priority;
	message->size = size;

	int error = copy_from_guest(task, message->bytes, from, size)
			    ?: wait_for_room(task, file, deadline);

	if (error)
		return error;
	inode_touch(file->inode);

	struct receiver *receiver = list_first(&queue->receivers, struct receiver, link);

	if (receiver) {
		receiver->message = take(message);
		list_remove(&receiver->link);
		task_wake(receiver->task);
		return 0;
	}
	if (!queue->count && is_registered(queue))
		announce(task, queue);
	enqueue(queue, take(message));
	waitq_notify(&queue->changed, POLLIN | POLLRDNORM);
	return 0;
}

static struct message *dequeue(struct mqueue *queue)
{
	struct message *message = list_first(&queue->messages, struct message, link);

	list_remove(&message->link);
	queue->count--;
	queue->bytes -= message->size;
	inode_touch(&queue->inode);
	waitq_notify(&queue->changed, POLLOUT | POLLWRNORM);
	return message;
}

/* May block. Gives a message for the caller to free, or an error pointer. */
static struct message *await_message(struct task *task, struct file *file, nanoseconds deadline)
{
	struct receiver receiver = { .task = task };
	int error = file->flags & O_NONBLOCK ? -EAGAIN : 0;

	list_append(&mqueue_of(file->inode)->receivers, &receiver.link);
	while (!receiver.message && !error)
		error = task_sleep(task, deadline);
	list_remove(&receiver.link);
	return receiver.message ?: err_ptr(error);
}

long mqueue_receive(struct task *task, struct file *file, guest_addr to, size_t size,
		    guest_addr priority, nanoseconds deadline)
{
	struct mqueue *queue = mqueue_of(file->inode);

	if (!file->readable)
		return -EBADF;
	if (size < (size_t)queue->size_limit)
		return -EMSGSIZE;

	struct message *next = queue->count ? dequeue(queue) : await_message(task, file, deadline);

	if (is_err(next))
		return ptr_err(next);

	scoped_free struct message *message = next;

	if (priority && put_guest(task, priority, &message->priority))
		return -EFAULT;
	return copy_to_guest(task, to, message->bytes, message->size) ?: (long)message->size;
}

void mqueue_discard_messages(struct mqueue *queue)
{
	list_for_each_safe(struct message, message, &queue->messages, link)
		free(message);
}

struct mq_attr mqueue_attributes(const struct file *file)
{
	const struct mqueue *queue = mqueue_of(file->inode);

	return (struct mq_attr){
		.mq_flags = file->flags & O_NONBLOCK,
		.mq_maxmsg = queue->count_limit,
		.mq_msgsize = queue->size_limit,
		.mq_curmsgs = queue->count,
	};
}

static ssize_t read_status(struct task *task, struct file *file, struct file_io *io)
{
	struct mqueue *queue = mqueue_of(file->inode);
	pid_t listener = is_registered(queue) ? queue->registration.process->pid : 0;
	const struct sigevent *event = &queue->registration.event;
	char line[96];
	int length = snprintf(
		line, sizeof(line), "QSIZE:%-10zu NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n",
		queue->bytes, event->sigev_notify,
		event->sigev_notify == SIGEV_SIGNAL ? event->sigev_signo : 0, listener);

	if (io->offset >= length)
		return 0;

	ssize_t moved = guest_iov_write(io->iov, line + io->offset, length - io->offset);

	io->offset += max(moved, 0L);
	return moved;
}

static unsigned poll_queue_state(struct file *file)
{
	const struct mqueue *queue = mqueue_of(file->inode);

	return (queue->count ? POLLIN | POLLRDNORM : 0) |
	       (queue->count < queue->count_limit ? POLLOUT | POLLWRNORM : 0);
}

static struct waitq *changes_of(struct file *file)
{
	return &mqueue_of(file->inode)->changed;
}

static void release_file(struct file *file)
{
	struct mqueue *queue = mqueue_of(file->inode);

	if (queue->registration.through == file)
		end_registration(queue, COOKIE_REMOVED);
}

const struct file_ops mqueue_file_ops = {
	.seekable = true,
	.read = read_status,
	.poll = poll_queue_state,
	.poll_queue = changes_of,
	.release = release_file,
};

bool mqueue_is(const struct file *file)
{
	return file && file->ops == &mqueue_file_ops;
}
