#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/fs/notify.h"

#define WATCH_OPTIONS (IN_ONESHOT | IN_EXCL_UNLINK)
#define NO_WATCH (-1)
/* In all queues together, which could otherwise hold gigabytes. */
#define QUEUED_BYTES_MAX (64UL << 20)
/* What a queue may hold whatever the others do. */
#define EVENTS_ASSURED 256

struct queued_event {
	struct list link;
	struct inotify_event record; /* followed by its padded name */
};

struct inotify {
	struct hash_table watches; /* by number */
	int last_number;
	struct list events;
	size_t event_count, byte_count;
	struct waitq readable;
	struct queued_event *overflow; /* made beforehand, to tell of an event with no memory */
	bool overflowed;	       /* it is in the queue */
};

struct inotify_watch {
	struct watch watch;
	struct inotify *inotify;
	int number;
	struct hash_link link;
};

static size_t instance_count, watch_count, queued_bytes;

static size_t record_size(const struct queued_event *event)
{
	return sizeof(event->record) + event->record.len;
}

static bool repeats(const struct queued_event *last, int number, uint32_t mask, const char *name)
{
	return last && last->record.wd == number && last->record.mask == mask &&
	       strcmp(last->record.len ? last->record.name : "", name) == 0;
}

static bool is_full(const struct inotify *inotify)
{
	return inotify->event_count >= INOTIFY_EVENTS_MAX ||
	       (queued_bytes >= QUEUED_BYTES_MAX && inotify->event_count >= EVENTS_ASSURED);
}

static struct queued_event *event_new(int number, uint32_t mask, uint32_t cookie, const char *name)
{
	size_t length = name[0] ? align_up(strlen(name) + 1, sizeof(struct inotify_event)) : 0;
	struct queued_event *event = zalloc(size_with(event, record.name, length));

	if (!event)
		return NULL;
	event->record = (struct inotify_event){ number, mask, cookie, length };
	memcpy(event->record.name, name, strnlen(name, length));
	return event;
}

static void enqueue(struct inotify *inotify, int number, uint32_t mask, uint32_t cookie,
		    const char *name)
{
	const struct queued_event *last = list_last(&inotify->events, struct queued_event, link);
	bool full = is_full(inotify);

	if (!full && repeats(last, number, mask, name))
		return;

	struct queued_event *event = full ? NULL : event_new(number, mask, cookie, name);

	if (!event && inotify->overflowed)
		return;
	if (!event) {
		event = inotify->overflow;
		inotify->overflowed = true;
	}
	list_append(&inotify->events, &event->link);
	inotify->event_count++;
	inotify->byte_count += record_size(event);
	queued_bytes += record_size(event);
	waitq_notify(&inotify->readable, POLLIN | POLLRDNORM);
}

static void dequeue(struct inotify *inotify, struct queued_event *event)
{
	list_remove(&event->link);
	inotify->event_count--;
	inotify->byte_count -= record_size(event);
	queued_bytes -= record_size(event);
	if (event == inotify->overflow)
		inotify->overflowed = false;
	else
		free(event);
}

static void discard_watch(struct inotify_watch *mark)
{
	hash_remove(&mark->inotify->watches, &mark->link);
	watch_remove(&mark->watch);
	watch_count--;
	free(mark);
}

static void end_watch(struct watch *watch)
{
	struct inotify_watch *mark = container_of(watch, struct inotify_watch, watch);

	enqueue(mark->inotify, mark->number, IN_IGNORED, 0, "");
	discard_watch(mark);
}

static void report(struct watch *watch, uint32_t event, uint32_t cookie, const char *name)
{
	struct inotify_watch *mark = container_of(watch, struct inotify_watch, watch);

	enqueue(mark->inotify, mark->number, event, cookie, name ?: "");
	if (watch->mask & IN_ONESHOT)
		end_watch(watch);
}

static const struct watch_ops inotify_watch_ops = { .report = report, .orphaned = end_watch };

static struct inotify_watch *find_by_inode(struct inotify *inotify, struct inode *inode)
{
	list_for_each(struct watch, watch, &inode->watches, link) {
		struct inotify_watch *mark = container_of(watch, struct inotify_watch, watch);

		if (watch->ops == &inotify_watch_ops && mark->inotify == inotify)
			return mark;
	}
	return NULL;
}

static struct inotify_watch *new_watch(struct inotify *inotify, struct inode *inode)
{
	struct inotify_watch *mark;

	if (watch_count >= INOTIFY_WATCHES_MAX || inotify->last_number == INT_MAX)
		return err_ptr(-ENOSPC);
	mark = new_object(struct inotify_watch);
	if (!mark)
		return err_ptr(-ENOMEM);
	mark->watch.ops = &inotify_watch_ops;
	mark->inotify = inotify;
	mark->number = ++inotify->last_number;
	hash_insert(&inotify->watches, &mark->link, hash_number(mark->number));
	watch_add(&mark->watch, inode);
	watch_count++;
	return mark;
}

