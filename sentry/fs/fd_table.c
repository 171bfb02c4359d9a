#include "sentry/fs/fd_table.h"

#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/locks.h"
#include "sentry/fs/notify.h"
#include "sentry/task/task.h"

#define FIRST_CAPACITY 64U
/* In all tables together, so that forking cannot multiply one sparse table without bound. */
#define SLOTS_MAX (64UL << 20)

static size_t slot_count;

unsigned fd_table_ceiling(const struct fd_table *table)
{
	return max(table->capacity, FIRST_CAPACITY);
}

static int make_room(struct fd_table *table, unsigned fd)
{
	unsigned capacity = fd_table_ceiling(table);
	struct fd_slot *slots;

	if (fd < table->capacity)
		return 0;
	if (fd >= FD_LIMIT_MAX)
		return -EMFILE;
	while (capacity <= fd)
		capacity *= 2;
	slots = slot_count + capacity <= SLOTS_MAX ? new_array(struct fd_slot, capacity) : NULL;
	if (!slots)
		return -ENOMEM;
	if (table->slots)
		memcpy(slots, table->slots, table->capacity * sizeof(*slots));
	free(table->slots);
	slot_count += capacity - table->capacity;
	table->slots = slots;
	table->capacity = capacity;
	return 0;
}

/* For a table that tasks are using. */
static int admit(struct fd_table *table, unsigned fd)
{
	if (fd >= fd_table_ceiling(table))
		answers_review_descriptors();
	return make_room(table, fd);
}

struct fd_table *fd_table_new(void)
{
	struct fd_table *table = new_object(struct fd_table);

	if (table)
		ref_init(&table->ref);
	return table;
}

struct fd_table *fd_table_copy(const struct fd_table *table)
{
	scoped_free struct fd_table *copy = fd_table_new();
	unsigned end = table->capacity;

	while (end > 0 && !table->slots[end - 1].file)
		end--;
	if (!copy || (end > 0 && make_room(copy, end - 1) < 0))
		return NULL;
	for (unsigned fd = 0; fd < end; fd++) {
		const struct fd_slot *slot = &table->slots[fd];

		if (slot->file)
			fd_fill(copy, fd, file_get(slot->file), slot->close_on_exec);
	}
	return take(copy);
}

/* Takes the reference that a descriptor held, with all that any close() ends. */
static void drop(struct fd_table *table, int fd, struct file *file)
{
	table->removals++;
	table->last_removed = fd;
	if (!(file->flags & O_PATH)) {
		dnotify_close(table, file);
		locks_drop_owner(file->inode, table);
	}
	file_put(file);
}

int fd_close(struct fd_table *table, int fd)
{
	struct file *file = fd_peek(table, fd);

	if (!file)
		return -EBADF;
	fd_unreserve(table, fd);
	drop(table, fd, file);
	return 0;
}

void fd_table_put(struct fd_table *table)
{
	if (!table || !ref_put(&table->ref))
		return;
	for (unsigned fd = 0; fd < table->capacity; fd++)
		fd_close(table, fd);
	slot_count -= table->capacity;
	free(table->slots);
	free(table);
}

int fd_table_unshare(struct task *task)
{
	struct fd_table *copy;

	if (task->files->ref.count == 1)
		return 0;
	copy = fd_table_copy(task->files);
	if (!copy)
		return -ENOMEM;
	fd_table_put(task->files);
	task->files = copy;
	return 0;
}

void fd_table_close_on_exec(struct fd_table *table)
{
	for (unsigned fd = 0; fd < table->capacity; fd++) {
		if (table->slots[fd].close_on_exec)
			fd_close(table, fd);
	}
}

struct file *fd_get_any(const struct fd_table *table, int fd)
{
	struct file *file = fd_peek(table, fd);

	return file ? file_get(file) : NULL;
}

struct file *fd_get(const struct fd_table *table, int fd)
{
	struct file *file = fd_peek(table, fd);

	return file && !(file->flags & O_PATH) ? file_get(file) : NULL;
}

int fd_next(const struct fd_table *table, int from)
{
	for (unsigned fd = from; fd < table->capacity; fd++) {
		if (table->slots[fd].file)
			return fd;
	}
	return -1;
}

int fd_reserve(struct task *task, unsigned lowest)
{
	struct fd_table *table = task->files;
	unsigned fd = max(lowest, table->first_free);
	int error;

	while (fd < table->capacity && (table->slots[fd].file || table->slots[fd].reserved))
		fd++;
	if (fd >= task_rlimit(task, RLIMIT_NOFILE))
		return -EMFILE;
	error = admit(table, fd);
	if (error)
		return error;
	table->slots[fd].reserved = true;
	if (lowest <= table->first_free)
		table->first_free = fd + 1;
	return fd;
}

void fd_fill(struct fd_table *table, int fd, struct file *file, bool close_on_exec)
{
	table->slots[fd] = (struct fd_slot){ .file = file, .close_on_exec = close_on_exec };
}

void fd_unreserve(struct fd_table *table, int fd)
{
	table->slots[fd] = (struct fd_slot){ 0 };
	table->first_free = min_t(unsigned, table->first_free, fd);
}

int fd_install(struct task *task, struct file *file, bool close_on_exec)
{
	int fd;

	if (is_err(file))
		return ptr_err(file);
	fd = fd_reserve(task, 0);
	if (fd < 0)
		file_put(file);
	else
		fd_fill(task->files, fd, file, close_on_exec);
	return fd;
}

int fd_replace(struct fd_table *table, int fd, struct file *file, bool close_on_exec)
{
	int error = admit(table, fd);
	struct file *old;

	if (error)
		return error == -EMFILE ? -EBADF : error;
	if (table->slots[fd].reserved)
		return -EBUSY;
	old = table->slots[fd].file;
	fd_fill(table, fd, file_get(file), close_on_exec);
	if (old)
		drop(table, fd, old);
	return fd;
}
