/*
 * Requests to the gofer about sockets.
 *
 * Closing a socket may not block, so the gofer is told afterwards, by a worker. Until then its copy
 * keeps the port in use. A later request therefore first sees every earlier close through.
 */
#include <string.h>

#include "base/poller.h"
#include "base/ring.h"
#include "sentry/net/host_socket.h"
#include "sentry/task/run.h"

#define CLOSES_PER_REQUEST 256

static struct ring closes;
static unsigned closes_under_way;
static bool worker_is_due;
static struct waitq closes_done = WAITQ_INIT(closes_done);

static void send_closes(void)
{
	closes_under_way++;
	while (closes.length) {
		gofer_handle handles[CLOSES_PER_REQUEST];
		struct gofer_call call = {
			GOFER_SOCKET_CLOSE,
			.data = { { handles, ring_take(&closes, handles, sizeof(handles)) } },
		};

		gofer_call(&call);
	}
	if (--closes_under_way == 0)
		waitq_wake(&closes_done);
}

static void run_worker(void *unused)
{
	worker_is_due = false;
	send_closes();
}

void host_request_close(gofer_handle handle)
{
	if (handle == GOFER_NO_HANDLE || !ring_append(&closes, &handle, sizeof(handle)))
		return;
	if (!worker_is_due)
		worker_is_due = worker_run(run_worker, NULL) == 0;
}

int host_request_settle(struct task *task)
{
	if (closes.length)
		send_closes();
	while (closes_under_way) {
		if (waitq_wait_killable(task, &closes_done))
			return -EINTR;
	}
	return 0;
}

long host_request(struct task *task, struct gofer_call *call)
{
	return host_request_settle(task) ?: gofer_call(call);
}

int host_request_create(struct task *task, struct socket *socket)
{
	struct gofer_socket_create kind = { socket->family, socket->type, socket->protocol };
	int fd = -1;
	struct gofer_call call = { GOFER_SOCKET_CREATE, GOFER_BODY(&kind), .fd = &fd };
	long handle = host_request(task, &call);

	return handle < 0 ? (int)handle : host_socket_attach(socket, fd, handle);
}

int host_request_address(struct task *task, struct socket *socket, unsigned op,
			 const struct socket_address *address)
{
	struct gofer_socket_address request = { socket->host->handle, address->length,
						address->storage };
	struct gofer_call call = { op, GOFER_BODY(&request) };
	int error = (int)host_request(task, &call);

	if (!error && op == GOFER_SOCKET_CONNECT && socket->type == SOCK_STREAM)
		socket->host->handle = GOFER_NO_HANDLE;
	return error;
}

int host_request_listen(struct task *task, struct socket *socket, unsigned backlog)
{
	struct gofer_socket_listen request = { socket->host->handle, backlog };
	struct gofer_call call = { GOFER_SOCKET_LISTEN, GOFER_BODY(&request) };
	int error = (int)host_request(task, &call);

	if (error)
		return error;
	socket->host->handle = GOFER_NO_HANDLE;
	return host_socket_watch(socket);
}

/* `offset` is in the call's body. */
static int gather_parts(struct gofer_call *call, uint64_t *offset, struct text *text)
{
	scoped_free char *part = malloc(GOFER_NETWORK_PART);

	if (!part)
		return -ENOBUFS;
	call->reply = part;
	call->reply_capacity = GOFER_NETWORK_PART;
	do {
		long error = gofer_call(call);

		if (error)
			return (int)error;
		text_append(text, part, call->reply_size);
		*offset += call->reply_size;
	} while (call->reply_size == GOFER_NETWORK_PART && !text->failed);
	return text->failed ? -ENOBUFS : 0;
}

int host_request_dump(struct gofer_network_dump request, struct text *messages)
{
	struct gofer_call call = { GOFER_NETWORK_DUMP, GOFER_BODY(&request) };

	return gather_parts(&call, &request.offset, messages);
}

int host_request_file(const char *path, struct text *text)
{
	struct gofer_network_read request = { 0 };
	struct gofer_call call = { GOFER_NETWORK_READ, GOFER_BODY(&request),
				   .data = { { (void *)path, strlen(path) + 1 } } };

	return gather_parts(&call, &request.offset, text);
}
