#include "sentry/signal/signalfd.h"

#include <fcntl.h>
#include <sys/signalfd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sentry/signal/info.h"
#include "sentry/signal/mask.h"
#include "sentry/signal/queue.h"
#include "sentry/task/run.h"

/* It belongs to no process: whoever reads or polls it sees their own signals. */
struct signal_file {
	struct list link;
	signal_set wanted;
	struct waitq arrived;
};

static DEFINE_LIST(signal_files);

void signal_files_notify(int signo)
{
	list_for_each(struct signal_file, reader, &signal_files, link)
		if (reader->wanted & SIGNAL_BIT(signo))
			waitq_notify(&reader->arrived, POLLIN);
}

static struct signalfd_siginfo to_record(const siginfo_t *info)
{
	struct signalfd_siginfo record = { info->si_signo, info->si_errno, info->si_code };
	enum signal_layout layout = signal_info_layout(info);

	if (layout == SIGNAL_LAYOUT_QUEUED || layout == SIGNAL_LAYOUT_TIMER) {
		record.ssi_ptr = (uintptr_t)info->si_ptr;
		record.ssi_int = info->si_int;
	}
	switch (layout) {
	case SIGNAL_LAYOUT_CHILD:
		record.ssi_status = info->si_status;
		record.ssi_utime = info->si_utime;
		record.ssi_stime = info->si_stime;
		fallthrough;
	case SIGNAL_LAYOUT_KILL:
	case SIGNAL_LAYOUT_QUEUED:
		record.ssi_pid = info->si_pid;
		record.ssi_uid = info->si_uid;
		break;
	case SIGNAL_LAYOUT_TIMER:
		record.ssi_tid = info->si_timerid;
		record.ssi_overrun = info->si_overrun;
		break;
	case SIGNAL_LAYOUT_POLL:
		record.ssi_band = info->si_band;
		record.ssi_fd = info->si_fd;
		break;
	case SIGNAL_LAYOUT_FAULT:
		record.ssi_addr = (uintptr_t)info->si_addr;
		break;
	case SIGNAL_LAYOUT_SYSCALL:
		record.ssi_call_addr = (uintptr_t)info->si_call_addr;
		record.ssi_syscall = info->si_syscall;
		record.ssi_arch = info->si_arch;
		break;
	}
	return record;
}

static ssize_t signal_file_read(struct task *task, struct file *file, struct file_io *io)
{
	struct signal_file *reader = file->private;
	struct signalfd_siginfo record;
	ssize_t total = 0;
	siginfo_t info;

	if (io->iov->left < sizeof(record))
		return -EINVAL;
	while (!(signal_all_pending(task) & reader->wanted)) {
		int error =
			io->nonblock ? -EAGAIN : waitq_wait(task, &reader->arrived, NO_DEADLINE);

		if (error)
			return error;
	}
	while (io->iov->left >= sizeof(record) && signal_dequeue(task, reader->wanted, &info)) {
		record = to_record(&info);
		if (guest_iov_write(io->iov, &record, sizeof(record)) != sizeof(record))
			break;
		total += sizeof(record);
	}
	signal_review(task);
	return total ?: -EFAULT;
}

static void signal_file_describe(struct file *file, struct text *text)
{
	struct signal_file *reader = file->private;

	text_printf(text, "sigmask:\t%016lx\n", reader->wanted);
}

static unsigned signal_file_poll(struct file *file)
{
	struct signal_file *reader = file->private;
	struct task *task = task_current();

	return task && (signal_all_pending(task) & reader->wanted) ? POLLIN : 0;
}

static struct waitq *signal_file_poll_queue(struct file *file)
{
	struct signal_file *reader = file->private;

	return &reader->arrived;
}

static void signal_file_release(struct file *file)
{
	struct signal_file *reader = file->private;

	list_remove(&reader->link);
	free(reader);
}

static const struct file_ops signal_file_ops = {
	.read = signal_file_read,
	.seek = file_seek_nowhere,
	.describe = signal_file_describe,
	.poll = signal_file_poll,
	.poll_queue = signal_file_poll_queue,
	.release = signal_file_release,
};

struct file *signal_file_create(signal_set wanted, int flags)
{
	scoped_free struct signal_file *reader = new_object(struct signal_file);

	if (!reader)
		return err_ptr(-ENOMEM);
	reader->wanted = wanted & ~SIGNALS_UNBLOCKABLE;
	waitq_init(&reader->arrived);

	struct file *file =
		file_new_anonymous("[signalfd]", &signal_file_ops, reader, O_RDWR | flags);

	if (!is_err(file))
		list_append(&signal_files, &take(reader)->link);
	return file;
}

int signal_file_change(struct file *file, signal_set wanted)
{
	struct signal_file *reader = file->private;

	if (file->ops != &signal_file_ops)
		return -EINVAL;
	reader->wanted = wanted & ~SIGNALS_UNBLOCKABLE;
	waitq_notify(&reader->arrived, POLLIN);
	return 0;
}
