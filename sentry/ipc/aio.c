#include "sentry/ipc/aio.h"

#include <linux/aio_abi.h>

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/poll/eventfd.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

#define EVENTS_DEFAULT 65536
#define CAPACITY_MAX (0x10000000 / sizeof(struct io_event) / 2)
/* Linux rounds a ring up to whole pages, and programs come to rely on the spare room. */
#define RING_MIN 127U

struct aio_context {
	struct ref ref;
	struct list link; /* on mm->aio_contexts until it is destroyed */
	/* A page of zeros. libaio looks there for Linux's ring, and makes the syscall instead. */
	guest_addr id;
	unsigned requested, capacity;
	unsigned first, ready, reserved; /* the last counts requests under way too */
	struct waitq changed;
	struct io_event events[];
};

static long events_limit = EVENTS_DEFAULT, events_in_use;

static void context_put(struct aio_context *context)
{
	if (ref_put(&context->ref))
		free(context);
}
DEFINE_CLEANUP(struct aio_context, context_put)
#define scoped_context scoped(context_put)

/* A reference, or NULL. */
static struct aio_context *context_get(struct task *task, guest_addr id)
{
	list_for_each(struct aio_context, context, &task->mm->aio_contexts, link) {
		if (context->id == id) {
			ref_get(&context->ref);
			return context;
		}
	}
	return NULL;
}

static void retire(struct aio_context *context)
{
	list_remove(&context->link);
	events_in_use -= context->requested;
	waitq_wake(&context->changed);
	context_put(context);
}

void aio_release_all(struct mm *mm)
{
	list_for_each_safe(struct aio_context, context, &mm->aio_contexts, link)
		retire(context);
}

static int add_context(struct task *task, guest_addr id, unsigned requested, guest_addr id_address)
{
	if (requested > CAPACITY_MAX)
		return -EINVAL;
	if (events_in_use + requested > events_limit)
		return -EAGAIN;

	unsigned capacity = max(requested * 2, RING_MIN);
	scoped_free struct aio_context *context = zalloc(size_with(context, events, capacity));

	if (!context)
		return -ENOMEM;
	if (put_guest(task, id_address, &id))
		return -EFAULT;
	ref_init(&context->ref);
	waitq_init(&context->changed);
	context->id = id;
	context->requested = requested;
	context->capacity = capacity;
	events_in_use += requested;
	list_append(&task->mm->aio_contexts, &take(context)->link);
	return 0;
}

long aio_setup(struct task *task, unsigned capacity, guest_addr id_address)
{
	struct map_request page = { .length = PAGE_SIZE,
				    .prot = PROT_READ | PROT_WRITE,
				    .flags = MAP_PRIVATE };
	guest_addr previous;

	if (get_guest(task, &previous, id_address))
		return -EFAULT;
	if (previous || !capacity)
		return -EINVAL;

	long id = mm_map(task, &page);

	if (id < 0)
		return -ENOMEM;

	int error = add_context(task, id, capacity, id_address);

	if (error)
		mm_unmap(task, id, PAGE_SIZE);
	return error;
}

long aio_destroy(struct task *task, guest_addr id)
{
	scoped_context struct aio_context *context = context_get(task, id);

	if (!context)
		return -EINVAL;
	retire(context);
	mm_unmap(task, id, PAGE_SIZE);
	return 0;
}

/* These return -errno if the request is refused, and otherwise store its outcome. */
static int transfer(struct task *task, struct file *file, const struct iocb *request, long *outcome)
{
	int command = request->aio_lio_opcode;
	bool writes = command == IOCB_CMD_PWRITE || command == IOCB_CMD_PWRITEV;
	off_t offset = file->ops->seekable ? request->aio_offset : AT_POSITION;
	scoped_iov struct guest_iov iov = { 0 };
	int error;

	if (writes ? !file->writable : !file->readable)
		return -EBADF;
	if (request->aio_offset < 0 || !(writes ? file->ops->write : file->ops->read))
		return -EINVAL;
	if (command == IOCB_CMD_PREADV || command == IOCB_CMD_PWRITEV)
		error = guest_iov_import(&iov, task, request->aio_buf, request->aio_nbytes);
	else
		error = guest_iov_init(&iov, task, request->aio_buf, request->aio_nbytes);
	if (error)
		return error;
	*outcome =
		(writes ? file_write : file_read)(task, file, &iov, offset, request->aio_rw_flags);
	if (*outcome <= -ERESTARTSYS)
		*outcome = -EINTR;
	return *outcome == -EOPNOTSUPP ? -EOPNOTSUPP : 0;
}

