/* A terminal's settings, in the three layouts that Linux has had, and its other requests. */
#include <string.h>

#include "sentry/task/task.h"
#include "sentry/tty/terminal.h"

#define LOW_FLAGS 0xffffU

static speed_t speed_of(tcflag_t code, speed_t other)
{
	static const speed_t slow[] = { 0,   50,   75,	 110,  134,  150,  200,	  300,
					600, 1200, 1800, 2400, 4800, 9600, 19200, 38400 };
	static const speed_t fast[] = { 0,	 57600,	  115200,  230400,  460800,  500000,
					576000,	 921600,  1000000, 1152000, 1500000, 2000000,
					2500000, 3000000, 3500000, 4000000 };

	if (code == BOTHER)
		return other;
	return code & CBAUDEX ? fast[code & ~CBAUDEX] : slow[code];
}

static void settle_speeds(struct termios2 *settings)
{
	tcflag_t input = settings->c_cflag >> IBSHIFT & CBAUD;

	settings->c_ospeed = speed_of(settings->c_cflag & CBAUD, settings->c_ospeed);
	settings->c_ispeed = input ? speed_of(input, settings->c_ispeed) : settings->c_ospeed;
}

/* struct termios is the start of struct termios2, so `size` tells them apart. */
static int get_settings(struct task *task, struct tty *tty, guest_addr to, size_t size)
{
	tty_refresh(tty);
	settle_speeds(&tty->settings);
	return copy_to_guest(task, to, &tty->settings, size);
}

static int set_settings(struct task *task, struct tty *tty, guest_addr from, size_t size, int when)
{
	struct termios2 settings = tty->settings;

	return copy_from_guest(task, &settings, from, size)
		       ?: tty->driver->configure(tty, &settings, when);
}

static int get_old_settings(struct task *task, struct tty *tty, guest_addr to)
{
	const struct termios2 *settings = &tty->settings;
	struct termio old;

	tty_refresh(tty);
	old.c_iflag = settings->c_iflag;
	old.c_oflag = settings->c_oflag;
	old.c_cflag = settings->c_cflag;
	old.c_lflag = settings->c_lflag;
	old.c_line = settings->c_line;
	memcpy(old.c_cc, settings->c_cc, sizeof(old.c_cc));
	return put_guest(task, to, &old);
}

static int set_old_settings(struct task *task, struct tty *tty, guest_addr from, int when)
{
	struct termio old;

	if (get_guest(task, &old, from))
		return -EFAULT;
	tty_refresh(tty);

	struct termios2 settings = tty->settings;

	settings.c_iflag = (settings.c_iflag & ~LOW_FLAGS) | old.c_iflag;
	settings.c_oflag = (settings.c_oflag & ~LOW_FLAGS) | old.c_oflag;
	settings.c_cflag = (settings.c_cflag & ~LOW_FLAGS) | old.c_cflag;
	settings.c_lflag = (settings.c_lflag & ~LOW_FLAGS) | old.c_lflag;
	settings.c_line = old.c_line;
	memcpy(settings.c_cc, old.c_cc, sizeof(old.c_cc));
	return tty->driver->configure(tty, &settings, when);
}

static int drain(struct tty *tty)
{
	tty_refresh(tty);

	struct termios2 settings = tty->settings;

	return tty->driver->configure(tty, &settings, TCSADRAIN);
}

static int set_window(struct task *task, struct tty *tty, guest_addr from)
{
	struct winsize window;

	return get_guest(task, &window, from) ?: tty->driver->resize(tty, &window);
}

static int set_discipline(struct task *task, guest_addr from)
{
	int discipline;

	if (get_guest(task, &discipline, from))
		return -EFAULT;
	return discipline == N_TTY ? 0 : -EINVAL;
}

static int put_int(struct task *task, guest_addr to, int value)
{
	return put_guest(task, to, &value);
}

/* The requests that a background job may not make of its terminal. */
static bool changes_terminal(unsigned request)
{
	switch (request) {
	case TCSETS ... TCSETSF:
	case TCSETS2 ... TCSETSF2:
	case TCSETA ... TCSETAF:
	case TCSBRK:
	case TCSBRKP:
	case TIOCSBRK:
	case TIOCCBRK:
	case TIOCSETD:
	case TCFLSH:
	case TCXONC:
		return true;
	default:
		return false;
	}
}

long tty_ioctl(struct task *task, struct tty *tty, struct file *file, unsigned request,
	       guest_addr argument)
{
	int error = changes_terminal(request) ? job_control_check(task, tty, SIGTTOU) : 0;

	if (error)
		return error;
	/* Each layout's three requests are numbered in the order TCSANOW, TCSADRAIN, TCSAFLUSH. */
	switch (request) {
	case TCGETS:
		return get_settings(task, tty, argument, sizeof(struct termios));
	case TCGETS2:
		return get_settings(task, tty, argument, sizeof(struct termios2));
	case TCGETA:
		return get_old_settings(task, tty, argument);
	case TCSETS ... TCSETSF:
		return set_settings(task, tty, argument, sizeof(struct termios), request - TCSETS);
	case TCSETS2 ... TCSETSF2:
		return set_settings(task, tty, argument, sizeof(struct termios2),
				    request - TCSETS2);
	case TCSETA ... TCSETAF:
		return set_old_settings(task, tty, argument, request - TCSETA);
	case TCSBRK:
	case TCSBRKP:
	case TIOCSBRK:
	case TIOCCBRK:
		/* As on any pseudo-terminal, there is no line to send a break on. */
		return drain(tty);
	case TIOCGWINSZ:
		tty_refresh(tty);
		return put_guest(task, argument, &tty->window);
	case TIOCSWINSZ:
		return set_window(task, tty, argument);
	case FIONREAD:
	case TIOCOUTQ:
	case TCFLSH:
	case TCXONC:
		return tty->driver->control(task, tty, request, argument);
	case TIOCEXCL:
	case TIOCNXCL:
		tty->exclusive = request == TIOCEXCL;
		return 0;
	case TIOCGEXCL:
		return put_int(task, argument, tty->exclusive);
	case TIOCGETD:
		return put_int(task, argument, N_TTY);
	case TIOCSETD:
		return set_discipline(task, argument);
	case TIOCGDEV:
		return put_int(task, argument, tty_device(tty));
	case TIOCGLCKTRMIOS:
		return put_guest(task, argument, &(struct termios){ 0 });
	case TIOCSLCKTRMIOS:
	case TIOCCONS:
	case TIOCVHANGUP:
		return -EPERM;
	case TIOCSTI:
		/* As Linux with dev.tty.legacy_tiocsti off. */
		return -EIO;
	default:
		return job_control_ioctl(task, tty, file, request, argument);
	}
}
