/* /dev/pts. A guest cannot mount, so one instance serves the sandbox. */
#include <stdio.h>
#include <string.h>

#include <linux/magic.h>

#include "base/alloc.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/device.h"
#include "sentry/fs/mount.h"
#include "sentry/tty/terminal.h"

#define NODE_PATH_SIZE sizeof("/dev/pts/4294967295")
#define NODE_DIRECTORY "/dev/pts"

static struct {
	struct filesystem fs;
	struct tty *terminals[TTY_COUNT_MAX];
	unsigned gid, mode, ptmx_mode;
	bool has_gid;
	struct inode *ptmx;
} devpts;

static const struct filesystem_type devpts_type;
static const struct inode_ops node_ops = { .change = inode_change_in_memory };

static void devpts_show_options(struct filesystem *fs, struct text *text)
{
	if (devpts.has_gid)
		text_printf(text, ",gid=%u", devpts.gid);
	text_printf(text, ",mode=%03o,ptmxmode=%03o", devpts.mode, devpts.ptmx_mode);
}

static const struct filesystem_ops devpts_ops = { .show_options = devpts_show_options };

/* Gives a reference, or NULL. */
static struct inode *add_node(const char *name, mode_t mode, dev_t device)
{
	scoped_inode struct inode *node = inode_new(&devpts.fs, &node_ops, S_IFCHR | mode);

	if (!node || is_err(dentry_attach(devpts.fs.root, name, node)))
		return NULL;
	node->attr.rdev = device;
	return take(node);
}

static int devpts_prepare(void)
{
	if (!devpts.fs.type) {
		filesystem_init(&devpts.fs, &devpts_type, &devpts_ops);
		devpts.mode = 0600;
	}
	if (!devpts.fs.root) {
		scoped_inode struct inode *root = inode_new(&devpts.fs, &node_ops, S_IFDIR | 0755);

		if (!root || filesystem_set_root(&devpts.fs, root))
			return -ENOMEM;
		root->file_ops = &memory_directory_ops;
	}
	if (!devpts.ptmx)
		devpts.ptmx = add_node("ptmx", 0, makedev(TERMINAL_MAJOR, PTMX_MINOR));
	return devpts.ptmx ? 0 : -ENOMEM;
}

/* True if `option`, which ends at a comma, is `key` and a number. */
static bool parse_number(const char *option, const char *key, int base, unsigned *number)
{
	const char *digits = option + strlen(key);
	char *end;

	if (strncmp(option, key, strlen(key)) != 0)
		return false;
	*number = strtoul(digits, &end, base);
	return end != digits && (!*end || *end == ',');
}

static bool parse_option(const char *option, size_t length)
{
	static const char new_instance[] = "newinstance";

	if (parse_number(option, "gid=", 10, &devpts.gid)) {
		devpts.has_gid = true;
		return true;
	}
	return parse_number(option, "mode=", 8, &devpts.mode) ||
	       parse_number(option, "ptmxmode=", 8, &devpts.ptmx_mode) ||
	       (length == strlen(new_instance) && !strncmp(option, new_instance, length));
}

static struct filesystem *devpts_create(const char *options)
{
	int error = devpts_prepare();

	if (error)
		return err_ptr(error);
	while (*options) {
		size_t length = strcspn(options, ",");

		if (length && !parse_option(options, length))
			return err_ptr(-EINVAL);
		options += length ?: 1;
	}
	devpts.ptmx->attr.mode = S_IFCHR | (devpts.ptmx_mode & MODE_PERMISSIONS);
	return &devpts.fs;
}

static const struct filesystem_type devpts_type = {
	.name = "devpts",
	.magic = DEVPTS_SUPER_MAGIC,
	.in_memory = true,
	.create = devpts_create,
};
FILESYSTEM_TYPE(devpts_type);

struct node_path {
	char text[NODE_PATH_SIZE];
};

static struct node_path node_path(const struct tty *tty)
{
	struct node_path path;

	snprintf(path.text, sizeof(path.text), NODE_DIRECTORY "/%u", tty->index);
	return path;
}

static const char *node_name(const struct node_path *path)
{
	return path->text + sizeof(NODE_DIRECTORY);
}

int devpts_add(struct tty *tty, uid_t uid, gid_t gid)
{
	int error = devpts_prepare();

	if (error)
		return error;
	for (tty->index = 0; devpts.terminals[tty->index];)
		if (++tty->index == TTY_COUNT_MAX)
			return -ENOSPC;

	struct node_path path = node_path(tty);

	tty->node = add_node(node_name(&path), devpts.mode & MODE_PERMISSIONS, tty_device(tty));
	if (!tty->node)
		return -ENOMEM;
	tty->node->attr.uid = uid;
	tty->node->attr.gid = devpts.has_gid ? devpts.gid : gid;
	devpts.terminals[tty->index] = tty;
	return 0;
}

static struct dentry *node_dentry(const struct tty *tty)
{
	struct node_path path = node_path(tty);

	return dentry_find(devpts.fs.root, node_name(&path));
}

void devpts_hide(struct tty *tty)
{
	struct dentry *dentry = node_dentry(tty);

	tty->node->attr.links = 0;
	if (dentry)
		dentry_detach(dentry);
}

void devpts_remove(struct tty *tty)
{
	devpts_hide(tty);
	devpts.terminals[tty->index] = NULL;
	inode_put(tty->node);
}

struct file *devpts_new_file(struct tty *tty, int flags)
{
	static const struct file_ops unopened_ops;
	scoped_path struct path directory = { 0 };
	int error = path_lookup(vfs_boot_task(), AT_FDCWD, NODE_DIRECTORY, WALK_FOLLOW, &directory);
	struct path place = { directory.mount, node_dentry(tty) };

	if (!error && directory.dentry == devpts.fs.root && place.dentry)
		return file_new_at(&place, &unopened_ops, NULL, flags);
	/* A container need not mount devpts to have a terminal. */
	return file_new_unnamed(tty->node, node_path(tty).text, &unopened_ops, NULL, flags);
}

/* A node with the same number that was made elsewhere, or that has outlived its terminal, is dead.
 */
static int open_by_number(struct task *task, struct file *file)
{
	struct tty *tty = devpts.terminals[minor(file->inode->attr.rdev)];

	return tty && tty->node == file->inode ? tty_open(task, tty, file) : -EIO;
}

static const struct char_device pts_device = { PTS_MAJOR, 0, TTY_COUNT_MAX,
					       .open = open_by_number };
CHAR_DEVICE(pts_device);
