#include "sentry/mm/usercopy.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/file.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

/* The most that one read or write moves on Linux. */
#define TRANSFER_MAX align_down(INT_MAX, PAGE_SIZE)

static bool is_user_range(guest_addr start, size_t size)
{
	return size <= MM_USER_END && start <= MM_USER_END - size;
}

/*
 * A page past the end of its file faults. A program's own data is taken to stay within its file;
 * a shared mapping's file may well be cut short, so those writes are made at once.
 */
static bool is_safe_to_write(const struct vma *vma, guest_addr end)
{
	if (!(vma->prot & PROT_WRITE) || (vma->flags & VMA_SHARED))
		return false;
	return vma_is_anonymous(vma) ||
	       vma->offset + (min(end, vma->end) - vma->start) <=
		       align_up((uint64_t)vma->file->inode->attr.size, PAGE_SIZE);
}

static bool write_cannot_fault(struct mm *mm, guest_addr to, size_t size)
{
	guest_addr end = to + size;

	for (struct vma *vma = mm_find(mm, to); end > to && vma && vma->start <= to;
	     vma = vma_next(vma)) {
		if (!is_safe_to_write(vma, end))
			break;
		if (end <= vma->end)
			return true;
		to = vma->end;
	}
	return false;
}

static size_t write_now(struct task *task, guest_addr to, const void *from, size_t size)
{
	size = mm_accessible(task->mm, to, size, PROT_WRITE);
	return size ? platform_write(task->thread, to, from, size) : 0;
}

static size_t write_soon(struct task *task, guest_addr to, const void *from, size_t size)
{
	if (likely(write_cannot_fault(task->mm, to, size)))
		return platform_write_later(task->thread, to, from, size);
	return write_now(task, to, from, size);
}

int copy_from_guest(struct task *task, void *to, guest_addr from, size_t size)
{
	return !size || platform_read(task->thread, to, from, size) == size ? 0 : -EFAULT;
}

int copy_to_guest(struct task *task, guest_addr to, const void *from, size_t size)
{
	return !size || write_soon(task, to, from, size) == size ? 0 : -EFAULT;
}

int copy_from_guest_now(struct task *task, void *to, guest_addr from, size_t size)
{
	return platform_space_read(task->mm->space, to, from, size) == size ? 0 : -EFAULT;
}

int copy_to_guest_now(struct task *task, guest_addr to, const void *from, size_t size)
{
	return write_now(task, to, from, size) == size ? 0 : -EFAULT;
}

ssize_t copy_string_from_guest(struct task *task, char *to, guest_addr from, size_t size)
{
	size_t copied = platform_read_string(task->thread, to, from, size);
	size_t length = strnlen(to, copied);

	if (length < copied)
		return length;
	return copied == size ? -ENAMETOOLONG : -EFAULT;
}

/* Returns 0, -E2BIG or -EFAULT. */
static int check_zeroed(struct task *task, guest_addr from, size_t size)
{
	static const char zeros[256];
	char chunk[sizeof(zeros)];

	for (size_t done = 0; done < size; done += sizeof(chunk)) {
		size_t length = min(size - done, sizeof(chunk));

		if (copy_from_guest(task, chunk, from + done, length))
			return -EFAULT;
		if (memcmp(chunk, zeros, length) != 0)
			return -E2BIG;
	}
	return 0;
}

int copy_struct_from_guest(struct task *task, void *to, size_t size, guest_addr from,
			   size_t guest_size)
{
	int error = guest_size > size ? check_zeroed(task, from + size, guest_size - size) : 0;

	memset(to, 0, size);
	return error ?: copy_from_guest(task, to, from, min(size, guest_size));
}

static void iov_start(struct guest_iov *iov, struct task *task, size_t count)
{
	iov->task = task;
	iov->ranges = iov->inline_ranges;
	iov->count = count;
	iov->left = iov->index = iov->offset = 0;
	iov->buffer = NULL;
}

static int iov_count_range(struct guest_iov *iov, struct guest_range *range)
{
	range->length = min(range->length, TRANSFER_MAX - iov->left);
	if (!is_user_range(range->start, range->length))
		return -EFAULT;
	iov->left += range->length;
	return 0;
}

