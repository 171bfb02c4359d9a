/* Operations that find, describe and open files. */
#include <fcntl.h>
#include <sys/vfs.h>

#include "gofer/server/operations.h"
#include "gofer/server/place.h"

static long serve_changes(struct gofer_exchange *exchange)
{
	exchange->reply_fd = fcntl(gofer_nodes_changes(), F_DUPFD_CLOEXEC, 0);
	return exchange->reply_fd < 0 ? -errno : 0;
}

static long serve_attach(struct gofer_exchange *exchange)
{
	const struct gofer_attach *request = exchange->body;

	return gofer_node_attach(request->export,
				 gofer_reply(exchange, sizeof(struct gofer_entry)));
}

/* Appends the text to the reply, without a NUL. */
static int append_link(struct gofer_exchange *exchange, int fd, const char *name)
{
	ssize_t length =
		readlinkat(fd, name, (char *)exchange->reply + exchange->reply_size, PATH_MAX - 1);

	if (length < 0)
		return -errno;
	exchange->reply_size += length;
	return 0;
}

static int walk_one(struct gofer_exchange *exchange, gofer_handle directory,
		    struct gofer_entry *entry)
{
	scoped_place struct gofer_place place = { 0 };
	int error = gofer_place_take(exchange, directory, GOFER_INTENT_INSPECT, &place);

	if (error)
		return error;
	if (!*place.name)
		return -EINVAL;
	entry->watch = GOFER_UNWATCHED;
	error = gofer_attributes_read(place.node->fd, place.name, &entry->attributes);
	if (error)
		return error;
	if (S_ISDIR(entry->attributes.mode))
		return gofer_node_enter(place.node, place.name,
					gofer_place_open(&place, O_DIRECTORY), entry);
	/* If this fails the sentry finds no text, and asks for it by itself. */
	if (S_ISLNK(entry->attributes.mode))
		append_link(exchange, place.node->fd, place.name);
	return 0;
}

static long serve_walk(struct gofer_exchange *exchange)
{
	const struct gofer_target *start = exchange->body;
	struct gofer_walked *walked = gofer_reply(exchange, sizeof(*walked));
	gofer_handle directory = start->handle;

	do {
		walked->error = walk_one(exchange, directory, &walked->entries[walked->count]);
		if (walked->error)
			break;
		directory = walked->entries[walked->count++].handle;
	} while (directory != GOFER_NO_HANDLE && exchange->data_size &&
		 walked->count < GOFER_WALK_MAX);
	return 0;
}

static long serve_stat(struct gofer_exchange *exchange)
{
	const struct gofer_target *target = exchange->body;
	struct gofer_attributes *attributes = gofer_reply(exchange, sizeof(*attributes));
	scoped_place struct gofer_place place = { 0 };
	int error = gofer_place_take(exchange, target->handle, GOFER_INTENT_INSPECT, &place);

	if (!error)
		error = gofer_attributes_read(place.node->fd, place.name, attributes);
	if (!error && target->inode && target->inode != attributes->inode)
		error = -ESTALE;
	return error;
}

static long serve_statfs(struct gofer_exchange *exchange)
{
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	int error = gofer_object_take(exchange, exchange->body, GOFER_INTENT_INSPECT, &object);

	return error
		       ?: host_result(
				  fstatfs(object.fd, gofer_reply(exchange, sizeof(struct statfs))));
}

static long serve_readlink(struct gofer_exchange *exchange)
{
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	int error = gofer_object_take(exchange, exchange->body, GOFER_INTENT_INSPECT, &object);

	return error ?: append_link(exchange, object.fd, "");
}

static long serve_open(struct gofer_exchange *exchange)
{
	const struct gofer_open *request = exchange->body;
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;

	if (request->flags & ~(uint64_t)(O_ACCMODE | O_TRUNC))
		return -EINVAL;

	bool writes = request->flags & (O_ACCMODE | O_TRUNC);
	int error = gofer_object_take(exchange, &request->target,
				      writes ? GOFER_INTENT_WRITE : GOFER_INTENT_READ, &object);

	if (error)
		return error;
	if (S_ISDIR(object.attributes.mode))
		return -EISDIR;

	int fd = gofer_object_open(&object, request->flags);

	if (fd < 0)
		return fd;
	exchange->reply_fd = fd;
	if (request->flags & O_TRUNC)
		return gofer_object_describe(&object, exchange);
	*(struct gofer_attributes *)gofer_reply(exchange, sizeof(object.attributes)) =
		object.attributes;
	return 0;
}

const struct gofer_operation gofer_lookup_operations[] = {
	{ GOFER_CHANGES, 0, serve_changes },
	{ GOFER_ATTACH, sizeof(struct gofer_attach), serve_attach },
	{ GOFER_WALK, sizeof(struct gofer_target), serve_walk },
	{ GOFER_STAT, sizeof(struct gofer_target), serve_stat },
	{ GOFER_STATFS, sizeof(struct gofer_target), serve_statfs },
	{ GOFER_READLINK, sizeof(struct gofer_target), serve_readlink },
	{ GOFER_OPEN, sizeof(struct gofer_open), serve_open },
	{ 0 },
};
