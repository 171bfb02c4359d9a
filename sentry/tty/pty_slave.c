/* The side of a pseudo-terminal that programs run on. */
#include <string.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/tty/pty.h"

#define WRITE_CHUNK 2048UL
/* More than a terminal holds, so a write that keeps its bytes waits for room before it pauses. */
#define BURST_MAX (2 * DISCIPLINE_BACKLOG)
#define BURST_PAUSE (50 * NS_PER_US)

static const struct termios2 default_settings = {
	.c_iflag = ICRNL | IXON,
	.c_oflag = OPOST | ONLCR,
	.c_cflag = B38400 | CS8 | CREAD,
	.c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
	.c_cc = { [VINTR] = CINTR,
		  [VQUIT] = CQUIT,
		  [VERASE] = CERASE,
		  [VKILL] = CKILL,
		  [VEOF] = CEOF,
		  [VMIN] = 1,
		  [VSTART] = CSTART,
		  [VSTOP] = CSTOP,
		  [VSUSP] = CSUSP,
		  [VREPRINT] = CREPRINT,
		  [VDISCARD] = CDISCARD,
		  [VWERASE] = CWERASE,
		  [VLNEXT] = CLNEXT },
};

static struct pty *pty_of(struct tty *tty)
{
	return container_of(tty, struct pty, tty);
}

static struct pty_levels levels_of(const struct pty *pty)
{
	const struct discipline *line = &pty->line;

	return (struct pty_levels){
		.input = input_ready(line),
		.output = output_count(line) + pty_has_news(pty),
		.key_room = pty_key_room(pty),
		.output_room = output_room(line),
	};
}

void pty_settle(struct pty *pty)
{
	struct pty_levels before = pty->levels;

	/* Keys may refill what a read or a flush has just emptied, to the same level. */
	if (input_process(&pty->line))
		before.input = before.output = 0;

	struct pty_levels now = pty->levels = levels_of(pty);

	waitq_notify(&pty->slave_changed,
		     (now.input > before.input ? POLLIN : 0) |
			     (now.output_room > before.output_room ? POLLOUT : 0));
	waitq_notify(&pty->master_changed, (now.output > before.output ? POLLIN | POLLPRI : 0) |
						   (now.key_room > before.key_room ? POLLOUT : 0));
}

ssize_t pty_pace(struct task *task, size_t *burst, ssize_t step)
{
	*burst = step > 0 ? *burst + step : 0;
	if (*burst < BURST_MAX)
		return step;
	*burst = 0;
	return task_sleep(task, deadline_after(BURST_PAUSE)) == -ERESTARTSYS ? -ERESTARTSYS : step;
}

/* When a read that has `done` bytes so far gives up, by VMIN and VTIME. */
static nanoseconds read_deadline(const struct pty *pty, size_t done)
{
	const cc_t *controls = pty->tty.settings.c_cc;

	if (has_local_flag(&pty->line, ICANON) || (controls[VMIN] && !(controls[VTIME] && done)))
		return NO_DEADLINE;
	return controls[VTIME] ? deadline_after(controls[VTIME] * NS_PER_VTIME) : 0;
}

/* Returns 1 once there is input, 0 at the deadline or a hang-up, or -errno. */
static int await_input(struct task *task, struct pty *pty, bool nonblock, nanoseconds deadline)
{
	uint64_t hang_ups = pty->tty.hang_ups;

	while (!input_ready(&pty->line)) {
		if (!deadline)
			return 0;
		if (nonblock)
			return -EAGAIN;

		int error = waitq_wait_for(task, &pty->slave_changed, POLLIN, deadline);

		if (pty->tty.hang_ups != hang_ups)
			return pty->tty.disconnected ? -EIO : 0;
		if (error)
			return error == -ETIMEDOUT ? 0 : error;
	}
	return 1;
}

static ssize_t slave_read(struct task *task, struct tty *tty, struct file_io *io)
{
	struct pty *pty = pty_of(tty);
	ssize_t done = 0, result = 0;

	while (io->iov->left) {
		result = await_input(task, pty, io->nonblock, read_deadline(pty, done));
		if (result > 0)
			result = input_read(&pty->line, io->iov);
		pty_settle(pty);
		if (result <= 0)
			break;
		done += result;
		if (has_local_flag(&pty->line, ICANON) || done >= tty->settings.c_cc[VMIN])
			break;
	}
	return done ?: result;
}

static ssize_t write_chunk(struct pty *pty, struct guest_iov *from)
{
	uint8_t bytes[WRITE_CHUNK] __attribute__((uninitialized));
	/* A short write goes in whole, so that it is never split by another's. */
	ssize_t size = guest_iov_read(from, bytes, min(from->left, sizeof(bytes)));

	if (size > 0 && !output_write(&pty->line, bytes, size))
		return -ENOMEM;
	pty_settle(pty);
	return size;
}

static ssize_t slave_write(struct task *task, struct tty *tty, struct file_io *io)
{
	struct pty *pty = pty_of(tty);
	uint64_t hang_ups = tty->hang_ups;
	ssize_t done = 0, result = 0;
	size_t burst = 0;

	while (io->iov->left && result >= 0) {
		if (tty->hang_ups != hang_ups)
			result = -EIO;
		else if (output_room(&pty->line))
			result = write_chunk(pty, io->iov);
		else if (io->nonblock)
			result = -EAGAIN;
		else
			result = waitq_wait_for(task, &pty->slave_changed, POLLOUT, NO_DEADLINE);
		done += max(result, 0L);
		result = pty_pace(task, &burst, result);
	}
	return done ?: result;
}

