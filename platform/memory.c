/* A guest's memory: copies in and out, and the host calls that change its mappings. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "platform/thread.h"

/* The stub and its channels lie above the guest's range: nothing may be copied there for it. */
static size_t clip(guest_addr start, size_t size, bool write)
{
	bool in_vdso = !write && start >= platform_info.vdso && start < platform_info.vdso_end;
	guest_addr end = in_vdso ? platform_info.vdso_end : platform_info.guest_end;

	return start < end ? min_t(size_t, size, end - start) : 0;
}

static size_t space_copy(struct platform_space *space, void *buffer, guest_addr start, size_t size,
			 bool write)
{
	struct iovec local = { buffer, clip(start, size, write) };
	struct iovec remote = { (void *)start, local.iov_len };

	if (!local.iov_len)
		return 0;
	counters.direct_copies++;
	list_for_each(struct platform_thread, thread, &space->threads, space_link) {
		if (!thread->pid || thread->dead || thread->abandoned)
			continue;

		ssize_t moved = write ? process_vm_writev(thread->pid, &local, 1, &remote, 1, 0)
				      : process_vm_readv(thread->pid, &local, 1, &remote, 1, 0);

		if (moved >= 0 || errno != ESRCH)
			return max(moved, 0L);
	}
	return 0;
}

size_t platform_space_read(struct platform_space *space, void *to, guest_addr from, size_t size)
{
	return space_copy(space, to, from, size, false);
}

size_t platform_space_write(struct platform_space *space, guest_addr to, const void *from,
			    size_t size)
{
	return space_copy(space, (void *)from, to, size, true);
}

static size_t thread_copy(struct platform_thread *thread, void *buffer, guest_addr start,
			  size_t size, bool write)
{
	if (platform_ops->before_copy)
		platform_ops->before_copy(thread, start, size, write);
	return space_copy(thread->space, buffer, start, size, write);
}

static size_t read_ahead(struct platform_thread *thread, void *to, guest_addr from, size_t size)
{
	return platform_ops->read_ahead
		       ? platform_ops->read_ahead(thread, to, from, clip(from, size, false))
		       : 0;
}

size_t platform_read(struct platform_thread *thread, void *to, guest_addr from, size_t size)
{
	size_t done = read_ahead(thread, to, from, size);

	if (done < size)
		done += thread_copy(thread, (char *)to + done, from + done, size - done, false);
	return done;
}

size_t platform_read_string(struct platform_thread *thread, char *to, guest_addr from, size_t size)
{
	size_t done = 0;

	while (done < size) {
		size_t wanted = min_t(size_t, size - done, PAGE_SIZE - (from + done) % PAGE_SIZE);
		size_t got = read_ahead(thread, to + done, from + done, wanted);

		if (!got)
			got = thread_copy(thread, to + done, from + done, wanted, false);
		if (!got)
			break;

		const char *end = memchr(to + done, '\0', got);

		if (end)
			return end + 1 - to;
		done += got;
	}
	return done;
}

size_t platform_write(struct platform_thread *thread, guest_addr to, const void *from, size_t size)
{
	return thread_copy(thread, (void *)from, to, size, true);
}

size_t platform_write_later(struct platform_thread *thread, guest_addr to, const void *from,
			    size_t size)
{
	if (platform_ops->write_later && clip(to, size, true) == size &&
	    platform_ops->write_later(thread, to, from, size))
		return size;
	return platform_write(thread, to, from, size);
}

void platform_forecast(struct platform_thread *thread, const struct forecast *forecast,
		       const void *content)
{
	if (platform_ops->forecast)
		platform_ops->forecast(thread, forecast, content);
}

void platform_settle(struct platform_thread *thread)
{
	if (platform_ops->settle)
		platform_ops->settle(thread);
}

int platform_compare_exchange(struct platform_thread *thread, guest_addr word, uint32_t *expected,
			      uint32_t desired)
{
	uint32_t found;

	if (clip(word, sizeof(found), true) != sizeof(found))
		return -EFAULT;
	if (!thread->halted) {
		long result = platform_ops->compare_exchange(thread, word, *expected, desired);

		if (result < 0)
			return -EFAULT;
		*expected = result;
		return 0;
	}
	if (platform_space_read(thread->space, &found, word, sizeof(found)) != sizeof(found))
		return -EFAULT;
	if (found == *expected &&
	    platform_space_write(thread->space, word, &desired, sizeof(desired)) != sizeof(desired))
		return -EFAULT;
	*expected = found;
	return 0;
}

struct host_call host_call_for(const struct platform_change *change)
{
	uint64_t start = change->start, length = change->length, flags = change->flags;

	switch (change->kind) {
	case PLATFORM_MAP:
		if (!change->file)
			return (struct host_call){ SYS_mmap,
						   { start, length, change->prot,
						     flags | MAP_FIXED | MAP_ANONYMOUS, -1 } };
		return (struct host_call){ SYS_mmap,
					   { start, length, change->prot, flags | MAP_FIXED,
					     change->file->number, change->offset } };
	case PLATFORM_PROTECT:
		return (struct host_call){ SYS_mprotect, { start, length, change->prot } };
	case PLATFORM_REMAP:
		if (change->new_start != start)
			flags |= MREMAP_MAYMOVE | MREMAP_FIXED;
		return (struct host_call){
			SYS_mremap, { start, length, change->new_length, flags, change->new_start }
		};
	case PLATFORM_ADVISE:
		return (struct host_call){ SYS_madvise, { start, length, flags } };
	case PLATFORM_SYNC:
		return (struct host_call){ SYS_msync, { start, length, flags } };
	case PLATFORM_UNMAP:
		break;
	}
	return (struct host_call){ SYS_munmap, { start, length } };
}

static bool is_guest_range(guest_addr start, size_t length)
{
	return start < platform_info.guest_end && length <= platform_info.guest_end - start;
}

int platform_change_mappings(struct platform_thread *thread, const struct platform_change *changes,
			     size_t count, size_t *done)
{
	size_t ignored;

	done = done ?: &ignored;
	*done = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_guest_range(changes[i].start, changes[i].length) ||
		    (changes[i].kind == PLATFORM_REMAP &&
		     !is_guest_range(changes[i].new_start, changes[i].new_length)))
			return -ENOMEM;
	return platform_ops->change_mappings(thread, changes, count, done);
}
