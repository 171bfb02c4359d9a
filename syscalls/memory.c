/* Mappings and the heap. */
#include "sentry/fs/fd_table.h"
#include "sentry/fs/tmpfs/tmpfs.h"
#include "sentry/mm/change.h"
#include "sentry/mm/residency.h"
#include "syscalls/table.h"

#define MEMFD_NAME_MAX (NAME_MAX - sizeof("memfd:") + 1)
#define NO_PROTECTION_KEY (-1)

static long sys_mmap(struct task *task, guest_addr address, size_t length, int prot, int flags,
		     int fd, uint64_t offset)
{
	scoped_file struct file *file = flags & MAP_ANONYMOUS ? NULL : fd_get(task->files, fd);
	struct map_request request = { address, length, prot, flags, offset, file };

	if (!is_page_aligned(offset))
		return -EINVAL;
	if (!file && !(flags & MAP_ANONYMOUS))
		return -EBADF;
	/* As on a host with no huge pages set aside. */
	if (flags & MAP_HUGETLB)
		return file ? -EINVAL : -ENOMEM;

	long result = mm_map(task, &request);

	if (file && result >= 0)
		file_accessed(file);
	return result;
}
SYSCALL(mmap, PTR, SIZE, PROT, MAP_FLAGS, FD, HEX);

static long sys_munmap(struct task *task, guest_addr start, size_t length)
{
	return mm_unmap(task, start, length);
}
SYSCALL(munmap, PTR, SIZE);

static long sys_mprotect(struct task *task, guest_addr start, size_t length, unsigned long prot)
{
	return mm_protect(task, start, length, prot);
}
SYSCALL(mprotect, PTR, SIZE, PROT);

static long sys_pkey_mprotect(struct task *task, guest_addr start, size_t length,
			      unsigned long prot, int key)
{
	return key == NO_PROTECTION_KEY ? mm_protect(task, start, length, prot) : -EINVAL;
}
SYSCALL_PARTIAL(pkey_mprotect, "protection keys", PTR, SIZE, PROT, INT);

static long sys_mremap(struct task *task, guest_addr start, size_t length, size_t new_length,
		       unsigned long flags, guest_addr new_start)
{
	return mm_remap(task, start, length, new_length, flags, new_start);
}
SYSCALL(mremap, PTR, SIZE, SIZE, HEX, PTR);

static long sys_remap_file_pages(struct task *task, guest_addr start, size_t length,
				 unsigned long prot, uint64_t page, int flags)
{
	start = align_down(start, PAGE_SIZE);
	length = align_down(length, PAGE_SIZE);
	if (prot || start + length <= start || page > (FILE_SIZE_MAX >> PAGE_SHIFT))
		return -EINVAL;
	return mm_remap_pages(task, start, length, page << PAGE_SHIFT);
}
SYSCALL_PARTIAL(remap_file_pages, "mappings that have no file", PTR, SIZE, PROT, HEX, MAP_FLAGS);

static long sys_brk(struct task *task, guest_addr brk)
{
	return mm_brk(task, brk);
}
SYSCALL(brk, PTR);

static long sys_madvise(struct task *task, guest_addr start, size_t length, int advice)
{
	return mm_advise(task, start, length, advice);
}
SYSCALL_PARTIAL(madvise, "page merging, collapsing, poisoning and guard regions", PTR, SIZE, INT);

static long sys_msync(struct task *task, guest_addr start, size_t length, int flags)
{
	return mm_sync(task, start, length, flags);
}
SYSCALL(msync, PTR, SIZE, HEX);

static long sys_mseal(struct task *task, guest_addr start, size_t length, unsigned long flags)
{
	return flags ? -EINVAL : mm_seal(task, start, length);
}
SYSCALL(mseal, PTR, SIZE, HEX);

#define NOT_PINNED "the host may still swap the pages out"

static long sys_mlock2(struct task *task, guest_addr start, size_t length, int flags)
{
	if (flags & ~MLOCK_ONFAULT)
		return -EINVAL;
	return mm_lock_range(task, start, length, flags ? VMA_LOCK_FLAGS : VMA_LOCKED);
}
SYSCALL_PARTIAL(mlock2, NOT_PINNED, PTR, SIZE, HEX);

static long sys_mlock(struct task *task, guest_addr start, size_t length)
{
	return sys_mlock2(task, start, length, 0);
}
SYSCALL_PARTIAL(mlock, NOT_PINNED, PTR, SIZE);

static long sys_munlock(struct task *task, guest_addr start, size_t length)
{
	return mm_lock_range(task, start, length, 0);
}
SYSCALL(munlock, PTR, SIZE);

static long sys_mlockall(struct task *task, int flags)
{
	if (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) || !(flags & ~MCL_ONFAULT))
		return -EINVAL;
	return mm_lock_all(task, flags);
}
SYSCALL_PARTIAL(mlockall, NOT_PINNED, HEX);

static long sys_munlockall(struct task *task)
{
	return mm_lock_all(task, 0);
}
SYSCALL(munlockall);

static long sys_mincore(struct task *task, guest_addr start, size_t length, guest_addr vector)
{
	return mm_report_residency(task, start, length, vector);
}
SYSCALL_PARTIAL(mincore, "every page of a file is reported as resident", PTR, SIZE, PTR);

static long sys_memfd_create(struct task *task, guest_addr name_address, unsigned flags)
{
	char name[MEMFD_NAME_MAX + 1];

	if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL | MFD_EXEC) ||
	    (flags & MFD_EXEC && flags & MFD_NOEXEC_SEAL))
		return -EINVAL;

	ssize_t length = copy_string_from_guest(task, name, name_address, sizeof(name));

	if (length < 0)
		return length == -ENAMETOOLONG ? -EINVAL : length;
	return fd_install(task, tmpfs_create_memfd(task, name, flags), flags & MFD_CLOEXEC);
}
SYSCALL_PARTIAL(memfd_create, "huge pages", STRING, HEX);