/* Whether the master may act on ^S and ^Q by itself. */
static bool has_usual_flow_control(const struct termios2 *settings)
{
	return (settings->c_iflag & IXON) && settings->c_cc[VSTOP] == CSTOP &&
	       settings->c_cc[VSTART] == CSTART;
}

/* Output is with the master as soon as it is written, so there is never any to wait for. */
static int slave_configure(struct tty *tty, const struct termios2 *settings, int when)
{
	struct pty *pty = pty_of(tty);
	struct discipline *line = &pty->line;
	struct termios2 old = tty->settings;

	if (when == TCSAFLUSH)
		input_flush(line);
	tty->settings = *settings;
	tty->settings.c_cflag = (settings->c_cflag & ~(CSIZE | PARENB)) | CS8 | CREAD;
	if ((old.c_lflag ^ settings->c_lflag) & (ICANON | EXTPROC))
		input_change_mode(line);
	if (old.c_iflag & ~settings->c_iflag & IXON)
		output_start(line);
	if (has_usual_flow_control(&old) != has_usual_flow_control(settings)) {
		line->news &= ~(TIOCPKT_DOSTOP | TIOCPKT_NOSTOP);
		line->news |= has_usual_flow_control(settings) ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP;
	}
	if ((old.c_lflag | settings->c_lflag) & EXTPROC)
		line->news |= TIOCPKT_IOCTL;
	pty_settle(pty);
	waitq_notify(&pty->slave_changed, POLLIN);
	return 0;
}

static int slave_resize(struct tty *tty, const struct winsize *window)
{
	if (memcmp(&tty->window, window, sizeof(*window)) != 0)
		job_control_signal(tty, SIGWINCH);
	tty->window = *window;
	return 0;
}

static int slave_flush(struct discipline *line, guest_addr queues)
{
	if (queues > TCIOFLUSH)
		return -EINVAL;
	if (queues != TCOFLUSH)
		input_flush(line);
	if (queues != TCIFLUSH)
		output_flush(line);
	return 0;
}

static int slave_flow(struct discipline *line, guest_addr action)
{
	char key = line->tty->settings.c_cc[action == TCIOFF ? VSTOP : VSTART];

	switch (action) {
	case TCOOFF:
		line->stopped_by_program = true;
		output_stop(line);
		return 0;
	case TCOON:
		if (line->stopped_by_program) {
			line->stopped_by_program = false;
			output_start(line);
		}
		return 0;
	case TCIOFF:
	case TCION:
		if (key != _POSIX_VDISABLE)
			output_echo(line, &key, 1);
		return 0;
	default:
		return -EINVAL;
	}
}

static long slave_control(struct task *task, struct tty *tty, unsigned request, guest_addr argument)
{
	struct pty *pty = pty_of(tty);

	if (request == FIONREAD || request == TIOCOUTQ) {
		int queued = request == FIONREAD ? input_count(&pty->line) : 0;

		return put_guest(task, argument, &queued);
	}

	int error = (request == TCFLSH ? slave_flush : slave_flow)(&pty->line, argument);

	pty_settle(pty);
	return error;
}

static unsigned slave_poll(struct tty *tty)
{
	const struct pty *pty = pty_of(tty);
	const cc_t *controls = tty->settings.c_cc;
	size_t enough = edits_lines(&pty->line) || controls[VTIME] ? 1 : controls[VMIN] ?: 1;

	return (pty->levels.input >= enough ? POLLIN | POLLRDNORM : 0) |
	       (output_room(&pty->line) ? POLLOUT | POLLWRNORM : 0);
}

static void slave_users_changed(struct tty *tty)
{
	struct pty *pty = pty_of(tty);

	pty->abandoned = !tty->open_files;
	if (pty->abandoned)
		waitq_wake(&pty->master_changed);
}

static void slave_release(struct tty *tty)
{
	struct pty *pty = pty_of(tty);

	ring_release(&pty->line.keys);
	ring_release(&pty->line.output);
	free(pty);
}

static const struct tty_driver slave_driver = {
	.read = slave_read,
	.write = slave_write,
	.configure = slave_configure,
	.resize = slave_resize,
	.control = slave_control,
	.poll = slave_poll,
	.users_changed = slave_users_changed,
	.release = slave_release,
};

struct pty *pty_new(const struct task *task)
{
	scoped_free struct pty *pty = new_object(struct pty);

	if (!pty)
		return err_ptr(-ENOMEM);

	int error = tty_init(&pty->tty, &slave_driver, &pty->slave_changed, task->cred->fsuid,
			     task->cred->fsgid);

	if (error)
		return err_ptr(error);
	waitq_init(&pty->slave_changed);
	waitq_init(&pty->master_changed);
	pty->tty.settings = default_settings;
	pty->tty.locked = true;
	pty->line.tty = &pty->tty;
	pty->levels = levels_of(pty);
	return take(pty);
}
