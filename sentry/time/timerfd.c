#include "sentry/time/timerfd.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/text.h"

#define REQUEST_SET_TICKS _IOW('T', 0, uint64_t)

struct timer_file {
	struct countdown countdown;
	clockid_t clock_id;
	int set_flags;
	uint64_t ticks;
	bool uncollected; /* the countdown has fired, which `ticks` counts as one */
	struct waitq readable;
};

static void on_expiry(struct countdown *countdown)
{
	struct timer_file *timer = container_of(countdown, struct timer_file, countdown);

	timer->ticks++;
	timer->uncollected = true;
	waitq_notify(&timer->readable, POLLIN);
}

static ssize_t timer_file_read(struct task *task, struct file *file, struct file_io *io)
{
	struct timer_file *timer = file->private;

	if (io->iov->left < sizeof(timer->ticks))
		return -EINVAL;
	while (!timer->ticks) {
		int error =
			io->nonblock ? -EAGAIN : waitq_wait(task, &timer->readable, NO_DEADLINE);

		if (error)
			return error;
	}

	uint64_t ticks = timer->ticks;

	if (timer->uncollected)
		ticks += countdown_collect(&timer->countdown) - 1;
	timer->uncollected = false;
	timer->ticks = 0;
	return guest_iov_write(io->iov, &ticks, sizeof(ticks));
}

static long timer_file_ioctl(struct task *task, struct file *file, unsigned request,
			     guest_addr argument)
{
	struct timer_file *timer = file->private;
	uint64_t ticks;

	if (request != REQUEST_SET_TICKS)
		return -ENOTTY;
	if (get_guest(task, &ticks, argument))
		return -EFAULT;
	if (!ticks)
		return -EINVAL;
	timer->ticks = ticks;
	waitq_notify(&timer->readable, POLLIN);
	return 0;
}

static void timer_file_describe(struct file *file, struct text *text)
{
	struct timer_file *timer = file->private;
	struct countdown_setting setting = countdown_get(&timer->countdown);
	struct timespec value = ns_to_timespec(setting.value);
	struct timespec period = ns_to_timespec(setting.period);

	text_printf(text, "clockid: %d\nticks: %lu\nsettime flags: 0%o\n", timer->clock_id,
		    timer->ticks, timer->set_flags);
	text_printf(text, "it_value: (%ld, %ld)\nit_interval: (%ld, %ld)\n", value.tv_sec,
		    value.tv_nsec, period.tv_sec, period.tv_nsec);
}

static unsigned timer_file_poll(struct file *file)
{
	struct timer_file *timer = file->private;

	return timer->ticks ? POLLIN : 0;
}

static struct waitq *timer_file_poll_queue(struct file *file)
{
	struct timer_file *timer = file->private;

	return &timer->readable;
}

static void timer_file_release(struct file *file)
{
	struct timer_file *timer = file->private;

	countdown_destroy(&timer->countdown);
	free(timer);
}

static const struct file_ops timer_file_ops = {
	.read = timer_file_read,
	.ioctl = timer_file_ioctl,
	.seek = file_seek_nowhere,
	.describe = timer_file_describe,
	.poll = timer_file_poll,
	.poll_queue = timer_file_poll_queue,
	.release = timer_file_release,
};

struct file *timer_file_create(clockid_t clock_id, int flags)
{
	if (clock_is_alarm(clock_id))
		return err_ptr(-EPERM);
	if (clock_id != CLOCK_REALTIME && clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_BOOTTIME)
		return err_ptr(-EINVAL);

	struct timer_file *timer = new_object(struct timer_file);

	if (!timer)
		return err_ptr(-ENOMEM);
	countdown_init(&timer->countdown, &(struct guest_clock){ clock_id }, on_expiry);
	timer->clock_id = clock_id;
	waitq_init(&timer->readable);

	struct file *file = file_new_anonymous("[timerfd]", &timer_file_ops, timer, O_RDWR | flags);

	if (is_err(file))
		free(timer);
	return file;
}

int timer_file_get(struct file *file, struct countdown_setting *setting)
{
	struct timer_file *timer = file->private;

	if (file->ops != &timer_file_ops)
		return -EINVAL;
	*setting = countdown_get(&timer->countdown);
	return 0;
}

int timer_file_set(struct file *file, struct countdown_setting setting, int flags)
{
	struct timer_file *timer = file->private;

	if (file->ops != &timer_file_ops)
		return -EINVAL;
	timer->ticks = 0;
	timer->uncollected = false;
	timer->set_flags = flags;
	countdown_set(&timer->countdown, setting, flags & TFD_TIMER_ABSTIME);
	return 0;
}
