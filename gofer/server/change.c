/* Operations that change names and attributes. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "gofer/server/guard.h"
#include "gofer/server/operations.h"
#include "gofer/server/place.h"

/*
 * Gives a new file to its guest owner and describes it. Where the gofer may not chown, the file
 * stays the gofer's. The set-id bits come last, so that they never stand for the wrong owner.
 */
static int settle_new_file(int fd, const struct gofer_create *request,
			   struct gofer_attributes *attributes)
{
	int error = gofer_attributes_read(fd, "", attributes);
	bool owned = attributes->uid == request->uid && attributes->gid == request->gid;
	bool set_id = request->mode & (S_ISUID | S_ISGID) & ~attributes->mode;

	if (error || (owned && !set_id))
		return error;
	if (!owned)
		owned = fchownat(fd, "", request->uid, request->gid, AT_EMPTY_PATH) == 0;
	if (owned && set_id && !S_ISLNK(attributes->mode))
		chmod(descriptor_path(fd).text, request->mode & ALLPERMS);
	return gofer_attributes_read(fd, "", attributes);
}

static mode_t first_permissions(const struct gofer_create *request)
{
	return request->mode & (ACCESSPERMS | S_ISVTX);
}

static int create_regular(struct gofer_exchange *exchange, const struct gofer_place *place,
			  struct gofer_entry *entry)
{
	const struct gofer_create *request = exchange->body;
	bool named = *place->name;
	int flags =
		(request->flags & O_ACCMODE) | O_CLOEXEC | (named ? O_CREAT | O_EXCL : O_TMPFILE);
	int fd = openat(place->node->fd, named ? place->name : ".", flags,
			first_permissions(request));

	if (fd < 0)
		return -errno;
	exchange->reply_fd = fd;

	int error = settle_new_file(fd, request, &entry->attributes);

	if (error || named)
		return error;
	return gofer_node_pin(place->node,
			      host_result(open(descriptor_path(fd).text, O_PATH | O_CLOEXEC)),
			      entry);
}

static int make_name(struct gofer_exchange *exchange, const struct gofer_place *place)
{
	const struct gofer_create *request = exchange->body;
	mode_t type = request->mode & S_IFMT, permissions = first_permissions(request);

	if (type == S_IFDIR)
		return host_result(mkdirat(place->node->fd, place->name, permissions));
	if (type != S_IFLNK)
		return host_result(mknodat(place->node->fd, place->name, type | permissions,
					   request->represented_device));

	const char *text = gofer_take_string(exchange, PATH_MAX - 1);

	return text ? host_result(symlinkat(text, place->node->fd, place->name)) : -EINVAL;
}

static bool holds_only_dots(int directory)
{
	enum {
		SHORTEST_RECORD = 24
	};
	char records[2 * sizeof(struct dirent64)];

	return getdents64(directory, records, sizeof(records)) == 2L * SHORTEST_RECORD;
}

static long serve_create(struct gofer_exchange *exchange)
{
	const struct gofer_create *request = exchange->body;
	struct gofer_entry *entry = gofer_reply(exchange, sizeof(*entry));
	scoped_place struct gofer_place place = { 0 };
	int error = gofer_place_take(exchange, request->directory, GOFER_INTENT_CREATE, &place);

	if (!error)
		error = guard_obstacle(&place, request->mode);
	if (error)
		return error;
	entry->watch = GOFER_UNWATCHED;
	if (S_ISREG(request->mode))
		return create_regular(exchange, &place, entry);
	guard_lock_names();
	error = make_name(exchange, &place);
	guard_unlock_names();
	if (error)
		return error;

	scoped_close int fd = gofer_place_open(&place, S_ISDIR(request->mode) ? O_DIRECTORY : 0);

	error = fd < 0 ? fd : settle_new_file(fd, request, &entry->attributes);
	if (error || !S_ISDIR(request->mode))
		return error;

	scoped_close int listing = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	error = gofer_node_enter(place.node, place.name, take_fd(&fd), entry);
	entry->empty = listing >= 0 && holds_only_dots(listing);
	return error;
}

static int take_destination(struct gofer_exchange *exchange, const struct gofer_place *from,
			    struct gofer_place *to)
{
	const struct gofer_move *request = exchange->body;
	int error = gofer_place_take(exchange, request->to, GOFER_INTENT_MOVE, to);

	if (error)
		return error;
	return from->node->export == to->node->export ? 0 : -EXDEV;
}

static int link_held(int fd, const struct gofer_place *to)
{
	/* Before Linux 6.10 the short way takes a capability, and gives ENOENT without it. */
	int error = host_result(linkat(fd, "", to->node->fd, to->name, AT_EMPTY_PATH));

	if (error != -ENOENT)
		return error;
	/* What is followed is the descriptor's own link in /proc, and nothing beyond it. */
	return host_result(linkat(AT_FDCWD, descriptor_path(fd).text, to->node->fd, to->name,
				  AT_SYMLINK_FOLLOW));
}

static long serve_link(struct gofer_exchange *exchange)
{
	const struct gofer_move *request = exchange->body;
	scoped_object struct gofer_object from = GOFER_NO_OBJECT;
	scoped_place struct gofer_place to = { 0 };
	int error = gofer_object_take(exchange, &request->from, GOFER_INTENT_MOVE, &from);

	if (!error)
		error = take_destination(exchange, &from.place, &to)
				?: guard_move(&from, &to, true);
	if (error)
		return error;
	return link_held(from.fd, &to) ?: gofer_object_describe(&from, exchange);
}

/* Returns a descriptor, or a negative number if none is wanted or to be had. */
static int hold_victim(const struct gofer_place *place, uint64_t flags)
{
	return flags & GOFER_PIN_VICTIM ? gofer_place_open(place, 0) : -1;
}

