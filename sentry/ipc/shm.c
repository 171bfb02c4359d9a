/* System V shared memory. A segment is a host memfd, made when it is first attached. */
#include <stdio.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/ipc/object.h"
#include "sentry/ipc/sysv.h"
#include "sentry/kernel.h"
#include "sentry/mm/change.h"
#include "sentry/mm/usercopy.h"

#define SEGMENTS_DEFAULT 4096
#define UNLIMITED (UINT64_MAX - BIT(24))

struct segment {
	struct ipc_object object;
	struct shared_memory memory;
	size_t size;
	struct host_fd *fd;
	unsigned attaching; /* calls under way, which keep it as a mapping would */
	pid_t creator, last_user;
	time_t attached, detached;
};

static struct ipc_table segments;
static uint64_t size_limit = UNLIMITED, total_pages_limit = UNLIMITED, total_pages;

static uint64_t pages_of(size_t size)
{
	return align_up(size, PAGE_SIZE) / PAGE_SIZE;
}

static void destroy_if_unused(struct segment *segment)
{
	if (!(segment->object.perm.mode & SHM_DEST) || segment->memory.mappings ||
	    segment->attaching)
		return;
	total_pages -= pages_of(segment->size);
	host_fd_put(segment->fd);
	ipc_remove(&segments, &segment->object);
}

static void mappings_changed(struct shared_memory *memory, bool added)
{
	struct segment *segment = container_of(memory, struct segment, memory);

	*(added ? &segment->attached : &segment->detached) = ipc_now();
	destroy_if_unused(segment);
}

static struct ipc_object *create_segment(struct task *task, size_t size, int flags)
{
	struct sysinfo memory = kernel_figures();

	if (!size || size > size_limit || size > INT64_MAX)
		return err_ptr(-EINVAL);
	if (pages_of(size) > total_pages_limit - min(total_pages_limit, total_pages))
		return err_ptr(-ENOSPC);
	if (flags & SHM_HUGETLB)
		return err_ptr(task_capable(task, CAP_IPC_LOCK) ? -ENOMEM : -EPERM);
	if (!(flags & SHM_NORESERVE) && !kernel.memory_limit &&
	    size > memory.totalram + memory.totalswap)
		return err_ptr(-ENOMEM);

	struct segment *segment = new_object(struct segment);

	if (!segment)
		return err_ptr(-ENOMEM);
	segment->size = size;
	segment->creator = task->process->pid;
	segment->memory.mappings_changed = mappings_changed;
	total_pages += pages_of(size);
	return &segment->object;
}

static size_t segment_size(const struct ipc_object *object)
{
	return container_of(object, struct segment, object)->size;
}

static struct ipc_table segments = {
	.limit = SEGMENTS_DEFAULT,
	.create = create_segment,
	.size = segment_size,
};

long shm_get(struct task *task, key_t key, size_t size, int flags)
{
	return ipc_get(task, &segments, key, size, flags);
}

static int provide_memory(struct segment *segment)
{
	if (segment->fd)
		return 0;

	scoped_close int fd = memfd_create("shm", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, pages_of(segment->size) * PAGE_SIZE) != 0)
		return -ENOMEM;
	segment->fd = host_fd_adopt(take_fd(&fd));
	segment->memory.inode_number = segment->object.id;
	snprintf(segment->memory.name, sizeof(segment->memory.name), "/SYSV%08x",
		 segment->object.perm.__key);
	return segment->fd ? 0 : -ENOMEM;
}

