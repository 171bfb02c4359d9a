/*
 * A terminal of the host's. Its settings are the guest's, so the host edits lines and echoes, and
 * nothing is read before the guest asks for it. The host cannot see guest process groups, so job
 * control is done here, with the signals that the command line passes on. Only settings and the
 * window size reach the host: no request that could type on the terminal or take it over.
 */
#include "base/alloc.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/device.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"
#include "sentry/tty/terminal.h"

struct host_terminal {
	struct tty tty;
	struct file *file;
	int number;
};

/* The terminal of the sandbox's first process, while it lasts. Not a reference. */
static struct tty *console;

static struct host_terminal *host_of(struct tty *tty)
{
	return container_of(tty, struct host_terminal, tty);
}

static unsigned host_poll(struct tty *tty)
{
	return file_poll(host_of(tty)->file);
}

/* If the host has hung up, the last known values stand. */
static void host_refresh(struct tty *tty)
{
	ioctl(host_of(tty)->number, TCGETS, &tty->settings);
	ioctl(host_of(tty)->number, TIOCGWINSZ, &tty->window);
}

/* With VMIN at 0 a read ends at a timeout, which waiting for the host to be readable would miss. */
static int await_timed_input(struct task *task, struct tty *tty)
{
	nanoseconds deadline = deadline_after(tty->settings.c_cc[VTIME] * NS_PER_VTIME);
	int error = 0;

	while (!error && !(host_poll(tty) & (POLLIN | POLLHUP)))
		error = waitq_wait(task, tty->changed, deadline);
	return error;
}

static ssize_t host_read(struct task *task, struct tty *tty, struct file_io *io)
{
	struct file *file = host_of(tty)->file;
	const struct termios2 *settings = &tty->settings;

	host_refresh(tty);
	if (!(settings->c_lflag & ICANON) && !settings->c_cc[VMIN] &&
	    !(io->nonblock && settings->c_cc[VTIME])) {
		int error = await_timed_input(task, tty);

		if (error)
			return error == -ETIMEDOUT ? 0 : error;
	}
	return file->ops->read(task, file, io);
}

static ssize_t host_write(struct task *task, struct tty *tty, struct file_io *io)
{
	struct file *file = host_of(tty)->file;

	return file->ops->write(task, file, io);
}

static int host_configure(struct tty *tty, const struct termios2 *settings, int when)
{
	return unlocked_host_call(ioctl(host_of(tty)->number, TCSETS + when, settings));
}

/* The host raises SIGWINCH, which comes back through tty_host_signal(). */
static int host_resize(struct tty *tty, const struct winsize *window)
{
	return host_result(ioctl(host_of(tty)->number, TIOCSWINSZ, window));
}

/* Output that the host has taken is past recall, as it is on a pseudo-terminal. */
static int host_flush(struct tty *tty, guest_addr queues)
{
	if (queues > TCIOFLUSH)
		return -EINVAL;
	host_refresh(tty);

	struct termios2 settings = tty->settings;

	return queues == TCOFLUSH ? 0 : host_configure(tty, &settings, TCSAFLUSH);
}

static long host_control(struct task *task, struct tty *tty, unsigned request, guest_addr argument)
{
	int queued;

	switch (request) {
	case FIONREAD:
	case TIOCOUTQ:
		return host_result(ioctl(host_of(tty)->number, request, &queued))
			       ?: put_guest(task, argument, &queued);
	case TCFLSH:
		return host_flush(tty, argument);
	default:
		log_unsupported("tcflow() on a terminal of the host's");
		return -EINVAL;
	}
}

static void host_release(struct tty *tty)
{
	if (console == tty)
		console = NULL;
	file_put(host_of(tty)->file);
	free(host_of(tty));
}

static const struct tty_driver host_driver = {
	.read = host_read,
	.write = host_write,
	.refresh = host_refresh,
	.configure = host_configure,
	.resize = host_resize,
	.control = host_control,
	.poll = host_poll,
	.release = host_release,
};

static int open_console(struct task *task, struct file *file)
{
	return console ? tty_open(task, console, file) : -ENODEV;
}

static const struct char_device console_device = { TERMINAL_MAJOR, CONSOLE_MINOR, 1,
						   .open = open_console };
CHAR_DEVICE(console_device);

/* The sandbox works without the node, so a /dev that cannot take it is no error. */
static void make_console(struct tty *tty)
{
	scoped_path struct path path = { 0 };
	const struct attributes *owner = &tty->node->attr;

	console = tty;
	if (!vfs_mknod(vfs_boot_task(), AT_FDCWD, "/dev/console", owner->mode,
		       makedev(TERMINAL_MAJOR, CONSOLE_MINOR), &path))
		vfs_chown(vfs_boot_task(), &path, owner->uid, owner->gid);
}

struct file *tty_open_host(struct task *task, struct file *host, int host_number, uid_t owner)
{
	struct host_terminal *terminal = new_object(struct host_terminal);

	if (!terminal)
		return err_ptr(-ENOMEM);

	int error = tty_init(&terminal->tty, &host_driver, host->ops->poll_queue(host), owner, 0);

	if (error) {
		free(terminal);
		return err_ptr(error);
	}
	terminal->file = file_get(host);
	terminal->number = host_number;

	scoped_tty struct tty *tty = &terminal->tty;

	if (list_empty(&all_processes))
		make_console(tty);
	return tty_open_node(task, tty, O_RDWR | O_NOCTTY | LINUX_O_LARGEFILE);
}

void tty_host_signal(struct tty *tty, int signal)
{
	if (signal == SIGHUP)
		tty_disconnect(tty);
	else
		job_control_signal(tty, signal);
}
