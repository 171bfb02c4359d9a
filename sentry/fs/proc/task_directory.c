/* The proc file system's root, and the directories of tasks below it. */
#include <linux/magic.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/proc/proc.h"
#include "sentry/fs/proc/task_entry.h"
#include "sentry/kernel.h"
#include "sentry/mm/mm.h"

#define LINK_SIZE_SHOWN 64
/* A finished listing stays so, or a program that opens or forks for each entry would never end. */
#define LISTING_END INT32_MAX

static const struct inode_ops task_node_ops, magic_link_ops;
static const struct file_ops task_directory_ops;

struct task *proc_node_task(const struct proc_node *node)
{
	struct task *task = task_find(node->tid);

	return task && task->start_time == node->start_time ? task : NULL;
}

static struct file *file_of(const struct task *target, int fd)
{
	return target->files ? fd_peek(target->files, fd) : NULL;
}

static bool may_look(const struct task *reader, const struct task *target,
		     const struct proc_node *node)
{
	return !node->kind->guarded || task_may_inspect(reader, target, INSPECT_BY_FS_IDS);
}

static size_t count_descriptors(const struct task *target)
{
	size_t count = 0;

	for (int fd = -1; target->files && (fd = fd_next(target->files, fd + 1)) >= 0;)
		count++;
	return count;
}

/* A task's files are its user's, unless it has secrets to keep from that user. */
static void update_attributes(struct proc_node *node, const struct task *target)
{
	struct attributes *attr = &node->inode.attr;
	bool open = attr->mode == DIRECTORY_MODE || (target->mm && target->mm->dumpable);
	const struct file *file = file_of(target, node->fd);

	attr->uid = open ? target->cred->euid : ROOT_UID;
	attr->gid = open ? target->cred->egid : ROOT_UID;
	if (node->kind->each_thread)
		attr->links = 2 + target->process->thread_count + target->process->leader->exited;
	if (file && S_ISLNK(attr->mode)) {
		attr->mode = S_IFLNK | (file->readable ? 0500 : 0) | (file->writable ? 0300 : 0);
		attr->size = LINK_SIZE_SHOWN;
	}
}

static int show_task_entry(struct task *reader, struct proc_node *node, struct text *text)
{
	struct task *found = proc_node_task(node);

	if (!found)
		return S_ISLNK(node->kind->mode) ? -ENOENT : -ESRCH;
	if (!may_look(reader, found, node))
		return -EACCES;

	scoped_task struct task *target = task_get(found);

	if (node->kind->show)
		return node->kind->show(&(struct task_view){ reader, target, node }, text);
	text_printf(text, "%s", node->kind->fixed);
	return 0;
}

static int store_task_entry(struct task *writer, struct proc_node *node, const char *text)
{
	struct task *target = proc_node_task(node);

	return target ? node->kind->store(&(struct task_view){ writer, target, node }, text)
		      : -ESRCH;
}

/* Stable for as long as the task lives, and apart from those of the fixed tree. */
static uint64_t node_number(pid_t tid, bool one_thread, const struct task_entry *kind, int fd)
{
	uint32_t name = hash_bytes(kind->name, strlen(kind->name), (uint64_t)fd << 1 | one_thread);

	return (uint64_t)tid << 32 | name;
}

static struct proc_node *make_task_node(struct filesystem *fs, const struct task *target,
					bool one_thread, const struct task_entry *kind, int fd)
{
	const struct file_ops *file_ops = S_ISDIR(kind->mode) ? &task_directory_ops :
								kind->file_ops ?: &proc_generated_ops;
	uint64_t number = node_number(target->tid, one_thread, kind, fd);
	struct proc_node *node =
		kind->tree ? proc_tree_directory(fs, kind->tree)
			   : proc_node_new(fs, kind->leads_to ? &magic_link_ops : &task_node_ops,
					   file_ops, kind->mode, number);

	if (!node)
		return NULL;
	node->inode.attr.number = number;
	node->tid = target->tid;
	node->start_time = target->start_time;
	node->one_thread = one_thread;
	node->kind = kind;
	node->fd = fd;
	node->show = show_task_entry;
	node->store = kind->store ? store_task_entry : NULL;
	update_attributes(node, target);
	return node;
}

static void forget_tree(struct dentry *top)
{
	for (struct dentry *leaf = NULL; leaf != top;) {
		for (leaf = top; !list_empty(&leaf->children);)
			leaf = list_first(&leaf->children, struct dentry, sibling);
		dentry_detach(leaf);
	}
}

/*
 * Call before adding a task to a directory. Nobody asks again for those that have ended, so the
 * cache would fill with them. It sweeps seldom enough to cost the same for any number of tasks.
 */
static void forget_ended_tasks(struct dentry *directory)
{
	struct proc_node *parent = proc_node_of(directory->inode);

	if (parent->tasks_added++ < kernel.task_count)
		return;
	parent->tasks_added = 0;
	list_for_each_safe(struct dentry, child, &directory->children, sibling) {
		const struct proc_node *node = child->inode ? proc_node_of(child->inode) : NULL;

		if (node && node->tid && !proc_node_task(node))
			forget_tree(child);
	}
}

