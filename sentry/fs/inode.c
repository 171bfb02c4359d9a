#include "sentry/fs/inode.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/dentry.h"
#include "sentry/mm/code_copy.h"
#include "sentry/task/task.h"

/* Linux numbers the file systems that have no disk 0:N. Host files have taken the low ones. */
#define FIRST_DEVICE_MINOR 0x8000
#define ANYONE_MAY_EXECUTE (S_IXUSR | S_IXGRP | S_IXOTH)

void filesystem_init(struct filesystem *fs, const struct filesystem_type *type,
		     const struct filesystem_ops *ops)
{
	static const struct filesystem_ops no_ops;
	static unsigned next_minor = FIRST_DEVICE_MINOR;

	fs->type = type;
	fs->ops = ops ?: &no_ops;
	fs->device = makedev(0, next_minor++);
}

int filesystem_set_root(struct filesystem *fs, struct inode *root)
{
	fs->root = dentry_new_root(root, "");
	return fs->root ? 0 : -ENOMEM;
}

void inode_init(struct inode *inode, struct filesystem *fs, const struct inode_ops *ops,
		mode_t mode)
{
	static const struct inode_ops no_ops;
	struct timespec now = inode_now();

	ref_init(&inode->ref);
	inode->fs = fs;
	inode->ops = ops ?: &no_ops;
	inode->attr = (struct attributes){
		.mode = mode,
		.links = S_ISDIR(mode) ? 2 : 1,
		.block_size = PAGE_SIZE,
		.device = fs->device,
		.number = ++fs->last_number,
		.atime = now,
		.mtime = now,
		.ctime = now,
	};
	mutex_init(&inode->lock);
	list_init(&inode->leases);
	list_init(&inode->watches);
}

struct inode *inode_new(struct filesystem *fs, const struct inode_ops *ops, mode_t mode)
{
	struct inode *inode = new_object(struct inode);

	if (inode)
		inode_init(inode, fs, ops, mode);
	return inode;
}

struct inode *inode_new_pseudo(struct task *task, mode_t mode)
{
	static const struct inode_ops ops = { .change = inode_change_in_memory };
	static const struct filesystem_type pipe_type = { "pipefs", PIPEFS_MAGIC };
	static const struct filesystem_type socket_type = { "sockfs", SOCKFS_MAGIC };
	static struct filesystem pipes, sockets;

	if (!pipes.type) {
		filesystem_init(&pipes, &pipe_type, NULL);
		filesystem_init(&sockets, &socket_type, NULL);
	}

	struct inode *inode = inode_new(S_ISSOCK(mode) ? &sockets : &pipes, &ops, mode);

	if (inode) {
		inode->attr.uid = task->cred->fsuid;
		inode->attr.gid = task->cred->fsgid;
	}
	return inode;
}

struct inode *inode_of_anonymous(void)
{
	static const struct filesystem_type type = { "anon_inodefs", ANON_INODE_FS_MAGIC };
	static struct filesystem fs;
	static struct inode inode;

	if (!fs.type) {
		filesystem_init(&fs, &type, NULL);
		inode_init(&inode, &fs, NULL, S_IRUSR | S_IWUSR);
	}
	return &inode;
}

void inode_put(struct inode *inode)
{
	if (!inode || !ref_put(&inode->ref))
		return;
	code_copy_forget(inode);
	if (inode->ops->release)
		inode->ops->release(inode);
	else
		free(inode);
}

/* The coarse clock, as on Linux: a new file must not be younger than time() says it is now. */
struct timespec inode_now(void)
{
	return ns_to_timespec(clock_read(CLOCK_REALTIME_COARSE));
}

void inode_touch(struct inode *inode)
{
	inode->attr.mtime = inode->attr.ctime = inode_now();
}

void inode_apply_change(struct inode *inode, const struct attribute_change *change)
{
	struct attributes *attr = &inode->attr;

	attr->ctime = inode_now();
	if (change->mask & (CHANGE_MODE | CHANGE_UID | CHANGE_GID))
		answers_withdraw_inode(inode);
	if (change->mask & CHANGE_MODE)
		attr->mode = (attr->mode & S_IFMT) | (change->mode & MODE_PERMISSIONS);
	if (change->mask & CHANGE_UID)
		attr->uid = change->uid;
	if (change->mask & CHANGE_GID)
		attr->gid = change->gid;
	if (change->mask & CHANGE_SIZE) {
		attr->size = change->size;
		attr->mtime = attr->ctime;
	}
	if (change->mask & CHANGE_ATIME)
		attr->atime = change->atime.tv_nsec == UTIME_NOW ? attr->ctime : change->atime;
	if (change->mask & CHANGE_MTIME)
		attr->mtime = change->mtime.tv_nsec == UTIME_NOW ? attr->ctime : change->mtime;
}

int inode_change_in_memory(struct task *task, struct dentry *dentry,
			   const struct attribute_change *change)
{
	struct attribute_change sizeless = *change;

	sizeless.mask &= ~CHANGE_SIZE;
	inode_apply_change(dentry->inode, &sizeless);
	return 0;
}

static bool capabilities_allow(const struct cred *cred, mode_t mode, int access)
{
	int reading = S_ISDIR(mode) ? R_OK | X_OK : R_OK;

	if (!(access & ~reading) && cred_capable(cred, CAP_DAC_READ_SEARCH))
		return true;
	if ((access & X_OK) && !S_ISDIR(mode) && !(mode & ANYONE_MAY_EXECUTE))
		return false;
	return cred_capable(cred, CAP_DAC_OVERRIDE);
}

int inode_check_mode(const struct cred *cred, const struct inode *inode, int access)
{
	mode_t granted = inode->attr.mode;

	if (cred->fsuid == inode->attr.uid)
		granted >>= 6;
	else if (cred_in_group(cred, inode->attr.gid))
		granted >>= 3;
	if (!(access & ~granted) || capabilities_allow(cred, inode->attr.mode, access))
		return 0;
	return -EACCES;
}

int inode_permission(struct task *task, struct inode *inode, int access)
{
	if (inode->ops->permission)
		return inode->ops->permission(task, task->cred, inode, access);
	return inode_check_mode(task->cred, inode, access);
}

bool inode_is_owned(const struct cred *cred, const struct inode *inode)
{
	return cred->fsuid == inode->attr.uid || cred_capable(cred, CAP_FOWNER);
}

int inode_deny_write(struct inode *inode)
{
	if (inode->writers > 0)
		return -ETXTBSY;
	inode->writers--;
	return 0;
}

void inode_allow_write(struct inode *inode)
{
	ensure(inode->writers < 0);
	inode->writers++;
}
