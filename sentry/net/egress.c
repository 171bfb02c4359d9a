#include "sentry/net/egress.h"

#include <string.h>

#include "sentry/mm/mm.h"
#include "sentry/net/host_socket.h"

static void take_verdict(struct poll_watch *watch, unsigned events)
{
	struct egress_wait *wait = container_of(watch, struct egress_wait, watch);
	warden_verdict verdict;
	ssize_t size = recv(watch->fd, &verdict, sizeof(verdict), 0);

	if (size < 0 && errno == EAGAIN)
		return;
	if (size != sizeof(verdict))
		verdict = -ENETDOWN;
	if (verdict) {
		egress_cancel(wait);
		wait->answered(wait, verdict);
		return;
	}
	poller_remove(watch);
	wait->pending = false;
	wait->answered(wait, watch->fd);
}

void egress_cancel(struct egress_wait *wait)
{
	if (!wait->pending)
		return;
	poller_remove(&wait->watch);
	close(wait->watch.fd);
	wait->pending = false;
}

/* The program goes with every request, for the rules that name one. */
static int submit(struct task *task, struct egress_wait *wait, struct gofer_call *call)
{
	scoped_close int fd = -1;
	char program[PATH_MAX] = "";

	if (task->mm->executable &&
	    path_format(&task->mm->executable->path, NULL, program, sizeof(program)) < 0)
		program[0] = '\0';
	call->data[1] = (struct iovec){ program, strlen(program) + 1 };
	call->fd = &fd;

	long error = gofer_call(call);

	if (error)
		return (int)error;
	wait->watch = (struct poll_watch){ fd, take_verdict };
	if (fcntl(fd, F_SETFL, O_NONBLOCK) || poller_add(&wait->watch, EPOLLIN))
		return -ENOBUFS;
	take_fd(&fd);
	wait->pending = true;
	return 0;
}

int egress_connect(struct task *task, struct egress_wait *wait, const struct endpoint *to)
{
	struct gofer_egress_connect request = { to->address, to->port };

	return submit(task, wait,
		      &(struct gofer_call){ GOFER_EGRESS_CONNECT, GOFER_BODY(&request) });
}

int egress_resolve(struct task *task, struct egress_wait *wait, const char *name,
		   bool wants_address)
{
	struct gofer_egress_resolve request = { wants_address };

	return submit(task, wait,
		      &(struct gofer_call){ GOFER_EGRESS_RESOLVE, GOFER_BODY(&request),
					    .data = { { (void *)name, strlen(name) + 1 } } });
}
