/*
 * The walk is a loop over one string. Following a symbolic link replaces that string with the
 * link's target and whatever was left, so there is no stack, trailing slashes keep their meaning,
 * and a file system can always be shown the whole rest of the way.
 */
#include "sentry/fs/walk.h"

#include <string.h>

#include "base/counters.h"
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/mount.h"
#include "sentry/task/task.h"

#define LINKS_MAX 40
#define WALK_SCOPED (WALK_BENEATH | WALK_IN_ROOT)

static const char *skip_slashes(const char *text)
{
	while (*text == '/')
		text++;
	return text;
}

/* `to` is borrowed. */
static int jump(struct walk *walk, const struct path *to)
{
	if ((walk->flags & WALK_NO_MOUNTS) && walk->at.mount && walk->at.mount != to->mount)
		return -EXDEV;
	path_set(&walk->at, to);
	return 0;
}

static int jump_to_root(struct walk *walk)
{
	return walk->flags & WALK_BENEATH ? -EXDEV : jump(walk, &walk->root);
}

static int start_at(struct walk *walk, int dirfd)
{
	struct file *file;

	if (dirfd == AT_FDCWD)
		return jump(walk, &walk->task->fs->cwd);
	file = fd_peek(walk->task->files, dirfd);
	if (!file)
		return -EBADF;
	if (walk->rest[0] && !inode_is_directory(file->inode))
		return -ENOTDIR;
	return jump(walk, &file->path);
}

int walk_start(struct walk *walk, struct task *task, int dirfd, const char *name, unsigned flags)
{
	bool absolute = name[0] == '/';

	walk->task = task;
	walk->flags = flags;
	walk->rest = name;
	if (!name[0] && !(flags & WALK_EMPTY))
		return -ENOENT;
	if (!absolute || (flags & WALK_IN_ROOT)) {
		int error = start_at(walk, dirfd);

		if (error)
			return error;
	}
	walk->root = path_get(flags & WALK_SCOPED && walk->at.dentry ? &walk->at : &task->fs->root);
	return absolute ? jump_to_root(walk) : 0;
}

void walk_release(struct walk *walk)
{
	path_put(&walk->at);
	path_put(&walk->root);
	free(walk->expansion);
}

static void catch_up(struct walk *walk)
{
	struct filesystem *fs = path_inode(&walk->at)->fs;

	if (fs->ops->catch_up && fs != walk->caught_up) {
		walk->caught_up = fs;
		fs->ops->catch_up(walk->task, fs);
	}
}

static void take_component(struct walk *walk)
{
	const char *start = skip_slashes(walk->rest);
	const char *end = strchrnul(start, '/');
	size_t length = end - start;

	walk->too_long = length > NAME_MAX;
	length = min_t(size_t, length, NAME_MAX);
	memcpy(walk->name, start, length);
	walk->name[length] = '\0';
	walk->rest = end;
	walk->last = !*skip_slashes(end);
	walk->trailing_slash = walk->last && *end;

	if (length == 0)
		walk->kind = COMPONENT_NONE;
	else if (length == 1 && start[0] == '.')
		walk->kind = COMPONENT_DOT;
	else if (length == 2 && start[0] == '.' && start[1] == '.')
		walk->kind = COMPONENT_DOT_DOT;
	else
		walk->kind = COMPONENT_NAME;
}

struct dentry *walk_cached_child(struct walk *walk)
{
	const struct filesystem_ops *ops = path_inode(&walk->at)->fs->ops;
	struct dentry *child = walk->too_long ? NULL : dentry_find(walk->at.dentry, walk->name);

	if (!child || child->mounts)
		return child;
	if (child->stale || (ops->is_current && !ops->is_current(walk->task, child)))
		return NULL;
	return child;
}

struct dentry *walk_child(struct walk *walk)
{
	struct inode *directory = path_inode(&walk->at);
	struct dentry *child = walk_cached_child(walk);

	if (child) {
		counters.name_cache_hits++;
		return child->inode ? dentry_get(child) : err_ptr(-ENOENT);
	}
	if (walk->too_long)
		return err_ptr(dentry_is_removed(walk->at.dentry) ? -ENOENT : -ENAMETOOLONG);
	if (!directory->ops->lookup)
		return err_ptr(-ENOENT);

	counters.name_cache_misses++;
	child = directory->ops->lookup(walk->task, walk->at.dentry, walk->name,
				       skip_slashes(walk->rest));
	if (is_err(child) || child->inode)
		return child;
	dentry_put(child);
	return err_ptr(-ENOENT);
}

static int enter_mounts(struct walk *walk)
{
	while (walk->at.dentry->mounts) {
		struct mount *mount = mount_lookup(&walk->at);
		int error;

		if (!mount)
			break;
		error = jump(walk, &(struct path){ mount, mount->root });
		if (error)
			return error;
	}
	return 0;
}

