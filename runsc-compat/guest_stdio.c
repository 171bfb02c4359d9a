#include "runsc-compat/guest_stdio.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "host/flags.h"
#include "runsc-compat/control.h"

#define STANDARD_FDS 3
#define TERMINAL_FLAGS (O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)

static int send_master(const char *path, int master)
{
	static const char name[] = "/dev/ptmx";
	scoped_close int place = open(path, O_PATH | O_CLOEXEC);
	scoped_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);
	if (place < 0 || fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    send_with_descriptors(fd, name, strlen(name), &master, 1))
		return fail_errno("cannot send the terminal to --console-socket %s", path);
	return 0;
}

static int make_terminal(struct stdio *stdio, const struct process_config *process,
			 const char *console_socket)
{
	scoped_close int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	struct winsize size = { .ws_row = process->rows, .ws_col = process->columns };

	if (master < 0 || unlockpt(master) || ioctl(master, TIOCSWINSZ, &size) ||
	    (stdio->terminal = ioctl(master, TIOCGPTPEER, TERMINAL_FLAGS)) < 0)
		return fail_errno("cannot make a terminal");
	stdio->new_terminal = true;
	stdio->terminal_fds = BIT(STANDARD_FDS) - 1;
	return send_master(console_socket, master);
}

/* A master is no terminal for a process to run on, and opening it again would make another. */
static bool terminal_device(int fd, unsigned *device)
{
	unsigned number;

	return !ioctl(fd, TIOCGDEV, device) && ioctl(fd, TIOCGPTN, &number);
}

static int reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags);
}

/*
 * The sentry is outside the caller's session, so job control does not stop it from reading what is
 * typed at the shell. A job that starts in the background may therefore only write.
 */
static void withhold_terminal(struct stdio *stdio, int fd)
{
	int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC;
	int output = fd == STDIN_FILENO ? -1 : reopen(fd, flags);

	if (output < 0 && fd != STDIN_FILENO)
		output = open("/dev/tty", flags);
	stdio->fds[fd] = output >= 0 ? output : open("/dev/null", O_RDWR | O_CLOEXEC);
}

/* An open of our own can be non-blocking without upsetting the caller's shell. */
static void find_terminal(struct stdio *stdio)
{
	unsigned chosen = 0, device;

	for (int fd = 0; fd < STANDARD_FDS; fd++) {
		if (!terminal_device(fd, &device) || (stdio->terminal_fds && device != chosen))
			continue;
		if (tcgetpgrp(fd) > 0 && tcgetpgrp(fd) != getpgrp()) {
			withhold_terminal(stdio, fd);
			continue;
		}
		stdio->terminal_fds |= BIT(fd);
		chosen = device;
		if (stdio->terminal >= 0)
			continue;
		stdio->terminal = reopen(fd, TERMINAL_FLAGS);
		if (stdio->terminal < 0)
			stdio->terminal = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_FDS);
		stdio->restore_settings = !tcgetattr(fd, &stdio->settings);
	}
}

/* What the caller did not pass is closed, or is one of ours and so close-on-exec. */
static int check_inherited(int fd)
{
	struct stat status;

	if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &status))
		return fail("descriptor %d is not open; lower --preserve-fds", fd);
	if (S_ISDIR(status.st_mode) || fcntl(fd, F_GETFL) & O_PATH)
		return fail("descriptor %d is a directory or a bare path, which a sandbox may not "
			    "hold; use a bind mount",
			    fd);
	return 0;
}

static int check_request(const struct process_config *process, const struct stdio_request *request)
{
	if (process->terminal && request->detached && !request->console_socket)
		return fail(
			"cannot allocate a terminal for a detached process without --console-socket");
	if (request->console_socket && !process->terminal)
		return fail("--console-socket needs a terminal; set process.terminal to true");
	return 0;
}

int stdio_prepare(struct stdio *stdio, const struct process_config *process,
		  const struct stdio_request *request)
{
	int64_t preserved;

	*stdio = (struct stdio){ .terminal = -1 };
	if (check_request(process, request) ||
	    flags_number("--preserve-fds", request->preserved_fds ?: "0", 0,
			 CONTROL_GUEST_FDS_MAX - STANDARD_FDS, &preserved))
		return -1;
	for (int fd = 0; fd < STANDARD_FDS + preserved; fd++) {
		if (check_inherited(fd))
			return -1;
		stdio->fds[stdio->count++] = fd;
	}

	if (!request->console_socket)
		find_terminal(stdio);
	else if (make_terminal(stdio, process, request->console_socket))
		return -1;
	if (process->terminal && stdio->terminal < 0)
		return fail(
			"a terminal was asked for, but this is not one; set process.terminal to "
			"false or pass --console-socket");
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		if (stdio->terminal_fds & BIT(fd))
			stdio->fds[fd] = stdio->terminal;
	return 0;
}

void stdio_handed_over(struct stdio *stdio)
{
	for (size_t i = STANDARD_FDS; i < stdio->count; i++)
		close(stdio->fds[i]);
	if (stdio->new_terminal)
		close(take_fd(&stdio->terminal));
	detach_stdio(true);
}

void stdio_restore(const struct stdio *stdio)
{
	struct termios now = { 0 };

	/* In the background, the terminal belongs to another job. */
	if (!stdio->restore_settings || tcgetattr(stdio->terminal, &now) ||
	    tcgetpgrp(stdio->terminal) != getpgrp())
		return;
	if (now.c_iflag != stdio->settings.c_iflag || now.c_oflag != stdio->settings.c_oflag ||
	    now.c_lflag != stdio->settings.c_lflag ||
	    memcmp(now.c_cc, stdio->settings.c_cc, sizeof(now.c_cc)) != 0)
		tcsetattr(stdio->terminal, TCSANOW, &stdio->settings);
}

int stdio_become_stand_in(const struct stdio *stdio, int log_fd)
{
	if (setsid() < 0 || (stdio->new_terminal && ioctl(stdio->terminal, TIOCSCTTY, 0)))
		return fail_errno("cannot start a session");
	/* With a terminal, an engine reads our standard error to its end before it goes on. */
	if (detach_stdio(!stdio->new_terminal) || (log_fd >= 0 && dup2(log_fd, STDERR_FILENO) < 0))
		return fail_errno("cannot open /dev/null");
	return 0;
}
