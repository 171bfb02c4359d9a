/* Reading and writing another process's memory. */
#include "sentry/mm/mm.h"
#include "syscalls/table.h"

/* Returns the bytes moved, or -EFAULT. */
static ssize_t move_chunk(struct guest_iov *local, struct mm *mm, struct guest_range range,
			  bool writes)
{
	char *buffer = bounce_buffer();

	if (!writes)
		return guest_iov_write(local, buffer,
				       mm_read_remote(mm, buffer, range.start, range.length));

	ssize_t size = guest_iov_read(local, buffer, range.length);

	return size < 0 ? size : (ssize_t)mm_write_remote(mm, range.start, buffer, size);
}

static long transfer(struct guest_iov *local, struct guest_iov *remote, struct task *target,
		     bool writes)
{
	long done = 0;

	while (local->left && remote->left) {
		struct guest_range range = guest_iov_next(remote, min(local->left, BOUNCE_SIZE));
		ssize_t moved = move_chunk(local, target->mm, range, writes);

		done += max(moved, 0L);
		if (moved < (ssize_t)range.length)
			return done ?: -EFAULT;
		guest_iov_advance(remote, moved);
	}
	return done;
}

static long access_process(struct task *task, pid_t pid, guest_addr local_vector,
			   size_t local_count, guest_addr remote_vector, size_t remote_count,
			   unsigned long flags, bool writes)
{
	scoped_iov struct guest_iov local = { 0 };
	scoped_iov struct guest_iov remote = { 0 };
	int error = flags ? -EINVAL : guest_iov_import(&local, task, local_vector, local_count);

	if (error || !local.left)
		return error;
	error = guest_iov_import(&remote, task, remote_vector, remote_count);
	if (error || !remote.left)
		return error;
	platform_settle(task->thread);

	struct task *target = task_find(pid);

	if (!target || !target->mm)
		return -ESRCH;
	if (!task_may_inspect(task, target, INSPECT_BY_REAL_IDS))
		return -EPERM;
	return transfer(&local, &remote, target, writes);
}

static long sys_process_vm_readv(struct task *task, pid_t pid, guest_addr local, size_t local_count,
				 guest_addr remote, size_t remote_count, unsigned long flags)
{
	return access_process(task, pid, local, local_count, remote, remote_count, flags, false);
}
SYSCALL(process_vm_readv, INT, PTR, SIZE, PTR, SIZE, HEX);

static long sys_process_vm_writev(struct task *task, pid_t pid, guest_addr local,
				  size_t local_count, guest_addr remote, size_t remote_count,
				  unsigned long flags)
{
	return access_process(task, pid, local, local_count, remote, remote_count, flags, true);
}
SYSCALL(process_vm_writev, INT, PTR, SIZE, PTR, SIZE, HEX);