/* The removal has happened, so a failure here only leaves the sentry without a handle. */
static void pin_victim(struct gofer_exchange *exchange, const struct gofer_place *place, int fd)
{
	gofer_handle *handle = gofer_reply(exchange, sizeof(*handle));
	struct gofer_entry entry;

	if (fd >= 0 && gofer_node_pin(place->node, fd, &entry) == 0)
		*handle = entry.handle;
}

/* What it was judged by has to be what is moved. */
static bool is_still_named(const struct gofer_object *object)
{
	struct gofer_attributes now;

	return gofer_attributes_read(object->place.node->fd, object->place.name, &now) == 0 &&
	       now.inode == object->attributes.inode && now.device == object->attributes.device;
}

/* With the names locked. `to` is an object only for an exchange, and otherwise just a place. */
static int rename_judged(const struct gofer_object *from, const struct gofer_object *to,
			 unsigned flags)
{
	if (guard_is_active() && (!is_still_named(from) || (to->fd >= 0 && !is_still_named(to))))
		return -ESTALE;
	if (renameat2(from->place.node->fd, from->place.name, to->place.node->fd, to->place.name,
		      flags))
		return -errno;
	if (S_ISDIR(from->attributes.mode))
		gofer_node_moved(to->place.node, to->place.name);
	if (S_ISDIR(to->attributes.mode))
		gofer_node_moved(from->place.node, from->place.name);
	return 0;
}

static long serve_rename(struct gofer_exchange *exchange)
{
	const struct gofer_move *request = exchange->body;
	unsigned flags = request->flags & (RENAME_NOREPLACE | RENAME_EXCHANGE);
	scoped_object struct gofer_object from = GOFER_NO_OBJECT, to = GOFER_NO_OBJECT;
	int error = gofer_object_take(exchange, &request->from, GOFER_INTENT_MOVE, &from)
			    ?: take_destination(exchange, &from.place, &to.place)
			    ?: guard_move(&from, &to.place, false);

	if (!error && flags & RENAME_EXCHANGE)
		error = gofer_object_hold(&to, GOFER_INTENT_MOVE)
				?: guard_move(&to, &from.place, false);
	if (error)
		return error;

	guard_lock_names();

	scoped_close int victim =
		flags & RENAME_EXCHANGE ? -1 : hold_victim(&to.place, request->flags);

	error = rename_judged(&from, &to, flags);
	/* Renaming a file onto itself does nothing, and a pin would take it from its rules. */
	if (!error && victim >= 0 && is_still_named(&from))
		close(take_fd(&victim));
	guard_unlock_names();
	if (!error)
		pin_victim(exchange, &to.place, take_fd(&victim));
	return error;
}

static long serve_remove(struct gofer_exchange *exchange)
{
	const struct gofer_remove *request = exchange->body;
	scoped_place struct gofer_place place = { 0 };
	int error = gofer_place_take(exchange, request->directory, GOFER_INTENT_WRITE, &place);

	if (error)
		return error;

	guard_lock_names();

	scoped_close int victim = hold_victim(&place, request->flags);

	error = host_result(unlinkat(place.node->fd, place.name, request->flags & AT_REMOVEDIR));
	guard_unlock_names();
	if (!error)
		pin_victim(exchange, &place, take_fd(&victim));
	return error;
}

static int set_attributes(const struct gofer_object *object, const struct gofer_setattr *request)
{
	struct descriptor_path path = descriptor_path(object->fd);
	struct timespec times[] = { { request->accessed.seconds, request->accessed.nanoseconds },
				    { request->modified.seconds, request->modified.nanoseconds } };

	if (request->which & GOFER_SET_MODE && S_ISLNK(object->attributes.mode))
		return -EOPNOTSUPP;
	if (request->which & GOFER_SET_SIZE && truncate(path.text, request->size) < 0)
		return -errno;
	if (request->which & GOFER_SET_OWNER &&
	    fchownat(object->fd, "", request->uid, request->gid, AT_EMPTY_PATH) < 0)
		return -errno;
	if (request->which & GOFER_SET_MODE && chmod(path.text, request->mode & ALLPERMS) < 0)
		return -errno;
	if (request->which & GOFER_SET_TIMES && utimensat(object->fd, "", times, AT_EMPTY_PATH) < 0)
		return -errno;
	return 0;
}

static long serve_setattr(struct gofer_exchange *exchange)
{
	const struct gofer_setattr *request = exchange->body;
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	int error = gofer_object_take(exchange, &request->target, GOFER_INTENT_WRITE, &object);

	if (!error)
		error = set_attributes(&object, request);
	return error ?: gofer_object_describe(&object, exchange);
}

static long serve_sync(struct gofer_exchange *exchange)
{
	const struct gofer_sync *request = exchange->body;
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	int error = gofer_object_take(exchange, &request->target, GOFER_INTENT_INSPECT, &object);

	if (error || object.place.node->export->read_only)
		return error;

	scoped_close int fd = gofer_object_open(&object, O_RDONLY);

	if (fd < 0)
		return fd;
	return host_result(request->whole_file_system ? syncfs(fd) : fsync(fd));
}

const struct gofer_operation gofer_change_operations[] = {
	{ GOFER_CREATE, sizeof(struct gofer_create), serve_create },
	{ GOFER_LINK, sizeof(struct gofer_move), serve_link },
	{ GOFER_RENAME, sizeof(struct gofer_move), serve_rename },
	{ GOFER_REMOVE, sizeof(struct gofer_remove), serve_remove },
	{ GOFER_SETATTR, sizeof(struct gofer_setattr), serve_setattr },
	{ GOFER_SYNC, sizeof(struct gofer_sync), serve_sync },
	{ 0 },
};
