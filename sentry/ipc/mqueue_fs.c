/* The names of POSIX message queues: a file system of one directory. */
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/context.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/ipc/mqueue_queue.h"
#include "sentry/task/task.h"

#define MQUEUE_MAGIC 0x19800202
#define ROOT_MODE (S_IFDIR | 01777)
#define QUEUE_FILE_SIZE 80
#define MESSAGE_OVERHEAD 96 /* what Linux counts for each possible message */
#define COUNT_CEILING 65536
#define SIZE_FLOOR 128
#define SIZE_CEILING (16L << 20)

static long queues_limit = 256, count_limit = 10, size_limit = 8192;
static long default_count = 10, default_size = 8192;

static DEFINE_LIST(all_queues);
static struct filesystem queue_fs;

static void release_queue(struct inode *inode)
{
	struct mqueue *queue = mqueue_of(inode);

	mqueue_discard_messages(queue);
	list_remove(&queue->link);
	free(queue);
}

static const struct inode_ops queue_ops = { .change = inode_change_in_memory,
					    .release = release_queue };

static uint64_t cost(long count, long size)
{
	return count * (size + MESSAGE_OVERHEAD);
}

static int check_limits(struct task *task, long count, long size)
{
	bool privileged = task_capable(task, CAP_SYS_RESOURCE);
	uint64_t spent = 0;
	long queues = 0;

	list_for_each(struct mqueue, queue, &all_queues, link) {
		queues++;
		if (queue->payer == task->cred->uid)
			spent += cost(queue->count_limit, queue->size_limit);
	}
	if (queues >= queues_limit && !privileged)
		return -ENOSPC;
	if (count <= 0 || count > (privileged ? COUNT_CEILING : count_limit) || size <= 0 ||
	    size > (privileged ? SIZE_CEILING : size_limit))
		return -EINVAL;
	return spent + cost(count, size) > task_rlimit(task, RLIMIT_MSGQUEUE) ? -EMFILE : 0;
}

static struct inode *queue_new(struct task *task, mode_t mode, const struct mq_attr *attributes)
{
	long count = attributes ? attributes->mq_maxmsg : min(default_count, count_limit);
	long size = attributes ? attributes->mq_msgsize : min(default_size, size_limit);
	int error = check_limits(task, count, size);
	struct mqueue *queue = error ? NULL : new_object(struct mqueue);

	if (!queue)
		return err_ptr(error ?: -ENOMEM);
	inode_init(&queue->inode, &queue_fs, &queue_ops, S_IFREG | (mode & MODE_PERMISSIONS));
	queue->inode.file_ops = &mqueue_file_ops;
	queue->inode.attr.uid = task->cred->fsuid;
	queue->inode.attr.gid = task->cred->fsgid;
	queue->inode.attr.size = QUEUE_FILE_SIZE;
	queue->count_limit = count;
	queue->size_limit = size;
	queue->payer = task->cred->uid;
	list_init(&queue->messages);
	list_init(&queue->receivers);
	waitq_init(&queue->changed);
	list_append(&all_queues, &queue->link);
	return &queue->inode;
}

static struct inode *create_in_directory(struct task *task, struct dentry *directory,
					 const char *name, const struct inode_request *request)
{
	return name && S_ISREG(request->mode) ? queue_new(task, request->mode, NULL)
					      : err_ptr(-EPERM);
}

static int refuse_link(struct task *task, struct dentry *source, struct dentry *directory,
		       const char *name)
{
	return -EPERM;
}

static const struct inode_ops root_ops = {
	.create = create_in_directory,
	.link = refuse_link,
	.change = inode_change_in_memory,
};

static const struct filesystem_type mqueue_type;

static struct filesystem *provide_filesystem(const char *options)
{
	if (queue_fs.root)
		return &queue_fs;
	filesystem_init(&queue_fs, &mqueue_type, NULL);

	scoped_inode struct inode *root = inode_new(&queue_fs, &root_ops, ROOT_MODE);

	if (!root || filesystem_set_root(&queue_fs, root))
		return err_ptr(-ENOMEM);
	root->file_ops = &memory_directory_ops;
	return &queue_fs;
}

static const struct filesystem_type mqueue_type = {
	.name = "mqueue",
	.magic = MQUEUE_MAGIC,
	.in_memory = true,
	.create = provide_filesystem,
};
FILESYSTEM_TYPE(mqueue_type);

/* Not a reference. NULL if there is no such queue, or an error pointer. */
static struct dentry *find_queue(const char *name)
{
	if (!*name)
		return err_ptr(-ENOENT);
	if (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return err_ptr(-EACCES);
	if (strlen(name) > NAME_MAX)
		return err_ptr(-ENAMETOOLONG);
	if (is_err(provide_filesystem("")))
		return err_ptr(-ENOMEM);

	struct dentry *dentry = dentry_find(queue_fs.root, name);

	return dentry && dentry->inode ? dentry : NULL;
}

static struct dentry *create_queue(struct task *task, const char *name, mode_t mode,
				   const struct mq_attr *attributes)
{
	scoped_inode struct inode *inode = queue_new(task, mode & ~task->fs->umask, attributes);

	return is_err(inode) ? err_ptr(ptr_err(inode)) : dentry_attach(queue_fs.root, name, inode);
}

static int check_existing(struct task *task, struct inode *inode, int flags)
{
	static const int access[] = {
		[O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK
	};

	if (flags & O_CREAT && flags & O_EXCL)
		return -EEXIST;
	if ((flags & O_ACCMODE) == O_ACCMODE)
		return -EINVAL;
	return inode_permission(task, inode, access[flags & O_ACCMODE]);
}

struct file *mqueue_open(struct task *task, const char *name, int flags, mode_t mode,
			 const struct mq_attr *attributes)
{
	struct dentry *dentry = find_queue(name);
	int error = is_err_or_null(dentry) ? 0 : check_existing(task, dentry->inode, flags);

	if (!dentry)
		dentry = flags & O_CREAT ? create_queue(task, name, mode, attributes)
					 : err_ptr(-ENOENT);
	if (error || is_err(dentry))
		return err_ptr(error ?: ptr_err(dentry));

	struct path path = { mount_of_unnamed(), dentry };

	return file_new_at(&path, &mqueue_file_ops, NULL, flags & (O_ACCMODE | O_NONBLOCK));
}

int mqueue_unlink(struct task *task, const char *name)
{
	struct dentry *dentry = find_queue(name);

	if (is_err_or_null(dentry))
		return dentry ? ptr_err(dentry) : -ENOENT;
	/* The directory is sticky. */
	if (!inode_is_owned(task->cred, dentry->inode) &&
	    !inode_is_owned(task->cred, queue_fs.root->inode))
		return -EPERM;
	dentry->inode->attr.links = 0;
	dentry_detach(dentry);
	return 0;
}

static const struct proc_entry mqueue_files[] = {
	{ "/proc/sys/fs/mqueue/queues_max", PROC_NUMBER(&queues_limit, 0, INT_MAX) },
	{ "/proc/sys/fs/mqueue/msg_max", PROC_NUMBER(&count_limit, 1, COUNT_CEILING) },
	{ "/proc/sys/fs/mqueue/msg_default", PROC_NUMBER(&default_count, 1, COUNT_CEILING) },
	{ "/proc/sys/fs/mqueue/msgsize_max", PROC_NUMBER(&size_limit, SIZE_FLOOR, SIZE_CEILING) },
	{ "/proc/sys/fs/mqueue/msgsize_default",
	  PROC_NUMBER(&default_size, SIZE_FLOOR, SIZE_CEILING) },
};
PROC_TABLE(mqueue_files);