int inotify_watch(struct task *task, struct file *file, const struct path *path, uint32_t mask)
{
	int error = inode_permission(task, path_inode(path), R_OK) ?: watch_prepare(task, path);
	struct inotify_watch *mark;

	if (error)
		return error;
	mark = find_by_inode(file->private, path_inode(path));
	if (mark && (mask & IN_MASK_CREATE))
		return -EEXIST;
	if (!mark)
		mark = new_watch(file->private, path_inode(path));
	if (is_err(mark))
		return ptr_err(mark);
	if (!(mask & IN_MASK_ADD))
		mark->watch.mask = 0;
	mark->watch.mask |= mask & (IN_ALL_EVENTS | WATCH_OPTIONS);
	return mark->number;
}

int inotify_unwatch(struct file *file, int number)
{
	struct inotify *inotify = file->private;

	hash_for_each_match(struct inotify_watch, mark, &inotify->watches, link,
			    hash_number(number)) {
		if (mark->number == number) {
			end_watch(&mark->watch);
			return 0;
		}
	}
	return -EINVAL;
}

static ssize_t inotify_read(struct task *task, struct file *file, struct file_io *io)
{
	struct inotify *inotify = file->private;
	ssize_t total = 0;

	while (list_empty(&inotify->events)) {
		int error =
			io->nonblock ? -EAGAIN : waitq_wait(task, &inotify->readable, NO_DEADLINE);

		if (error)
			return error;
	}
	list_for_each_safe(struct queued_event, event, &inotify->events, link) {
		ssize_t size = record_size(event), copied;

		if ((size_t)size > io->iov->left)
			break;
		copied = guest_iov_write(io->iov, &event->record, size);
		dequeue(inotify, event);
		if (copied != size)
			return -EFAULT;
		total += size;
	}
	return total ?: -EINVAL;
}

static long inotify_ioctl(struct task *task, struct file *file, unsigned request,
			  guest_addr argument)
{
	struct inotify *inotify = file->private;
	int count = inotify->byte_count;

	return request == FIONREAD ? put_guest(task, argument, &count) : -ENOTTY;
}

static void inotify_describe(struct file *file, struct text *text)
{
	struct inotify *inotify = file->private;

	hash_for_each(struct inotify_watch, mark, &inotify->watches, link) {
		const struct attributes *attr = &mark->watch.inode->attr;

		text_printf(text, "inotify wd:%x ino:%" PRIx64 " sdev:%lx mask:%x ignored_mask:0\n",
			    mark->number, attr->number, attr->device, mark->watch.mask);
	}
}

static unsigned inotify_poll(struct file *file)
{
	struct inotify *inotify = file->private;

	return list_empty(&inotify->events) ? 0 : POLLIN | POLLRDNORM;
}

static struct waitq *inotify_poll_queue(struct file *file)
{
	struct inotify *inotify = file->private;

	return &inotify->readable;
}

static void inotify_release(struct file *file)
{
	struct inotify *inotify = file->private;

	hash_for_each(struct inotify_watch, mark, &inotify->watches, link)
		discard_watch(mark);
	hash_destroy(&inotify->watches);
	list_for_each_safe(struct queued_event, event, &inotify->events, link)
		dequeue(inotify, event);
	free(inotify->overflow);
	instance_count--;
	free(inotify);
}

static const struct file_ops inotify_ops = {
	.read = inotify_read,
	.ioctl = inotify_ioctl,
	.seek = file_seek_nowhere,
	.describe = inotify_describe,
	.poll = inotify_poll,
	.poll_queue = inotify_poll_queue,
	.release = inotify_release,
};

bool file_is_inotify(const struct file *file)
{
	return file->ops == &inotify_ops;
}

struct file *inotify_create(int flags)
{
	scoped_free struct inotify *inotify = NULL;
	scoped_free struct queued_event *overflow = NULL;
	struct file *file;

	if (instance_count >= INOTIFY_INSTANCES_MAX)
		return err_ptr(-EMFILE);
	inotify = new_object(struct inotify);
	overflow = event_new(NO_WATCH, IN_Q_OVERFLOW, 0, "");
	if (!inotify || !overflow)
		return err_ptr(-ENOMEM);
	list_init(&inotify->events);
	waitq_init(&inotify->readable);
	file = file_new_anonymous("inotify", &inotify_ops, inotify, O_RDONLY | flags);
	if (is_err(file))
		return file;
	take(inotify)->overflow = take(overflow);
	instance_count++;
	return file;
}
