/* /proc/PID/ns. The sandbox has one namespace of each kind, and every task is in it. */
#include <linux/nsfs.h>
#include <stdio.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/proc/task_entry.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/clone.h"

/* Linux gives the host's namespaces numbers below this, by which programs tell a container. */
#define FIRST_NUMBER 4026532000U

enum namespace_kind {
	PID,
	TIME,
	CGROUP,
	IPC,
	MOUNT,
	NETWORK,
	USER,
	UTS,
	KIND_COUNT
};

static const struct file_ops namespace_ops;

static struct file *make_namespace(struct filesystem *fs, enum namespace_kind kind)
{
	scoped_inode struct inode *inode = inode_new(fs, NULL, S_IFREG | 0444);
	char label[32];

	if (!inode)
		return NULL;
	inode->file_ops = &namespace_ops;
	inode->attr.number = FIRST_NUMBER + kind;
	snprintf(label, sizeof(label), "%s:[%lu]", proc_namespace_links[kind].name,
		 inode->attr.number);

	struct file *file = file_new_unnamed(inode, label, &namespace_ops, NULL, O_RDONLY);

	return is_err(file) ? NULL : file;
}

/* NULL without memory. */
static const struct path *namespace_path(struct filesystem *fs, enum namespace_kind kind)
{
	static struct file *namespaces[KIND_COUNT];

	if (!namespaces[kind])
		namespaces[kind] = make_namespace(fs, kind);
	return namespaces[kind] ? &namespaces[kind]->path : NULL;
}

static int open_user_namespace(struct task *task, struct filesystem *fs)
{
	const struct path *path = namespace_path(fs, USER);

	return path ? fd_install(task, vfs_open_path(task, path, O_RDONLY), true) : -ENOMEM;
}

/* Whatever lies above the sandbox's own namespaces is out of reach, which Linux calls EPERM. */
static long namespace_ioctl(struct task *task, struct file *file, unsigned request,
			    guest_addr argument)
{
	static const int clone_flags[KIND_COUNT] = {
		[PID] = CLONE_NEWPID,	[TIME] = CLONE_NEWTIME, [CGROUP] = CLONE_NEWCGROUP,
		[IPC] = CLONE_NEWIPC,	[MOUNT] = CLONE_NEWNS,	[NETWORK] = CLONE_NEWNET,
		[USER] = CLONE_NEWUSER, [UTS] = CLONE_NEWUTS,
	};
	enum namespace_kind kind = file->inode->attr.number - FIRST_NUMBER;
	const uid_t owner = ROOT_UID;

	switch (request) {
	case NS_GET_NSTYPE:
		return clone_flags[kind];
	case NS_GET_PARENT:
		return kind == PID || kind == USER ? -EPERM : -EINVAL;
	case NS_GET_USERNS:
		return kind == USER ? -EPERM : open_user_namespace(task, file->inode->fs);
	case NS_GET_OWNER_UID:
		return kind == USER ? put_guest(task, argument, &owner) : -EINVAL;
	default:
		return -ENOTTY;
	}
}

static const struct file_ops namespace_ops = { .ioctl = namespace_ioctl };

static const struct path *find_namespace(const struct task_view *view)
{
	return namespace_path(view->node->inode.fs,
			      (view->node->kind - proc_namespace_links) % KIND_COUNT)
		       ?: err_ptr(-ENOMEM);
}

const struct task_entry proc_namespace_links[] = {
	[PID] = { "pid", LINK_MODE, .leads_to = find_namespace },
	[TIME] = { "time", LINK_MODE, .leads_to = find_namespace },
	[CGROUP] = { "cgroup", LINK_MODE, .leads_to = find_namespace },
	[IPC] = { "ipc", LINK_MODE, .leads_to = find_namespace },
	[MOUNT] = { "mnt", LINK_MODE, .leads_to = find_namespace },
	[NETWORK] = { "net", LINK_MODE, .leads_to = find_namespace },
	[USER] = { "user", LINK_MODE, .leads_to = find_namespace },
	[UTS] = { "uts", LINK_MODE, .leads_to = find_namespace },
	[KIND_COUNT + PID] = { "pid_for_children", LINK_MODE, .leads_to = find_namespace },
	[KIND_COUNT + TIME] = { "time_for_children", LINK_MODE, .leads_to = find_namespace },
	{ NULL },
};
