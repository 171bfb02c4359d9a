#include "gofer/server/place.h"

#include <fcntl.h>
#include <string.h>

#include "gofer/server/guard.h"

static bool is_component(const char *name)
{
	return !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static const char *purpose_of(unsigned op)
{
	static const char *const words[GOFER_OP_LIMIT] = {
		[GOFER_OPEN] = "open",	   [GOFER_CREATE] = "create", [GOFER_LINK] = "link",
		[GOFER_RENAME] = "rename", [GOFER_REMOVE] = "remove",
	};

	return words[op] ?: "change";
}

int gofer_place_take(struct gofer_exchange *exchange, gofer_handle handle, enum gofer_intent intent,
		     struct gofer_place *place)
{
	place->name = gofer_take_string(exchange, NAME_MAX);
	if (!place->name || !is_component(place->name))
		return -EINVAL;

	struct gofer_node *node = gofer_node_use(handle);

	if (is_err(node))
		return ptr_err(node);
	place->node = node;
	place->purpose = purpose_of(exchange->op);
	if (guard_is_active())
		gofer_node_path(node, &place->path);
	if (place->path.bytes && *place->name)
		gofer_path_append(&place->path, place->name);
	return place->path.failed ? -ENOMEM : guard_place(place, intent);
}

void gofer_place_release(struct gofer_place *place)
{
	text_release(&place->path);
	if (place->node)
		gofer_node_done(take(place->node));
}

int gofer_place_open(const struct gofer_place *place, int flags)
{
	if (!*place->name)
		return host_result(fcntl(place->node->fd, F_DUPFD_CLOEXEC, 0));
	return host_result(
		openat(place->node->fd, place->name, flags | O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

static int hold(struct gofer_object *object)
{
	object->fd = gofer_place_open(&object->place, 0);

	int error = object->fd < 0 ? object->fd
				   : gofer_attributes_read(object->fd, "", &object->attributes);

	if (error)
		return error;
	/* A single file of procfs can be mounted anywhere. */
	if (object->attributes.device != object->place.node->device &&
	    gofer_storage_of(object->fd) == GOFER_STORAGE_PROCESSES)
		return -EACCES;
	return 0;
}

int gofer_object_hold(struct gofer_object *object, enum gofer_intent intent)
{
	return hold(object) ?: guard_object(object, intent);
}

int gofer_object_take(struct gofer_exchange *exchange, const struct gofer_target *target,
		      enum gofer_intent intent, struct gofer_object *object)
{
	int error =
		gofer_place_take(exchange, target->handle, intent, &object->place) ?: hold(object);

	if (!error && target->inode && target->inode != object->attributes.inode)
		error = -ESTALE;
	return error ?: guard_object(object, intent);
}

void gofer_object_release(struct gofer_object *object)
{
	if (object->fd >= 0)
		close(take_fd(&object->fd));
	gofer_place_release(&object->place);
}

int gofer_object_open(const struct gofer_object *object, int flags)
{
	switch (object->attributes.mode & S_IFMT) {
	case S_IFIFO:
		flags |= O_NONBLOCK;
		break;
	case S_IFREG:
	case S_IFDIR:
		break;
	default:
		return -EACCES;
	}
	return host_result(open(descriptor_path(object->fd).text, flags | O_CLOEXEC));
}

int gofer_object_describe(const struct gofer_object *object, struct gofer_exchange *exchange)
{
	return gofer_attributes_read(object->fd, "",
				     gofer_reply(exchange, sizeof(struct gofer_attributes)));
}
