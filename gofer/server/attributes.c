#include "gofer/server/attributes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/errptr.h"

#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

static struct gofer_time time_from_statx(struct statx_timestamp time)
{
	return (struct gofer_time){ time.tv_sec, time.tv_nsec };
}

struct gofer_attributes gofer_attributes_from_statx(const struct statx *status)
{
	uint64_t birth = status->stx_btime.tv_sec * NS_PER_SECOND + status->stx_btime.tv_nsec;

	return (struct gofer_attributes){
		.device = makedev(status->stx_dev_major, status->stx_dev_minor),
		.inode = status->stx_ino,
		.represented_device = makedev(status->stx_rdev_major, status->stx_rdev_minor),
		.birth = status->stx_mask & STATX_BTIME ? birth : 0,
		.size = status->stx_size,
		.blocks = status->stx_blocks,
		.accessed = time_from_statx(status->stx_atime),
		.modified = time_from_statx(status->stx_mtime),
		.changed = time_from_statx(status->stx_ctime),
		.mode = status->stx_mode,
		.links = status->stx_nlink,
		.uid = status->stx_uid,
		.gid = status->stx_gid,
		.block_size = status->stx_blksize,
		.flags = status->stx_attributes,
	};
}

int gofer_attributes_read(int fd, const char *name, struct gofer_attributes *attributes)
{
	struct statx status;

	if (statx(fd, name, GOFER_STATX_FLAGS, GOFER_STATX_MASK, &status) < 0)
		return -errno;
	*attributes = gofer_attributes_from_statx(&status);
	return 0;
}

enum gofer_storage gofer_storage_of(int fd)
{
	struct statfs status;

	/* What cannot be told from procfs is treated as procfs. */
	if (fstatfs(fd, &status) < 0)
		return GOFER_STORAGE_PROCESSES;
	switch ((uint32_t)status.f_type) {
	case PROC_SUPER_MAGIC:
		return GOFER_STORAGE_PROCESSES;
	case BCACHEFS_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case RAMFS_MAGIC:
	case SQUASHFS_MAGIC:
	case TMPFS_MAGIC:
	case XFS_SUPER_MAGIC:
	case ZFS_MAGIC:
		return GOFER_STORAGE_LOCAL;
	default:
		return GOFER_STORAGE_REMOTE;
	}
}

struct descriptor_path descriptor_path(int fd)
{
	struct descriptor_path path;

	snprintf(path.text, sizeof(path.text), "%d", fd);
	return path;
}
