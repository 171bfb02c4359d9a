#include "runsc-compat/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/control.h"

int relay_open(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	int fd = signalfd(-1, &all, SFD_CLOEXEC);

	return fd < 0 ? fail_errno("cannot make a signalfd") : fd;
}

void relay_reset_signals(void)
{
	sigset_t none;

	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

void relay_one(int signals, int control, pid_t pid)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD ||
	    info.ssi_signo == SIGPIPE)
		return;

	struct control_request request = {
		.version = CONTROL_VERSION,
		.kind = info.ssi_code == SI_KERNEL ? CONTROL_TERMINAL_SIGNAL : CONTROL_SIGNAL,
		.pid = pid,
		.signal = (int)info.ssi_signo,
	};

	if (write(control, &request, sizeof(request)) < 0)
		log_debug("signal %d came after the sandbox had ended", request.signal);
}

static void serve_until_signal(int signals, struct relay_service *service)
{
	struct pollfd events[] = { { signals, POLLIN }, { service->fd, POLLIN } };

	while (service->fd >= 0 && !events[0].revents)
		if (poll(events, ARRAY_SIZE(events), -1) > 0 && events[1].revents &&
		    !service->serve())
			service->fd = -1;
}

int relay_until_exit(int signals, int control, pid_t child, struct relay_service *service)
{
	for (;;) {
		int status;
		pid_t ended = waitpid(-1, &status, WNOHANG | __WALL);

		if (ended == child)
			return status;
		if (ended < 0)
			return W_EXITCODE(0, SIGKILL);
		if (ended)
			continue;
		if (service)
			serve_until_signal(signals, service);
		relay_one(signals, control, CONTROL_INIT_PID);
	}
}

int relay_until_reply(int signals, int control, pid_t pid, int replies)
{
	struct pollfd events[] = { { replies, POLLIN }, { signals, POLLIN } };
	struct control_reply reply;

	while (!events[0].revents)
		if (poll(events, ARRAY_SIZE(events), -1) > 0 && events[1].revents)
			relay_one(signals, control, pid);
	/* With no word, the process went down with its sandbox. */
	if (read(replies, &reply, sizeof(reply)) != sizeof(reply))
		return STATUS_SIGNALLED + SIGKILL;
	return (uint8_t)reply.value;
}

int shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? STATUS_SIGNALLED + WTERMSIG(wait_status)
					: WEXITSTATUS(wait_status);
}
