#include "sentry/fs/mount.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define UNNAMED_MOUNT_ID 1
#define MOUNT_POINT_MODE 0755

/* The linker marks the ends of the section. */
extern const struct filesystem_type *const __start_filesystem_types[] __attribute__((weak));
extern const struct filesystem_type *const __stop_filesystem_types[] __attribute__((weak));

static DEFINE_LIST(mounts);
static struct path sandbox_root;
static struct task *boot_task;

const struct filesystem_type *filesystem_type_at(size_t index)
{
	size_t count = __stop_filesystem_types - __start_filesystem_types;

	return index < count ? __start_filesystem_types[index] : NULL;
}

const struct filesystem_type *filesystem_type_find(const char *name)
{
	for (size_t i = 0;; i++) {
		const struct filesystem_type *type = filesystem_type_at(i);

		if (!type || strcmp(type->name, name) == 0)
			return type;
	}
}

const struct path *mount_root(void)
{
	return &sandbox_root;
}

struct mount *mount_of_unnamed(void)
{
	static struct mount unnamed = { .id = UNNAMED_MOUNT_ID };

	return &unnamed;
}

struct mount *mount_lookup(const struct path *point)
{
	list_for_each(struct mount, mount, &mounts, link) {
		if (path_equal(&mount->point, point))
			return mount;
	}
	return NULL;
}

void mount_sync_all(struct task *task)
{
	list_for_each(struct mount, mount, &mounts, link) {
		struct filesystem *fs = mount->root->inode->fs;

		if (fs->ops->sync && !(mount->flags & MOUNT_READ_ONLY))
			fs->ops->sync(task, fs);
	}
}

/* `point` is NULL for the first. Returns NULL without memory. */
static struct mount *mount_add(struct dentry *root, const char *source, const struct path *point,
			       unsigned flags)
{
	static int last_id = UNNAMED_MOUNT_ID;
	scoped_free struct mount *mount = new_object(struct mount);

	if (!mount)
		return NULL;
	mount->source = strdup(source && source[0] ? source : "none");
	if (!mount->source)
		return NULL;
	mount->id = ++last_id;
	mount->flags = flags;
	mount->root = dentry_get(root);
	if (point) {
		mount->point = path_get(point);
		point->dentry->mounts++;
		answers_withdraw_all();
	}
	list_append(&mounts, &mount->link);
	return take(mount);
}

struct task *vfs_boot_task(void)
{
	return boot_task;
}

static int make_boot_task(void)
{
	static struct process process;
	static struct task task;

	ref_init(&process.ref);
	for (int i = 0; i < RLIM_NLIMITS; i++)
		process.rlimits[i] = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	ref_init(&task.ref);
	task.process = &process;
	task.cred = cred_new();
	task.fs = fs_context_new();
	task.files = fd_table_new();
	if (!task.cred || !task.fs || !task.files)
		return -ENOMEM;
	task.cred->effective = task.cred->permitted = CAPABILITIES_ALL;
	task.fs->umask = 0;
	boot_task = &task;
	return 0;
}

int mount_set_root(struct filesystem *fs, const char *source, unsigned flags)
{
	struct mount *mount;

	if (!inode_is_directory(fs->root->inode))
		return -ENOTDIR;
	mount = mount_add(fs->root, source, NULL, flags);
	if (!mount)
		return -ENOMEM;
	sandbox_root = (struct path){ mount, dentry_get(fs->root) };
	return make_boot_task();
}

