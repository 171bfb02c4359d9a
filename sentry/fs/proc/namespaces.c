/* /proc/PID/ns. The sandbox has one namespace of each kind, and every task is in it. */
#include <stdio.h>

#include "sentry/fs/proc/task_entry.h"

/* Linux gives the host's namespaces numbers below this, by which programs tell a container. */
#define FIRST_NUMBER 4026532000U
#define NAMESPACE_KINDS 8

static const struct file_ops namespace_ops;

static struct file *make_namespace(struct filesystem *fs, size_t kind)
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

/* The links past the first NAMESPACE_KINDS are second names for the first ones. */
static const struct path *find_namespace(const struct task_view *view)
{
	static struct file *namespaces[NAMESPACE_KINDS];
	size_t kind = (view->node->kind - proc_namespace_links) % NAMESPACE_KINDS;

	if (!namespaces[kind])
		namespaces[kind] = make_namespace(view->node->inode.fs, kind);
	return namespaces[kind] ? &namespaces[kind]->path : NULL;
}

const struct task_entry proc_namespace_links[] = {
	{ "pid", LINK_MODE, .leads_to = find_namespace },
	{ "time", LINK_MODE, .leads_to = find_namespace },
	{ "cgroup", LINK_MODE, .leads_to = find_namespace },
	{ "ipc", LINK_MODE, .leads_to = find_namespace },
	{ "mnt", LINK_MODE, .leads_to = find_namespace },
	{ "net", LINK_MODE, .leads_to = find_namespace },
	{ "user", LINK_MODE, .leads_to = find_namespace },
	{ "uts", LINK_MODE, .leads_to = find_namespace },
	{ "pid_for_children", LINK_MODE, .leads_to = find_namespace },
	{ "time_for_children", LINK_MODE, .leads_to = find_namespace },
	{ NULL },
};
