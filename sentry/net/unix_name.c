/* The names of Unix sockets: files, and the abstract namespace, which is the sandbox's own. */
#include <stdio.h>
#include <string.h>

#include "sentry/fs/vfs.h"
#include "sentry/net/host_socket.h"
#include "sentry/net/unix.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
#define AUTOMATIC_DIGITS 5
#define AUTOMATIC_NAMES (1U << (4 * AUTOMATIC_DIGITS))

static struct hash_table abstract_names;

static bool is_abstract(const struct socket_address *name)
{
	return name->un.sun_path[0] == '\0';
}

/* The path, which may fill sun_path and have its terminator just past it. */
static const char *path_of(const struct socket_address *name)
{
	return (const char *)&name->storage + PATH_OFFSET;
}

int unix_check_address(const struct socket_address *address)
{
	bool fits = address->length > PATH_OFFSET && address->length <= sizeof(struct sockaddr_un);

	return fits && address->family == AF_UNIX ? 0 : -EINVAL;
}

/* Gives a path its terminator and its true length. */
static int parse_name(struct socket_address *name, const struct socket_address *given)
{
	if (unix_check_address(given))
		return -EINVAL;
	*name = (struct socket_address){ .length = given->length };
	memcpy(&name->storage, &given->storage, given->length);
	if (!is_abstract(name))
		name->length = PATH_OFFSET + strlen(path_of(name)) + 1;
	return 0;
}

/* Each type of socket has a namespace to itself. */
static uint64_t abstract_hash(const struct socket_address *name, int type)
{
	return hash_bytes(&name->storage, name->length, type);
}

static struct unix_socket *find_abstract(const struct socket_address *name, int type)
{
	hash_for_each_match(struct unix_socket, holder, &abstract_names, abstract_link,
			    abstract_hash(name, type)) {
		if (holder->socket.type == type && holder->name.length == name->length &&
		    memcmp(&holder->name.storage, &name->storage, name->length) == 0)
			return holder;
	}
	return NULL;
}

static int bind_abstract(struct unix_socket *self, const struct socket_address *name)
{
	if (unix_is_named(self))
		return -EINVAL;
	if (find_abstract(name, self->socket.type))
		return -EADDRINUSE;
	self->name = *name;
	self->abstract = true;
	hash_insert(&abstract_names, &self->abstract_link, abstract_hash(name, self->socket.type));
	return 0;
}

static int bind_automatically(struct unix_socket *self)
{
	static unsigned next;
	struct socket_address name = { PATH_OFFSET + 1 + AUTOMATIC_DIGITS, .family = AF_UNIX };

	for (unsigned i = 0; i < AUTOMATIC_NAMES && !unix_is_named(self); i++) {
		snprintf(name.un.sun_path + 1, AUTOMATIC_DIGITS + 1, "%0*x", AUTOMATIC_DIGITS,
			 next++ % AUTOMATIC_NAMES);
		bind_abstract(self, &name);
	}
	return unix_is_named(self) ? 0 : -ENOSPC;
}

int unix_name_for_credentials(struct unix_socket *self)
{
	if (!socket_number(&self->socket, OPTION_PASS_CREDENTIALS) || self->naming.held)
		return 0;
	return bind_automatically(self);
}

static int bind_path(struct task *task, struct unix_socket *self, const struct socket_address *name)
{
	scoped_path struct path path = { 0 };
	mode_t mode = S_IFSOCK | (self->socket.file->inode->attr.mode & MODE_PERMISSIONS);

	if (unix_is_named(self))
		return path_lookup(task, AT_FDCWD, path_of(name), 0, &path) ? -EINVAL : -EADDRINUSE;

	int error = vfs_mknod(task, AT_FDCWD, path_of(name), mode, 0, &path);

	if (error)
		return error == -EEXIST ? -EADDRINUSE : error;
	if (!self->bridged && unix_bridge_offer(task, &self->socket, &path)) {
		dentry_invalidate(path.dentry->parent, path.dentry->name);
		path_put(&path);
		error = path_lookup(task, AT_FDCWD, path_of(name), 0, &path);
		if (error || path_inode(&path)->socket) {
			host_socket_detach(&self->socket);
			return error == -ENOMEM ? error : -EADDRINUSE;
		}
	}
	self->name = *name;
	self->node = path_get(&path);
	path_inode(&path)->socket = self;
	return 0;
}

int unix_bind(struct task *task, struct socket *socket, const struct socket_address *address)
{
	struct unix_socket *self = unix_of(socket);
	bool automatic = address->length == PATH_OFFSET && address->family == AF_UNIX;
	struct socket_address name;
	int error = automatic ? 0 : parse_name(&name, address);

	if (!error)
		error = mutex_lock(task, &self->naming);
	if (error)
		return error;
	if (automatic)
		error = bind_automatically(self);
	else if (is_abstract(&name))
		error = bind_abstract(self, &name);
	else
		error = bind_path(task, self, &name);
	mutex_unlock(&self->naming);
	return error;
}

void unix_unbind(struct unix_socket *self)
{
	if (self->abstract)
		hash_remove(&abstract_names, &self->abstract_link);
	if (self->node.dentry)
		path_inode(&self->node)->socket = NULL;
	path_put(&self->node);
}

struct unix_socket *unix_find(struct task *task, const struct unix_socket *self,
			      const struct socket_address *address, struct path *unbound)
{
	scoped_path struct path path = { 0 };
	struct socket_address name;
	int error = parse_name(&name, address);

	if (error)
		return err_ptr(error);
	if (is_abstract(&name))
		return find_abstract(&name, self->socket.type) ?: err_ptr(-ECONNREFUSED);

	error = path_lookup(task, AT_FDCWD, path_of(&name), WALK_FOLLOW, &path);
	if (!error)
		error = inode_permission(task, path_inode(&path), W_OK);
	if (error)
		return err_ptr(error);
	if (!S_ISSOCK(path_inode(&path)->attr.mode))
		return err_ptr(-ECONNREFUSED);

	struct unix_socket *bound = path_inode(&path)->socket;

	if (!bound) {
		path_set(unbound, &path);
		return NULL;
	}
	return bound->socket.type == self->socket.type ? bound : err_ptr(-EPROTOTYPE);
}
