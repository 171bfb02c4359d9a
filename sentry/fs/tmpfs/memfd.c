/* Files from memfd_create(), and their seals. The sentry enforces those; the host knows of none. */
#include <stdio.h>

#include "sentry/fs/tmpfs/node.h"
#include "sentry/task/task.h"
#include "sentry/task/with_mutex.h"

#define CONTENT_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
#define ALL_SEALS (CONTENT_SEALS | F_SEAL_SEAL | F_SEAL_EXEC)
#define ANY_EXECUTE (S_IXUSR | S_IXGRP | S_IXOTH)

static struct filesystem *memfd_filesystem(void)
{
	static struct filesystem *fs;

	if (is_err_or_null(fs))
		fs = tmpfs_type.create("size=0,nr_inodes=0");
	return fs;
}

struct file *tmpfs_create_memfd(struct task *task, const char *name, unsigned flags)
{
	struct filesystem *fs = memfd_filesystem();
	struct inode_request request = {
		.mode = S_IFREG | (flags & MFD_NOEXEC_SEAL ? DEFFILEMODE : ACCESSPERMS),
		.uid = task->cred->fsuid,
		.gid = task->cred->fsgid,
	};
	char label[NAME_MAX + sizeof("/ (deleted)")];

	if (is_err(fs))
		return err_ptr(ptr_err(fs));

	scoped_inode struct inode *inode = tmpfs_inode_new(fs, &request);

	if (is_err(inode))
		return err_ptr(ptr_err(inode));
	inode->attr.links = 0;
	if (flags & MFD_NOEXEC_SEAL)
		inode->seals = F_SEAL_EXEC;
	else if (flags & MFD_ALLOW_SEALING)
		inode->seals = 0;
	snprintf(label, sizeof(label), "/memfd:%s (deleted)", name);
	return file_new_unnamed(inode, label, &tmpfs_file_ops, NULL, O_RDWR | LINUX_O_LARGEFILE);
}

static int add_seals(struct inode *inode, unsigned seals)
{
	if (inode->seals & F_SEAL_SEAL)
		return -EPERM;
	/* What can be run and stays so must not change. */
	if (seals & F_SEAL_EXEC && inode->attr.mode & ANY_EXECUTE)
		seals |= CONTENT_SEALS;
	if (seals & ~inode->seals & F_SEAL_WRITE && inode->shared_writers)
		return -EBUSY;
	inode->seals |= seals;
	return 0;
}

long tmpfs_fcntl(struct task *task, struct file *file, int command, uint64_t argument)
{
	unsigned seals = argument;

	if (command == F_GET_SEALS)
		return file->inode->seals;
	if (command != F_ADD_SEALS)
		return command == F_GETPIPE_SZ || command == F_SETPIPE_SZ ? -EBADF : -EINVAL;
	if (seals & ~ALL_SEALS)
		return -EINVAL;
	return with_mutex(task, &tmpfs_node_of(file->inode)->writing,
			  add_seals(file->inode, seals));
}
