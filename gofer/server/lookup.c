/* Operations that find, describe and open files. */
#include <fcntl.h>
#include <sys/vfs.h>

#include "gofer/server/guard.h"
#include "gofer/server/operations.h"
#include "gofer/server/place.h"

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

static enum gofer_intent intent_of(uint64_t flags)
{
	if (flags & (O_ACCMODE | O_TRUNC))
		return GOFER_INTENT_WRITE;
	return flags & GOFER_OPEN_TO_RUN ? GOFER_INTENT_RUN : GOFER_INTENT_READ;
}

static long serve_open(struct gofer_exchange *exchange)
{
	const struct gofer_open *request = exchange->body;
	struct gofer_attributes *attributes = gofer_reply(exchange, sizeof(*attributes));
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	enum gofer_intent intent = intent_of(request->flags);

	if (request->flags & ~(O_ACCMODE | O_TRUNC | GOFER_OPEN_TO_RUN))
		return -EINVAL;

	int error = gofer_object_take(exchange, &request->target, intent, &object);

	if (!error && S_ISDIR(object.attributes.mode))
		error = -EISDIR;
	if (!error && intent == GOFER_INTENT_WRITE)
		error = guard_obstacle(&object.place, object.attributes.mode);
	if (error)
		return error;

	int fd = gofer_object_open(&object, request->flags & (O_ACCMODE | O_TRUNC));

	if (fd < 0)
		return fd;
	exchange->reply_fd = fd;
	*attributes = object.attributes;
	if (request->flags & O_TRUNC)
		gofer_attributes_read(fd, "", attributes);
	return guard_is_program(&object) ? GOFER_DO_NOT_CACHE : 0;
}

const struct gofer_operation gofer_lookup_operations[] = {
	{ GOFER_ATTACH, sizeof(struct gofer_attach), serve_attach },
	{ GOFER_WALK, sizeof(struct gofer_target), serve_walk },
	{ GOFER_STAT, sizeof(struct gofer_target), serve_stat },
	{ GOFER_STATFS, sizeof(struct gofer_target), serve_statfs },
	{ GOFER_READLINK, sizeof(struct gofer_target), serve_readlink },
	{ GOFER_OPEN, sizeof(struct gofer_open), serve_open },
	{ 0 },
};
