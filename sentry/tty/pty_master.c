/* The side of a pseudo-terminal that plays the keyboard and the screen: /dev/ptmx. */
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/device.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/ring_io.h"
#include "sentry/task/task.h"
#include "sentry/tty/pty.h"

static ssize_t read_status(struct pty *pty, struct guest_iov *to)
{
	uint8_t status = pty->line.news;

	pty->line.news = 0;
	return guest_iov_write(to, &status, sizeof(status));
}

/* In packet mode a status byte comes first, which is TIOCPKT_DATA unless it comes alone. */
static ssize_t read_output(struct pty *pty, struct guest_iov *to)
{
	bool alone = pty_has_news(pty);
	ssize_t header = pty->packet_mode ? read_status(pty, to) : 0;

	if (header < 0 || alone)
		return header;

	ssize_t moved = ring_peek_iov(&pty->line.output, 0, to, output_count(&pty->line));

	if (moved < 0)
		return moved;
	output_consume(&pty->line, moved);
	return header + moved;
}

static ssize_t master_read(struct task *task, struct file *file, struct file_io *io)
{
	struct pty *pty = file->private;

	if (!io->iov->left)
		return 0;
	while (!pty->levels.output) {
		if (pty->abandoned)
			return -EIO;
		if (io->nonblock)
			return -EAGAIN;

		int error = waitq_wait_for(task, &pty->master_changed, POLLIN, NO_DEADLINE);

		if (error)
			return error;
	}

	ssize_t result = read_output(pty, io->iov);

	pty_settle(pty);
	return result;
}

static ssize_t master_write(struct task *task, struct file *file, struct file_io *io)
{
	struct pty *pty = file->private;
	ssize_t done = 0, result = 0;
	size_t burst = 0;

	while (io->iov->left && result >= 0) {
		if (pty_key_room(pty))
			result = ring_append_iov(&pty->line.keys, io->iov, pty_key_room(pty));
		else if (io->nonblock)
			result = -EAGAIN;
		else
			result = waitq_wait_for(task, &pty->master_changed, POLLOUT, NO_DEADLINE);
		done += max(result, 0L);
		pty_settle(pty);
		result = pty_pace(task, &burst, result);
	}
	return done ?: result;
}

/* The master's input is the slave's output, and the reverse. */
static int master_flush(struct pty *pty, guest_addr queues)
{
	if (queues > TCIOFLUSH)
		return -EINVAL;
	if (queues != TCOFLUSH)
		output_consume(&pty->line, output_count(&pty->line));
	if (queues != TCIFLUSH)
		ring_release(&pty->line.keys);
	pty_settle(pty);
	return 0;
}

static int master_flow(struct pty *pty, guest_addr action)
{
	if (action > TCION)
		return -EINVAL;
	if (action == TCOOFF || action == TCOON)
		pty->master_stopped = action == TCOOFF;
	else if (pty_key_room(pty))
		ring_append(&pty->line.keys, &(char){ action == TCIOFF ? CSTOP : CSTART }, 1);
	pty_settle(pty);
	return 0;
}

static int get_flag(struct task *task, bool *flag, guest_addr from)
{
	int value;

	if (get_guest(task, &value, from))
		return -EFAULT;
	*flag = value;
	return 0;
}

static int set_packet_mode(struct task *task, struct pty *pty, guest_addr from)
{
	if (!pty->packet_mode)
		pty->line.news = 0;

	int error = get_flag(task, &pty->packet_mode, from);

	pty_settle(pty);
	return error;
}

static int send_signal(struct pty *pty, guest_addr signal)
{
	if (signal != SIGINT && signal != SIGQUIT && signal != SIGTSTP)
		return -EINVAL;
	job_control_signal(&pty->tty, signal);
	return 0;
}

static int open_slave(struct task *task, struct pty *pty, int flags)
{
	int kept = flags & (O_ACCMODE | O_NOCTTY | O_NONBLOCK);

	return fd_install(task, tty_open_node(task, &pty->tty, kept), flags & O_CLOEXEC);
}

static long master_ioctl(struct task *task, struct file *file, unsigned request,
			 guest_addr argument)
{
	struct pty *pty = file->private;

	switch (request) {
	case TIOCGPTN:
		return put_guest(task, argument, &pty->tty.index);
	case TIOCGPTPEER:
		return open_slave(task, pty, argument);
	case TIOCGPTLCK:
		return put_guest(task, argument, &(int){ pty->tty.locked });
	case TIOCSPTLCK:
		return get_flag(task, &pty->tty.locked, argument);
	case TIOCGPKT:
		return put_guest(task, argument, &(int){ pty->packet_mode });
	case TIOCPKT:
		return set_packet_mode(task, pty, argument);
	case TIOCSIG:
		return send_signal(pty, argument);
	case FIONREAD:
		return put_guest(task, argument, &(int){ output_count(&pty->line) });
	case TCFLSH:
		return master_flush(pty, argument);
	case TCXONC:
		return master_flow(pty, argument);
	default:
		return tty_ioctl(task, &pty->tty, file, request, argument);
	}
}

static unsigned master_poll(struct file *file)
{
	const struct pty *pty = file->private;

	return (pty->levels.output ? POLLIN | POLLRDNORM : 0) | (pty_has_news(pty) ? POLLPRI : 0) |
	       (pty_key_room(pty) ? POLLOUT | POLLWRNORM : 0) | (pty->abandoned ? POLLHUP : 0);
}

static struct waitq *master_poll_queue(struct file *file)
{
	return &((struct pty *)file->private)->master_changed;
}

static void master_describe(struct file *file, struct text *text)
{
	text_printf(text, "tty-index:\t%u\n", ((struct pty *)file->private)->tty.index);
}

static void master_release(struct file *file)
{
	struct pty *pty = file->private;

	tty_disconnect(&pty->tty);
	tty_put(&pty->tty);
}

static const struct file_ops master_ops = {
	.read = master_read,
	.write = master_write,
	.ioctl = master_ioctl,
	.describe = master_describe,
	.poll = master_poll,
	.poll_queue = master_poll_queue,
	.release = master_release,
};

static int master_open(struct task *task, struct file *file)
{
	struct pty *pty = pty_new(task);

	if (is_err(pty))
		return ptr_err(pty);
	file->private = pty;
	return 0;
}

static const struct char_device ptmx_device = { TERMINAL_MAJOR, PTMX_MINOR, 1, &master_ops,
						master_open };
CHAR_DEVICE(ptmx_device);
