/* Start-up, and the way from a request to its handler. */
#include "gofer/server/server.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/server/lane.h"
#include "gofer/server/node.h"
#include "gofer/server/operations.h"

static const struct gofer_operation *operations[GOFER_OP_LIMIT];
static int descriptor_directory = -1;

int gofer_server_prepare(void)
{
	descriptor_directory = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return descriptor_directory < 0 ? -errno : 0;
}

void gofer_operations_add(const struct gofer_operation *table)
{
	for (; table->handle; table++) {
		ensure(table->op < GOFER_OP_LIMIT && table->body_size <= GOFER_BODY_MAX);
		operations[table->op] = table;
	}
}

const char *gofer_take_string(struct gofer_exchange *exchange, size_t limit)
{
	const char *string = exchange->data;
	size_t length = strnlen(string, exchange->data_size);

	if (length == exchange->data_size || length > limit)
		return NULL;
	exchange->data += length + 1;
	exchange->data_size -= length + 1;
	return string;
}

void *gofer_reply(struct gofer_exchange *exchange, size_t size)
{
	exchange->reply_size = size;
	return memset(exchange->reply, 0, size);
}

/* NULL if the request is too short. */
static const void *take_bytes(struct gofer_exchange *exchange, size_t size)
{
	const char *bytes = exchange->data;

	if (size > exchange->data_size)
		return NULL;
	exchange->data += size;
	exchange->data_size -= size;
	return bytes;
}

long gofer_dispatch(struct gofer_exchange *exchange)
{
	const struct gofer_request_header *header = take_bytes(exchange, sizeof(*header));

	if (!header || header->releases > GOFER_RELEASES_MAX || header->op >= GOFER_OP_LIMIT)
		return -EPROTO;

	const gofer_handle *releases = take_bytes(exchange, header->releases * sizeof(*releases));
	const struct gofer_operation *operation = operations[header->op];

	if (!releases)
		return -EPROTO;
	for (unsigned i = 0; i < header->releases; i++)
		gofer_node_release(releases[i]);
	if (!operation)
		return header->op == GOFER_NOTHING ? 0 : -ENOSYS;
	exchange->op = header->op;
	exchange->body = take_bytes(exchange, operation->body_size);
	return exchange->body ? operation->handle(exchange) : -EPROTO;
}

/* Returns how many descriptors the process may have. */
static size_t make_room_for_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	/* Once there are threads, each growth of the table waits for an RCU grace period. */
	int highest = fcntl(descriptor_directory, F_DUPFD_CLOEXEC,
			    (int)min_t(size_t, limit.rlim_cur, 2 * GOFER_OPEN_DIRECTORIES_MAX) - 1);

	if (highest >= 0)
		close(highest);
	return limit.rlim_cur;
}

int gofer_server_start(const struct gofer_lanes *ends)
{
	if (fchdir(descriptor_directory) < 0)
		return -errno;
	umask(0);
	/* Further arenas cost memory, and glibc makes calls of its own to size and trim them. */
	mallopt(M_ARENA_MAX, 1);
	gofer_nodes_init(make_room_for_descriptors());
	close(take_fd(&descriptor_directory));

	gofer_operations_add(gofer_lookup_operations);
	gofer_operations_add(gofer_list_operations);
	gofer_operations_add(gofer_change_operations);
	gofer_operations_add(gofer_xattr_operations);
	gofer_operations_add(gofer_fact_operations);
	gofer_operations_add(gofer_guard_operations);
	gofer_operations_add(gofer_pool_operations);
	return gofer_lanes_serve(ends);
}