long shm_attach(struct task *task, int id, guest_addr address, int flags)
{
	bool read_only = flags & SHM_RDONLY;
	struct map_request request = {
		.address = align_down(address, PAGE_SIZE),
		.prot = PROT_READ | (read_only ? 0 : PROT_WRITE) |
			(flags & SHM_EXEC ? PROT_EXEC : 0),
		.flags = MAP_SHARED | MAP_NORESERVE,
		.vma_flags = read_only ? VMA_NEVER_WRITE : 0,
	};

	if ((request.address != address && !(flags & SHM_RND)) ||
	    (!request.address && flags & SHM_REMAP))
		return -EINVAL;
	if (address)
		request.flags |= flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;

	int access = IPC_READ | (read_only ? 0 : IPC_WRITE) | (flags & SHM_EXEC ? S_IXOTH : 0);
	struct segment *segment = ipc_find(task, &segments, id, access);
	long result = is_err(segment) ? ptr_err(segment) : provide_memory(segment);

	if (result)
		return result;
	request.length = segment->size;
	request.memory = &segment->memory;
	request.memory_fd = segment->fd;
	segment->attaching++;
	result = mm_map(task, &request);
	segment->attaching--;
	if (result >= 0)
		segment->last_user = task->process->pid;
	destroy_if_unused(segment);
	return result == -EEXIST ? -EINVAL : result;
}

/* The first piece from `from` to `end` of a segment that was attached at `address`. */
static struct vma *find_piece(struct mm *mm, guest_addr address, guest_addr from, guest_addr end)
{
	mm_for_each_in(vma, mm, from, end)
		if (vma->memory && vma->memory->mappings_changed == mappings_changed &&
		    vma->start - vma->offset == address)
			return vma;
	return NULL;
}

static long detach_locked(struct task *task, guest_addr address)
{
	struct vma *piece = find_piece(task->mm, address, address, UINT64_MAX);

	if (!piece)
		return -EINVAL;

	struct segment *segment = container_of(piece->memory, struct segment, memory);
	scoped_ipc struct ipc_object *held = ipc_hold(&segment->object);
	guest_addr next, end = address + segment->size;
	int error = 0;

	segment->last_user = task->process->pid;
	for (; piece && !error; piece = find_piece(task->mm, address, next, end)) {
		next = piece->end;
		if (piece->memory == &segment->memory)
			error = mm_unmap_locked(task, piece->start, next);
	}
	return error;
}

long shm_detach(struct task *task, guest_addr address)
{
	return is_page_aligned(address) ? with_mm_locked(task, detach_locked(task, address))
					: -EINVAL;
}

static uint64_t resident_bytes(const struct segment *segment)
{
	struct stat status;

	if (!segment->fd || syscall(SYS_fstat, segment->fd->number, &status) != 0)
		return 0;
	return status.st_blocks * S_BLKSIZE;
}

static long report_limits(struct task *task, guest_addr buffer)
{
	struct shminfo limits = {
		.shmmax = size_limit,
		.shmmin = 1,
		.shmmni = segments.limit,
		.shmseg = segments.limit,
		.shmall = total_pages_limit,
	};

	return put_guest(task, buffer, &limits) ?: ipc_highest_index(&segments);
}

static long report_usage(struct task *task, guest_addr buffer)
{
	struct shm_info usage = { .used_ids = segments.count, .shm_tot = total_pages };

	ipc_for_each(struct segment, segment, &segments)
		usage.shm_rss += resident_bytes(segment) / PAGE_SIZE;
	return put_guest(task, buffer, &usage) ?: ipc_highest_index(&segments);
}

/* Gives its id. */
static long report_status(struct task *task, const struct segment *segment, guest_addr buffer)
{
	if (is_err(segment))
		return ptr_err(segment);

	struct shmid_ds status = {
		.shm_perm = segment->object.perm,
		.shm_segsz = segment->size,
		.shm_atime = segment->attached,
		.shm_dtime = segment->detached,
		.shm_ctime = segment->object.changed,
		.shm_cpid = segment->creator,
		.shm_lpid = segment->last_user,
		.shm_nattch = segment->memory.mappings,
	};

	return put_guest(task, buffer, &status) ?: segment->object.id;
}