static int carry_out(struct task *task, struct file *file, const struct iocb *request,
		     long *outcome)
{
	switch (request->aio_lio_opcode) {
	case IOCB_CMD_PREAD:
	case IOCB_CMD_PWRITE:
	case IOCB_CMD_PREADV:
	case IOCB_CMD_PWRITEV:
		return transfer(task, file, request, outcome);
	case IOCB_CMD_FSYNC:
	case IOCB_CMD_FDSYNC:
		if (request->aio_buf || request->aio_offset || request->aio_nbytes ||
		    request->aio_rw_flags)
			return -EINVAL;
		*outcome = file_sync(task, file, request->aio_lio_opcode == IOCB_CMD_FDSYNC);
		return *outcome == -EINVAL ? -EINVAL : 0;
	default:
		log_unsupported("asynchronous I/O command %d", request->aio_lio_opcode);
		return -EINVAL;
	}
}

static int submit_one(struct task *task, struct aio_context *context, guest_addr address)
{
	struct iocb request;
	long outcome = 0;

	if (get_guest(task, &request, address))
		return -EFAULT;
	if (request.aio_reserved2 || request.aio_nbytes > SSIZE_MAX)
		return -EINVAL;
	if (context->reserved == context->capacity)
		return -EAGAIN;

	bool signals = request.aio_flags & IOCB_FLAG_RESFD;
	scoped_file struct file *file = fd_get(task->files, request.aio_fildes);
	scoped_file struct file *counter = signals ? fd_get(task->files, request.aio_resfd) : NULL;

	if (!file || (signals && !counter))
		return -EBADF;
	if (counter && !eventfd_is(counter))
		return -EINVAL;
	context->reserved++;

	int error = carry_out(task, file, &request, &outcome);

	if (error) {
		context->reserved--;
		return error;
	}
	context->events[(context->first + context->ready++) % context->capacity] =
		(struct io_event){ .data = request.aio_data, .obj = address, .res = outcome };
	waitq_wake(&context->changed);
	if (counter)
		eventfd_signal(counter);
	return 0;
}

long aio_submit(struct task *task, guest_addr id, long count, guest_addr requests)
{
	scoped_context struct aio_context *context = context_get(task, id);

	if (!context || count < 0)
		return -EINVAL;
	count = min_t(long, count, context->capacity);
	for (long done = 0; done < count; done++) {
		guest_addr address;
		int error = get_guest(task, &address, requests + done * sizeof(address));

		error = error ?: submit_one(task, context, address);
		if (error)
			return done ?: error;
	}
	return count;
}

/* Linux too gives EINVAL for a request that has completed, and here every one has. */
long aio_cancel(struct task *task, guest_addr id, guest_addr request)
{
	uint32_t key;

	return get_guest(task, &key, request + offsetof(struct iocb, aio_key)) ?: -EINVAL;
}

static long take_events(struct task *task, struct aio_context *context, long most, guest_addr to)
{
	long done = 0;

	for (; done < most && context->ready; done++) {
		if (put_guest(task, to + done * sizeof(struct io_event),
			      &context->events[context->first]))
			return done ?: -EFAULT;
		context->first = (context->first + 1) % context->capacity;
		context->ready--;
		context->reserved--;
	}
	return done;
}

long aio_get_events(struct task *task, guest_addr id, long least, long most, guest_addr events,
		    guest_addr timeout)
{
	scoped_context struct aio_context *context = context_get(task, id);
	nanoseconds deadline;
	long done = 0;
	int error = time_get_timeout(task, &deadline, timeout);

	if (error)
		return error;
	if (!context || least < 0 || least > most)
		return -EINVAL;
	while (!error) {
		long taken = take_events(task, context, most - done,
					 events + done * sizeof(struct io_event));

		if (taken < 0 || list_empty(&context->link))
			return done ?: (taken ?: -EINVAL);
		done += taken;
		if (done >= least)
			break;
		error = waitq_wait(task, &context->changed, deadline);
	}
	return done || error != -ERESTARTSYS ? done : -EINTR;
}

static int show_in_use(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%ld\n", events_in_use);
	return 0;
}

static const struct proc_entry aio_files[] = {
	{ "/proc/sys/fs/aio-nr", show_in_use },
	{ "/proc/sys/fs/aio-max-nr", PROC_NUMBER(&events_limit, 0, INT_MAX) },
};
PROC_TABLE(aio_files);
