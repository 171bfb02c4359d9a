/*
 * A Unix socket can be sent through a Unix socket, so sockets can come to hold the only references
 * to one another. The collector finds them by trial: a socket is a suspect if every reference to
 * its file is in some queue. Discount the references in the suspects' own queues; a suspect with
 * any left can still be received by someone, and so can all that its queue holds. The rest never
 * will be, and emptying their queues closes them.
 */
#include "sentry/net/rights.h"

#include "base/poller.h"
#include "sentry/fs/fd_table.h"
#include "sentry/net/packet.h"
#include "sentry/net/unix.h"

#include "base/alloc.h"

/* Lets one collection serve a burst of closes. */
#define COLLECTION_DELAY (10 * NS_PER_MS)

static size_t files_in_flight;
static DEFINE_LIST(sockets_in_flight);

static struct flight *flight_of(const struct file *file)
{
	struct socket *socket = socket_of_file(file);

	return socket && socket_is_unix(socket) ? &unix_of(socket)->flight : NULL;
}

static struct unix_socket *flight_socket(struct flight *flight)
{
	return container_of(flight, struct unix_socket, flight);
}

static void for_each_queued(struct unix_socket *holder, void (*visit)(struct flight *flight))
{
	list_for_each(struct packet, packet, &holder->socket.packets, link) {
		for (unsigned i = 0; packet->rights && i < packet->rights->count; i++) {
			struct flight *flight = flight_of(packet->rights->files[i]);

			if (flight && flight->suspect)
				visit(flight);
		}
	}
}

/* A listener also holds whatever was sent to the connections that it has yet to accept. */
static void for_each_held(struct flight *flight, void (*visit)(struct flight *flight))
{
	struct unix_socket *holder = flight_socket(flight);

	for_each_queued(holder, visit);
	list_for_each(struct unix_socket, waiting, &holder->backlog, backlog_link)
		for_each_queued(waiting, visit);
}

static void discount(struct flight *flight)
{
	flight->from_outside--;
}

/* Moves it to the end of the list that is being walked, so that its queue is visited in turn. */
static void acquit(struct flight *flight)
{
	flight->suspect = false;
	list_remove(&flight->link);
	list_append(&sockets_in_flight, &flight->link);
}

static void find_garbage(struct list *suspects)
{
	list_for_each_safe(struct flight, flight, &sockets_in_flight, link) {
		if (flight_socket(flight)->socket.file->ref.count != flight->count)
			continue;
		flight->suspect = true;
		flight->from_outside = flight->count;
		list_remove(&flight->link);
		list_append(suspects, &flight->link);
	}
	list_for_each(struct flight, flight, suspects, link)
		for_each_held(flight, discount);
	list_for_each_safe(struct flight, flight, suspects, link) {
		if (flight->from_outside)
			acquit(flight);
	}
	list_for_each(struct flight, flight, &sockets_in_flight, link)
		for_each_held(flight, acquit);
}

static void collect(struct timer *timer)
{
	DEFINE_LIST(garbage);

	find_garbage(&garbage);
	while (!list_empty(&garbage)) {
		struct flight *flight = list_first(&garbage, struct flight, link);
		struct unix_socket *holder = flight_socket(flight);
		struct file *file = file_get(holder->socket.file);

		acquit(flight);
		packet_purge(&holder->socket);
		list_for_each(struct unix_socket, waiting, &holder->backlog, backlog_link)
			packet_purge(&waiting->socket);
		file_put(file);
		unix_wake_stalled();
	}
}

void rights_collect_soon(void)
{
	static struct timer timer = { .expired = collect };

	if (!timer.running && !list_empty(&sockets_in_flight))
		timer_start(&timer, deadline_after(COLLECTION_DELAY));
}

static bool too_many_in_flight(const struct task *task)
{
	return files_in_flight > task_rlimit(task, RLIMIT_NOFILE) &&
	       !task_capable(task, CAP_SYS_RESOURCE) && !task_capable(task, CAP_SYS_ADMIN);
}

int rights_add(struct task *task, struct rights **rights, const int *fds, size_t count)
{
	unsigned had = *rights ? (*rights)->count : 0;

	if (!count)
		return 0;
	if (count > RIGHTS_MAX - had)
		return -EINVAL;
	if (!had && too_many_in_flight(task)) {
		rights_collect_soon();
		return -ETOOMANYREFS;
	}

	struct rights *grown = realloc(*rights, size_with(grown, files, had + count));

	if (!grown)
		return -ENOMEM;
	grown->count = had;
	*rights = grown;
	for (size_t i = 0; i < count; i++) {
		struct file *file = fd_get_any(task->files, fds[i]);

		if (!file)
			return -EBADF;

		struct flight *flight = flight_of(file);

		if (flight && flight->count++ == 0)
			list_append(&sockets_in_flight, &flight->link);
		grown->files[grown->count++] = file;
		files_in_flight++;
	}
	return 0;
}

void rights_install(struct task *task, const struct rights *rights, struct message *message)
{
	size_t room = message_control_room(message) / sizeof(int), count = 0;
	int fds[RIGHTS_MAX];

	for (; count < rights->count && count < room; count++) {
		fds[count] = fd_install(task, file_get(rights->files[count]),
					message->flags & MSG_CMSG_CLOEXEC);
		if (fds[count] < 0)
			break;
	}
	if (count)
		message_add_control(message, SOL_SOCKET, SCM_RIGHTS, fds, count * sizeof(int));
	if (count < rights->count)
		message->result_flags |= MSG_CTRUNC;
}

void rights_free(struct rights *rights)
{
	if (!rights)
		return;
	for (unsigned i = 0; i < rights->count; i++) {
		struct flight *flight = flight_of(rights->files[i]);

		if (flight && --flight->count == 0)
			list_remove(&flight->link);
		files_in_flight--;
		file_put(rights->files[i]);
	}
	free(rights);
}