int guest_iov_init(struct guest_iov *iov, struct task *task, guest_addr start, size_t length)
{
	iov_start(iov, task, 1);
	iov->ranges[0] = (struct guest_range){ start, length };
	return iov_count_range(iov, &iov->ranges[0]);
}

int guest_iov_import(struct guest_iov *iov, struct task *task, guest_addr vector, size_t count)
{
	iov_start(iov, task, count);
	if (count > IOV_MAX)
		return -EINVAL;
	if (count > GUEST_IOV_INLINE)
		iov->ranges = new_array(struct guest_range, count);
	if (!iov->ranges)
		return -ENOMEM;
	if (copy_from_guest(task, iov->ranges, vector, count * sizeof(*iov->ranges)))
		return -EFAULT;
	for (size_t i = 0; i < count; i++)
		if (iov->ranges[i].length > SSIZE_MAX)
			return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (iov_count_range(iov, &iov->ranges[i]))
			return -EFAULT;
	return 0;
}

void guest_iov_init_sentry(struct guest_iov *iov, void *buffer, size_t length)
{
	iov_start(iov, NULL, 1);
	iov->ranges[0] = (struct guest_range){ 0, length };
	iov->buffer = buffer;
	iov->left = length;
}

void guest_iov_release(struct guest_iov *iov)
{
	if (iov->ranges != iov->inline_ranges)
		free(iov->ranges);
	iov->ranges = NULL;
}

struct guest_range guest_iov_next(struct guest_iov *iov, size_t size)
{
	while (iov->offset == iov->ranges[iov->index].length) {
		iov->index++;
		iov->offset = 0;
	}

	const struct guest_range *range = &iov->ranges[iov->index];

	return (struct guest_range){ range->start + iov->offset,
				     min(size, range->length - iov->offset) };
}

void guest_iov_advance(struct guest_iov *iov, size_t size)
{
	for (size = min(size, iov->left); size;) {
		size_t step = guest_iov_next(iov, size).length;

		iov->offset += step;
		iov->left -= step;
		size -= step;
	}
}

void guest_iov_revert(struct guest_iov *iov, size_t size)
{
	iov->left += size;
	while (size > iov->offset) {
		ensure(iov->index > 0);
		size -= iov->offset;
		iov->offset = iov->ranges[--iov->index].length;
	}
	iov->offset -= size;
}

static size_t move_range(struct guest_iov *iov, struct guest_range range, char *bytes, bool out)
{
	if (iov->task && out)
		return write_soon(iov->task, range.start, bytes, range.length);
	if (iov->task)
		return platform_read(iov->task->thread, bytes, range.start, range.length);
	if (bytes == iov->buffer + range.start)
		return range.length;
	if (out)
		memmove(iov->buffer + range.start, bytes, range.length);
	else
		memmove(bytes, iov->buffer + range.start, range.length);
	return range.length;
}

static ssize_t iov_move(struct guest_iov *iov, char *bytes, size_t size, bool out)
{
	size_t done = 0;

	for (size = min(size, iov->left); done < size;) {
		struct guest_range range = guest_iov_next(iov, size - done);
		size_t moved = move_range(iov, range, bytes + done, out);

		iov->offset += moved;
		iov->left -= moved;
		done += moved;
		if (moved < range.length)
			return done ? (ssize_t)done : -EFAULT;
	}
	return done;
}

ssize_t guest_iov_read(struct guest_iov *from, void *to, size_t size)
{
	return iov_move(from, to, size, false);
}

ssize_t guest_iov_write(struct guest_iov *to, const void *from, size_t size)
{
	return iov_move(to, (char *)from, size, true);
}

size_t guest_iov_writable(const struct guest_iov *iov, size_t size)
{
	size_t done = 0, offset = iov->offset;

	size = min(size, iov->left);
	if (!iov->task)
		return size;
	for (const struct guest_range *range = &iov->ranges[iov->index]; done < size; range++) {
		size_t wanted = min(size - done, range->length - offset);
		size_t got =
			mm_accessible(iov->task->mm, range->start + offset, wanted, PROT_WRITE);

		done += got;
		if (got < wanted)
			break;
		offset = 0;
	}
	return done;
}

void *guest_iov_staging(const struct guest_iov *iov)
{
	return iov->task ? bounce_buffer() : iov->buffer + iov->offset;
}