static long set_status(struct task *task, int id, guest_addr buffer)
{
	struct shmid_ds status;

	if (get_guest(task, &status, buffer))
		return -EFAULT;

	struct segment *segment = ipc_find_owned(task, &segments, id);

	return is_err(segment) ? ptr_err(segment)
			       : ipc_set_permissions(&segment->object, &status.shm_perm);
}

static long remove_segment(struct task *task, int id)
{
	struct segment *segment = ipc_find_owned(task, &segments, id);

	if (is_err(segment))
		return ptr_err(segment);
	segment->object.perm.mode |= SHM_DEST;
	ipc_make_private(&segments, &segment->object);
	destroy_if_unused(segment);
	return 0;
}

static long set_locked(struct task *task, int id, bool locked)
{
	struct segment *segment = ipc_find(task, &segments, id, 0);

	if (is_err(segment))
		return ptr_err(segment);
	if (!ipc_is_owned(task, &segment->object, CAP_IPC_LOCK) || (locked && !mm_may_lock(task)))
		return -EPERM;
	if (locked && !mm_may_lock_more(task, segment->size))
		return -ENOMEM;
	segment->object.perm.mode &= ~SHM_LOCKED;
	segment->object.perm.mode |= locked ? SHM_LOCKED : 0;
	return 0;
}

long shm_control(struct task *task, int id, int command, guest_addr buffer)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
		return report_limits(task, buffer);
	case SHM_INFO:
		return report_usage(task, buffer);
	case IPC_STAT:
		return min(report_status(task, ipc_find(task, &segments, id, IPC_READ), buffer),
			   0L);
	case SHM_STAT:
		return report_status(task, ipc_find_at(task, &segments, id, IPC_READ), buffer);
	case SHM_STAT_ANY:
		return report_status(task, ipc_find_at(task, &segments, id, 0), buffer);
	case IPC_SET:
		return set_status(task, id, buffer);
	case IPC_RMID:
		return remove_segment(task, id);
	case SHM_LOCK:
	case SHM_UNLOCK:
		return set_locked(task, id, command == SHM_LOCK);
	default:
		return -EINVAL;
	}
}

static int show_segments(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text,
		    "%10s %10s %5s %21s %5s %5s %6s %5s %5s %5s %5s %10s %10s %10s %21s %21s\n",
		    "key", "shmid", "perms", "size", "cpid", "lpid", "nattch", "uid", "gid", "cuid",
		    "cgid", "atime", "dtime", "ctime", "rss", "swap");
	ipc_for_each(struct segment, segment, &segments) {
		const struct ipc_perm *perm = &segment->object.perm;

		text_printf(text, "%10d %10d  %4o %21zu %5d %5d  %5lu ", perm->__key,
			    segment->object.id, perm->mode, segment->size, segment->creator,
			    segment->last_user, segment->memory.mappings);
		text_printf(text, "%5u %5u %5u %5u %10ld %10ld %10ld %21lu %21d\n", perm->uid,
			    perm->gid, perm->cuid, perm->cgid, segment->attached, segment->detached,
			    segment->object.changed, resident_bytes(segment), 0);
	}
	return 0;
}

/* These limits use all 64 bits, which PROC_NUMBER does not. */
static int show_limit(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%lu\n", *(const uint64_t *)entry->argument);
	return 0;
}

static int store_limit(struct task *task, const struct proc_entry *entry, const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);

	if (end == text || *end || *text == '-')
		return -EINVAL;
	*(uint64_t *)entry->argument = value;
	return 0;
}

static const struct proc_entry shm_files[] = {
	{ "/proc/sysvipc/shm", show_segments },
	{ "/proc/sys/kernel/shmmax", show_limit, store_limit, .argument = &size_limit },
	{ "/proc/sys/kernel/shmall", show_limit, store_limit, .argument = &total_pages_limit },
	{ "/proc/sys/kernel/shmmni", PROC_NUMBER(&segments.limit, 0, IPC_SLOTS_MAX) },
	{ "/proc/sys/kernel/shm_rmid_forced", .fixed = "0\n" },
};
PROC_TABLE(shm_files);
