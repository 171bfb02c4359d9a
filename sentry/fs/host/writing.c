/*
 * The host takes the set-id bits from any file that the sentry writes to. The VFS has already taken
 * those that this writer loses, so the rest are put back afterwards. Meanwhile `mode_lock` keeps
 * out a chown, a chmod or another writer, each of which may mean that the bits should stay off.
 */
#include "sentry/fs/host/writing.h"

#include "sentry/fs/host/file.h"
#include "sentry/fs/host/operations.h"
#include "sentry/fs/host/watch.h"
#include "sentry/fs/vfs.h"

#define SET_ID_BITS (S_ISUID | S_ISGID)

int host_writing_begin(struct task *task, struct file *file, struct host_writing *writing)
{
	struct host_inode *inode = host_inode_of(file->inode);
	const struct attributes *attr = &file->inode->attr;

	writing->locked = attr->mode & SET_ID_BITS || inode->mode_lock.held;
	writing->kept.mode = 0;
	if (unlikely(writing->locked)) {
		if (mutex_lock(task, &inode->mode_lock))
			return -EINTR;
		if (!host_file_refresh(inode) && attr->mode & SET_ID_BITS &&
		    !vfs_bits_lost_by_write(task, attr))
			writing->kept = *attr;
	}
	own_work_begin(inode);
	return 0;
}

/* Any other change was made on the host, and must not be undone. */
static bool lost_only_set_id_bits(struct host_inode *inode, const struct attributes *kept)
{
	const struct attributes *attr = &inode->inode.attr;

	return !host_file_refresh(inode) && attr->uid == kept->uid && attr->gid == kept->gid &&
	       attr->mode != kept->mode && (attr->mode | (kept->mode & SET_ID_BITS)) == kept->mode;
}

void host_writing_end(struct file *file, const struct host_writing *writing)
{
	struct host_inode *inode = host_inode_of(file->inode);

	if (writing->kept.mode && lost_only_set_id_bits(inode, &writing->kept))
		host_change_locked(file->path.dentry,
				   &(struct attribute_change){
					   CHANGE_MODE, writing->kept.mode & MODE_PERMISSIONS });
	own_work_end(inode);
	if (writing->locked)
		mutex_unlock(&inode->mode_lock);
}