static bool has_child(const struct proc_node *directory, const struct task_entry *child)
{
	return !(directory->one_thread && child->each_thread);
}

static struct dentry *task_lookup(struct task *task, struct dentry *directory, const char *name,
				  const char *rest)
{
	const struct proc_node *parent = proc_node_of(directory->inode);
	struct task *target = proc_node_task(parent);
	const struct task_entry *kind = parent->kind, *found = NULL;
	bool one_thread = parent->one_thread;
	int number = proc_parse_name(name), fd = -1;

	if (!target)
		return err_ptr(-ENOENT);
	if (kind->each_descriptor && file_of(target, number)) {
		found = kind->each_descriptor;
		fd = number;
	} else if (kind->each_thread) {
		struct task *thread = task_find(number);

		found = thread && thread->process == target->process ? kind->each_thread : NULL;
		target = thread;
		one_thread = true;
		forget_ended_tasks(directory);
	}
	for (const struct task_entry *child = kind->children; child && child->name; child++)
		if (!strcmp(child->name, name) && has_child(parent, child))
			found = child;
	if (!found || !target)
		return err_ptr(-ENOENT);
	return proc_node_found(directory, name,
			       make_task_node(parent->inode.fs, target, one_thread, found, fd));
}

static void list_children(const struct proc_node *node, struct listing *listing)
{
	off_t position = LISTING_FIRST;

	for (const struct task_entry *child = node->kind->children; child->name; child++)
		if (position++ >= listing->position && has_child(node, child) &&
		    !listing_add(listing, child->name,
				 node_number(node->tid, node->one_thread, child, -1),
				 IFTODT(child->mode), position))
			return;
}

static void list_descriptors(const struct proc_node *node, const struct fd_table *files,
			     struct listing *listing)
{
	const struct task_entry *kind = node->kind->each_descriptor;
	int fd = min_t(off_t, listing->position - LISTING_FIRST, FD_LIMIT_MAX);

	for (; (fd = fd_next(files, fd)) >= 0; fd++)
		if (!proc_list_number(listing, "", fd,
				      node_number(node->tid, node->one_thread, kind, fd),
				      IFTODT(kind->mode), LISTING_FIRST + fd + 1))
			return;
	listing->position = LISTING_END;
}

static int compare_pids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

/* In ascending order, at positions `base` + id, so that a listing survives births and deaths. */
static void list_ids(struct listing *listing, pid_t *ids, size_t count, off_t base, bool threads)
{
	qsort(ids, count, sizeof(*ids), compare_pids);
	for (size_t i = 0; i < count; i++)
		if (base + ids[i] >= listing->position &&
		    !proc_list_number(listing, "", ids[i],
				      node_number(ids[i], threads, &proc_process_directory, -1),
				      DT_DIR, base + ids[i] + 1))
			return;
	if (!threads)
		listing->position = LISTING_END;
}

static int list_threads(const struct process *process, struct listing *listing)
{
	scoped_free pid_t *ids = new_array(pid_t, process->thread_count + 1);
	size_t count = 0;

	if (!ids)
		return -ENOMEM;
	if (process->leader->exited)
		ids[count++] = process->pid;
	for_each_thread(thread, process)
		ids[count++] = thread->tid;
	list_ids(listing, ids, count, LISTING_FIRST, true);
	return 0;
}

static int task_list(struct task *task, struct file *directory, struct listing *listing)
{
	const struct proc_node *node = proc_node_of(directory->inode);
	const struct task *target = proc_node_task(node);

	if (!target)
		return -ENOENT;
	if (!listing_add_dots(listing, directory))
		return 0;
	if (node->kind->each_thread)
		return list_threads(target->process, listing);
	if (node->kind->children)
		list_children(node, listing);
	else if (target->files)
		list_descriptors(node, target->files, listing);
	return 0;
}

static int task_refresh(struct task *task, struct dentry *dentry)
{
	struct proc_node *node = proc_node_of(dentry->inode);
	const struct task *target = proc_node_task(node);

	if (!target)
		return 0;
	update_attributes(node, target);
	if (node->kind->each_descriptor && node->kind->each_descriptor->leads_to)
		node->inode.attr.size = count_descriptors(target);
	return 0;
}

static int task_permission(struct task *task, const struct cred *cred, struct inode *inode,
			   int access)
{
	struct proc_node *node = proc_node_of(inode);
	const struct task *target = proc_node_task(node);

	if (!target)
		return inode_check_mode(cred, inode, access);
	update_attributes(node, target);
	if (!may_look(task, target, node))
		return -EACCES;
	/* A process that has changed user can still list its descriptors and name its threads. */
	if (target->process == task->process &&
	    (node->kind->each_descriptor || (node->one_thread && node->store)))
		return 0;
	return inode_check_mode(cred, inode, access);
}