static int step_up(struct walk *walk)
{
	struct path up = walk->at;
	int error;

	while (!path_equal(&up, &walk->root) && up.dentry == up.mount->root &&
	       up.mount->point.mount)
		up = up.mount->point;
	if (path_equal(&up, &walk->root) || !up.dentry->parent)
		return walk->flags & WALK_BENEATH ? -EXDEV : 0;

	up.dentry = up.dentry->parent;
	/* A rename can carry a directory out of a bind mount, or out of the walk's scope. */
	if (up.mount->root->parent && !dentry_is_within(up.dentry, up.mount->root))
		return -ENOENT;
	if ((walk->flags & WALK_SCOPED) && !path_is_within(&up, &walk->root))
		return -EXDEV;
	error = jump(walk, &up);
	return error ?: enter_mounts(walk);
}

/* Linux's protected_symlinks: a stranger's link in a directory like /tmp is not followed. */
static bool link_is_trap(const struct walk *walk, const struct inode *link)
{
	const struct attributes *directory = &path_inode(&walk->at)->attr;

	return walk->last && (directory->mode & S_ISVTX) && (directory->mode & S_IWOTH) &&
	       link->attr.uid != walk->task->cred->fsuid && link->attr.uid != directory->uid;
}

static int follow_magic_link(struct walk *walk, struct dentry *link)
{
	scoped_path struct path target = { 0 };
	int error = link->inode->ops->follow(walk->task, link, &target);

	if (error)
		return error;
	if (walk->flags & WALK_NO_MAGIC_LINKS)
		return -ELOOP;
	return walk->flags & WALK_SCOPED ? -EXDEV : jump(walk, &target);
}

static int expand_link(struct walk *walk, struct dentry *link)
{
	const struct inode_ops *ops = link->inode->ops;
	size_t rest_size = strlen(walk->rest) + 1;
	scoped_free char *text = malloc(PATH_MAX + rest_size);
	ssize_t length;

	if (!text)
		return -ENOMEM;
	length = ops->readlink ? ops->readlink(walk->task, link, text, PATH_MAX) : -EINVAL;
	if (length <= 0)
		return length ?: -ENOENT;
	memcpy(text + length, walk->rest, rest_size);
	free(walk->expansion);
	walk->rest = walk->expansion = take(text);
	if (walk->rest[0] == '/')
		return jump_to_root(walk) ?: WALK_EXPANDED;
	return WALK_EXPANDED;
}

static int follow_link(struct walk *walk, struct dentry *link)
{
	if (++walk->links > LINKS_MAX)
		return -ELOOP;
	if (link_is_trap(walk, link->inode))
		return -EACCES;
	if ((walk->flags & WALK_NO_LINKS) || (walk->at.mount->flags & MOUNT_NO_SYMLINKS))
		return -ELOOP;
	return link->inode->ops->follow ? follow_magic_link(walk, link) : expand_link(walk, link);
}

static int step_down(struct walk *walk)
{
	scoped_dentry struct dentry *child = walk_child(walk);
	bool follow = !walk->last || walk->trailing_slash || (walk->flags & WALK_FOLLOW);

	if (is_err(child))
		return ptr_err(child);
	if (follow && S_ISLNK(child->inode->attr.mode) && !child->mounts)
		return follow_link(walk, child);
	dentry_put(walk->at.dentry);
	walk->at.dentry = take(child);
	return enter_mounts(walk);
}

int walk_step(struct walk *walk)
{
	switch (walk->kind) {
	case COMPONENT_NAME:
		return step_down(walk);
	case COMPONENT_DOT_DOT:
		return step_up(walk);
	default:
		return 0;
	}
}

int walk_to_last(struct walk *walk)
{
	for (;;) {
		int error;

		take_component(walk);
		if (walk->kind == COMPONENT_NONE)
			return 0;
		if (!inode_is_directory(path_inode(&walk->at)))
			return -ENOTDIR;
		catch_up(walk);
		if (walk->may_search && !walk->may_search(walk))
			return -EAGAIN;
		error = inode_permission(walk->task, path_inode(&walk->at), X_OK);
		if (error || walk->last)
			return error;
		error = walk_step(walk);
		if (error < 0)
			return error;
	}
}

int walk_to_parent(struct walk *walk, struct task *task, int dirfd, const char *name)
{
	return walk_start(walk, task, dirfd, name, 0) ?: walk_to_last(walk);
}

int walk_to_end(struct walk *walk)
{
	int error;

	do
		error = walk_to_last(walk) ?: walk_step(walk);
	while (error == WALK_EXPANDED);
	if (error)
		return error;

	if ((walk->trailing_slash || (walk->flags & WALK_DIRECTORY)) &&
	    !inode_is_directory(path_inode(&walk->at)))
		return -ENOTDIR;
	catch_up(walk);
	return 0;
}

int path_lookup(struct task *task, int dirfd, const char *name, unsigned flags, struct path *result)
{
	scoped_walk struct walk walk = { 0 };
	int error = walk_start(&walk, task, dirfd, name, flags) ?: walk_to_end(&walk);

	if (!error)
		*result = path_get(&walk.at);
	return error;
}

int path_from_guest(struct task *task, char *to, guest_addr from)
{
	ssize_t length = copy_string_from_guest(task, to, from, PATH_MAX);

	return length < 0 ? length : 0;
}

int path_lookup_guest(struct task *task, int dirfd, guest_addr name, unsigned flags,
		      struct path *result)
{
	PATH_BUFFER(copy);

	return path_from_guest(task, copy, name) ?: path_lookup(task, dirfd, copy, flags, result);
}