static int make_point(const char *target, bool directory)
{
	scoped_free char *name = strdup(target);

	if (!name)
		return -ENOMEM;
	for (char *slash = strchr(name + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		int error;

		*slash = '\0';
		error = vfs_mkdir(boot_task, AT_FDCWD, name, MOUNT_POINT_MODE);
		if (error && error != -EEXIST)
			return error;
		*slash = '/';
	}
	if (directory)
		return vfs_mkdir(boot_task, AT_FDCWD, name, MOUNT_POINT_MODE);
	return vfs_mknod(boot_task, AT_FDCWD, name, S_IFREG | MOUNT_POINT_MODE, 0, NULL);
}

static int find(const char *name, struct path *result)
{
	return path_lookup(boot_task, AT_FDCWD, name, WALK_FOLLOW, result);
}

static int mount_dentry(struct dentry *root, const char *source, const char *target, unsigned flags)
{
	bool directory = inode_is_directory(root->inode);
	scoped_path struct path point = { 0 };
	int error = find(target, &point);

	if (error == -ENOENT && target[0]) {
		error = make_point(target, directory);
		if (!error || error == -EEXIST)
			error = find(target, &point);
	}
	if (error)
		return error;
	if (inode_is_directory(path_inode(&point)) != directory)
		return -ENOTDIR;
	if (path_equal(&point, &sandbox_root))
		return -EBUSY;
	return mount_add(root, source, &point, flags) ? 0 : -ENOMEM;
}

int mount_filesystem(struct filesystem *fs, const char *source, const char *target, unsigned flags)
{
	return mount_dentry(fs->root, source, target, flags);
}

int mount_new(const char *type_name, const char *source, const char *target, unsigned flags,
	      const char *options)
{
	const struct filesystem_type *type = filesystem_type_find(type_name);
	struct filesystem *fs;

	if (!type || !type->create)
		return -ENODEV;
	fs = type->create(options ?: "");
	return is_err(fs) ? ptr_err(fs) : mount_filesystem(fs, source, target, flags);
}

int mount_bind(const char *source, const char *target, unsigned flags)
{
	scoped_path struct path from = { 0 };

	return find(source, &from) ?: mount_dentry(from.dentry, from.mount->source, target, flags);
}

int mount_make_read_only(const char *target)
{
	scoped_path struct path path = { 0 };
	struct mount *cover;
	int error = find(target, &path);

	if (error)
		return error == -ENOENT ? 0 : error;
	if (path.dentry == path.mount->root) {
		path.mount->flags |= MOUNT_READ_ONLY;
		return 0;
	}

	cover = mount_add(path.dentry, path.mount->source, &path,
			  path.mount->flags | MOUNT_READ_ONLY);
	if (!cover)
		return -ENOMEM;
	/* What was mounted below stays in view, or this would undo a mask. */
	list_for_each(struct mount, mount, &mounts, link) {
		if (mount != cover && mount->point.mount == path.mount &&
		    dentry_is_within(mount->point.dentry, path.dentry))
			mount->point.mount = cover;
	}
	return 0;
}

int mount_mask(const char *target)
{
	scoped_path struct path path = { 0 };
	int error = find(target, &path);

	if (error)
		return error == -ENOENT || error == -ENOTDIR ? 0 : error;
	if (inode_is_directory(path_inode(&path)))
		return mount_new("tmpfs", "tmpfs", target, MOUNT_READ_ONLY | MOUNT_RELATIME, "");
	return mount_bind("/dev/null", target, MOUNT_NO_SUID);
}

/* White space would break the table's columns, so it is written in octal. */
static void show_field(struct text *text, const char *field)
{
	for (; *field; field++) {
		if (strchr(" \t\n\\", *field))
			text_printf(text, "\\%03o", *field);
		else
			text_append(text, field, 1);
	}
	text_append(text, " ", 1);
}

static void show_path(struct text *text, const struct path *path, const struct path *root)
{
	PATH_BUFFER(name);

	show_field(text, path_format(path, root, name, sizeof(name)) < 0 ? "?" : name);
}

static const char *access_option(const struct mount *mount)
{
	return mount->flags & MOUNT_READ_ONLY ? "ro" : "rw";
}

static void show_flags(struct text *text, const struct mount *mount)
{
	static const struct {
		unsigned flag;
		const char *name;
	} options[] = {
		{ MOUNT_NO_SUID, "nosuid" },
		{ MOUNT_NO_DEVICES, "nodev" },
		{ MOUNT_NO_EXEC, "noexec" },
		{ MOUNT_NO_ATIME, "noatime" },
		{ MOUNT_NO_DIRECTORY_ATIME, "nodiratime" },
		{ MOUNT_RELATIME, "relatime" },
		{ MOUNT_NO_SYMLINKS, "nosymfollow" },
	};

	text_printf(text, "%s", access_option(mount));
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (mount->flags & options[i].flag)
			text_printf(text, ",%s", options[i].name);
	}
}

static void show_filesystem_options(struct text *text, struct filesystem *fs)
{
	if (fs->ops->show_options)
		fs->ops->show_options(fs, text);
}

void mount_show_mounts(const struct path *root, struct text *text)
{
	list_for_each(struct mount, mount, &mounts, link) {
		struct path top = { mount, mount->root };
		struct filesystem *fs = mount->root->inode->fs;

		if (!path_is_within(&top, root))
			continue;
		show_field(text, mount->source);
		show_path(text, &top, root);
		show_field(text, fs->type->name);
		show_flags(text, mount);
		show_filesystem_options(text, fs);
		text_printf(text, " 0 0\n");
	}
}

void mount_show_mountinfo(const struct path *root, struct text *text)
{
	list_for_each(struct mount, mount, &mounts, link) {
		struct path top = { mount, mount->root };
		struct filesystem *fs = mount->root->inode->fs;
		struct mount whole = { .root = fs->root };
		dev_t device = mount->root->inode->attr.device;

		if (!path_is_within(&top, root))
			continue;
		text_printf(text, "%d %d %u:%u ", mount->id,
			    mount->point.mount ? mount->point.mount->id : UNNAMED_MOUNT_ID,
			    major(device), minor(device));
		show_path(text, &(struct path){ &whole, mount->root }, NULL);
		show_path(text, &top, root);
		show_flags(text, mount);
		text_printf(text, " - %s ", fs->type->name);
		show_field(text, mount->source);
		text_printf(text, "%s", access_option(mount));
		show_filesystem_options(text, fs);
		text_printf(text, "\n");
	}
}
