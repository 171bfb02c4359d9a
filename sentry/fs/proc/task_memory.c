/* The files that look into a task's address space. A task without one shows nothing in them. */
#include <string.h>

#include "sentry/fs/proc/task_entry.h"
#include "sentry/mm/mm.h"
#include "sentry/trace/ptrace.h"

/* Stops at the first byte that cannot be read. */
static void append_memory(struct text *text, struct mm *mm, guest_addr start, guest_addr end)
{
	void *buffer = bounce_buffer();

	for (size_t count = 1; start < end && count && !text->failed; start += count) {
		count = mm_read_remote(mm, buffer, start, min(end - start, BOUNCE_SIZE));
		text_append(text, buffer, count);
	}
}

int proc_show_cmdline(const struct task_view *view, struct text *text)
{
	struct mm *mm = view->target->mm;

	if (!mm)
		return 0;
	append_memory(text, mm, mm->layout.args_start, mm->layout.args_end);
	if (!text->length || !text->bytes[text->length - 1])
		return 0;
	/* The last terminator is gone: setproctitle() has written one string, on into what follows.
	 */
	append_memory(text, mm, mm->layout.args_end, mm->layout.env_end);
	text->length = min(strnlen(text->bytes, text->length) + 1, text->length);
	return 0;
}

int proc_show_environ(const struct task_view *view, struct text *text)
{
	struct mm *mm = view->target->mm;

	if (mm)
		append_memory(text, mm, mm->layout.env_start, mm->layout.env_end);
	return 0;
}

int proc_show_auxv(const struct task_view *view, struct text *text)
{
	const struct mm *mm = view->target->mm;

	if (mm)
		text_append(text, mm->layout.auxv,
			    mm->layout.auxv_words * sizeof(*mm->layout.auxv));
	return 0;
}

int proc_show_maps(const struct task_view *view, struct text *text)
{
	if (view->target->mm)
		mm_print_maps(view->reader, view->target->mm, false, text);
	return 0;
}

int proc_show_smaps(const struct task_view *view, struct text *text)
{
	if (view->target->mm)
		mm_print_maps(view->reader, view->target->mm, true, text);
	return 0;
}

/* NULL once the program that was opened has ended: a set-uid one may have taken its place. */
static struct task *memory_owner(const struct file *file)
{
	struct task *target = proc_node_task(proc_node_of(file->inode));

	if (!target || !target->mm || target->process->exec_count != (uintptr_t)file->private)
		return NULL;
	return target;
}

/* May block. */
static size_t access_memory(struct task *task, struct task *target, guest_addr address, void *bytes,
			    size_t size, bool write)
{
	if (target->mm == task->mm)
		return write ? mm_write_forced(task, address, bytes, size)
			     : mm_read_forced(task, bytes, address, size);
	return write ? ptrace_write_memory(task, target, address, bytes, size)
		     : ptrace_read_memory(task, target, bytes, address, size);
}

static ssize_t move_page(struct task *task, struct task *target, struct file_io *io, bool write)
{
	char page[PAGE_SIZE];
	ssize_t size = min(io->iov->left, sizeof(page));

	if (write)
		size = guest_iov_read(io->iov, page, size);
	if (size < 0)
		return size;

	size_t count = access_memory(task, target, io->offset, page, size, write);

	if (write)
		guest_iov_revert(io->iov, size - count);
	if (!count)
		return -EIO;
	return write ? (ssize_t)count : guest_iov_write(io->iov, page, count);
}

static ssize_t move_memory(struct task *task, struct file *file, struct file_io *io, bool write)
{
	ssize_t done = 0;

	for (struct task *target; io->iov->left && (target = memory_owner(file));) {
		scoped_task struct task *held = task_get(target);
		ssize_t count = move_page(task, held, io, write);

		if (count < 0)
			return done ?: count;
		done += count;
		io->offset += count;
	}
	return done;
}

static ssize_t memory_read(struct task *task, struct file *file, struct file_io *io)
{
	return move_memory(task, file, io, false);
}

static ssize_t memory_write(struct task *task, struct file *file, struct file_io *io)
{
	return move_memory(task, file, io, true);
}

const struct file_ops proc_memory_ops = { .seekable = true,
					  .read = memory_read,
					  .write = memory_write };