static int task_open(struct task *task, struct file *file)
{
	const struct proc_node *node = proc_node_of(file->inode);
	const struct task *target = proc_node_task(node);

	if (!target)
		return -ESRCH;
	/* A lease can hold an open back, after its permission check, until the task has changed. */
	if (!may_look(task, target, node))
		return -EACCES;
	if (!node->kind->file_ops)
		return proc_node_open(task, file);
	file->private = (void *)(uintptr_t)target->process->exec_count;
	return 0;
}

static int magic_follow(struct task *task, struct dentry *link, struct path *result)
{
	const struct proc_node *node = proc_node_of(link->inode);
	struct task *target = proc_node_task(node);

	if (target && !task_may_inspect(task, target, INSPECT_BY_FS_IDS))
		return -EACCES;

	const struct path *path =
		target ? node->kind->leads_to(&(struct task_view){ task, target, node }) : NULL;

	if (is_err_or_null(path))
		return path ? ptr_err(path) : -ENOENT;
	*result = path_get(path);
	return 0;
}

static ssize_t magic_readlink(struct task *task, struct dentry *link, char *buffer, size_t size)
{
	scoped_path struct path path = { 0 };
	PATH_BUFFER(name);
	ssize_t length = magic_follow(task, link, &path);

	if (!length)
		length = path_format(&path, &task->fs->root, name, sizeof(name));
	if (length < 0)
		return length;
	size = min_t(size_t, size, length);
	memcpy(buffer, name, size);
	return size;
}

static const struct inode_ops task_node_ops = {
	.lookup = task_lookup,
	.open = task_open,
	.refresh = task_refresh,
	.permission = task_permission,
};

static const struct inode_ops magic_link_ops = {
	.readlink = magic_readlink,
	.follow = magic_follow,
	.refresh = task_refresh,
};

static const struct file_ops task_directory_ops = { .seekable = true, .list = task_list };

struct task *proc_directory_task(const struct file *file)
{
	if (!file || file->ops != &task_directory_ops ||
	    proc_node_of(file->inode)->kind != &proc_process_directory ||
	    proc_node_of(file->inode)->one_thread)
		return err_ptr(-EBADF);
	return proc_node_task(proc_node_of(file->inode)) ?: err_ptr(-ESRCH);
}

/* The root is the fixed tree, and then the processes. A thread is found by name but not listed. */

static struct dentry *root_lookup(struct task *task, struct dentry *directory, const char *name,
				  const char *rest)
{
	const struct task *target = task_find(proc_parse_name(name));

	if (!target)
		return proc_tree_lookup(task, directory, name, rest);
	forget_ended_tasks(directory);
	return proc_node_found(
		directory, name,
		make_task_node(directory->inode->fs, target, false, &proc_process_directory, -1));
}

static int root_list(struct task *task, struct file *directory, struct listing *listing)
{
	scoped_free pid_t *ids = new_array(pid_t, kernel.task_count);
	size_t count = 0;

	if (!ids)
		return -ENOMEM;
	proc_tree_list(task, directory, listing);
	if (listing->full)
		return 0;
	for_each_process(process)
		ids[count++] = process->pid;
	list_ids(listing, ids, count, PROC_TREE_END, false);
	return 0;
}

static bool proc_is_current(struct task *task, struct dentry *dentry)
{
	if (!dentry->inode)
		return false;

	const struct proc_node *node = proc_node_of(dentry->inode);
	const struct task *target = proc_node_task(node);

	return !node->tid || (target && (node->fd < 0 || file_of(target, node->fd)));
}

static const struct filesystem_type proc_type;

static struct filesystem *proc_create(const char *options)
{
	static const struct filesystem_ops ops = { .is_current = proc_is_current };
	static const struct inode_ops root_ops = { .lookup = root_lookup };
	static const struct file_ops root_file_ops = { .seekable = true, .list = root_list };

	/* Hiding processes is a restriction, which must not be dropped in silence. */
	if (strstr(options, "hidepid") || strstr(options, "subset"))
		return err_ptr(-EINVAL);

	struct filesystem *fs = proc_tree_mount(&proc_type, &ops, "/proc");

	if (!is_err(fs)) {
		fs->root->inode->ops = &root_ops;
		fs->root->inode->file_ops = &root_file_ops;
	}
	return fs;
}

static const struct filesystem_type proc_type = {
	.name = "proc", .magic = PROC_SUPER_MAGIC, .misses_are_final = true, .create = proc_create
};
FILESYSTEM_TYPE(proc_type);

static int show_self(struct task *task, const struct proc_entry *entry, struct text *text)
{
	if (!task->tid)
		return -ENOENT;
	text_printf(text, "%d", task->process->pid);
	if (entry->argument)
		text_printf(text, "%s%d", (const char *)entry->argument, task->tid);
	return 0;
}

static const struct proc_entry links_to_self[] = {
	{ "/proc/self", .show = show_self, .mode = S_IFLNK },
	{ "/proc/thread-self", .show = show_self, .argument = "/task/", .mode = S_IFLNK },
	{ "/proc/mounts", .link = "self/mounts" },
};
PROC_TABLE(links_to_self);
