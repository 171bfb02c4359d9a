#include "sentry/fs/lock_mirror.h"

#include <sys/file.h>

struct flock lock_range_to_flock(struct lock_range range)
{
	return (struct flock){
		.l_type = range.type,
		.l_whence = SEEK_SET,
		.l_start = range.start,
		.l_len = range.end == FILE_SIZE_MAX ? 0 : range.end - range.start + 1,
	};
}

static int flock_operation(short type)
{
	return LOCK_NB | (type == F_RDLCK ? LOCK_SH : type == F_WRLCK ? LOCK_EX : LOCK_UN);
}

int lock_mirror_set(const struct lock_mirror *mirror, struct lock_range range)
{
	struct flock record = lock_range_to_flock(range);
	int result;

	if (!mirror->fd)
		return 0;
	if (mirror->whole_file)
		result = flock(mirror->fd->number, flock_operation(range.type));
	else
		result = fcntl(mirror->fd->number, F_OFD_SETLK, &record);
	return result < 0 && errno == EAGAIN ? -EAGAIN : 0;
}

bool lock_mirror_find_conflict(const struct lock_mirror *mirror, struct lock_range *range)
{
	struct flock record = lock_range_to_flock(*range);

	if (!mirror->fd || fcntl(mirror->fd->number, F_OFD_GETLK, &record) < 0 ||
	    record.l_type == F_UNLCK)
		return false;
	range->type = record.l_type;
	range->start = record.l_start;
	range->end = record.l_len ? record.l_start + record.l_len - 1 : FILE_SIZE_MAX;
	return true;
}
