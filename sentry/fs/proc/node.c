#include "sentry/fs/proc/node.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/kernel.h"

#define BLOCK_SIZE_SHOWN 1024
#define MASK_WORD_BITS 32
/* What all open files together may keep of their text, in bytes. */
#define SNAPSHOTS_MAX (2 * TEXT_MAX)

static size_t snapshot_bytes;

struct proc_node *proc_node_new(struct filesystem *fs, const struct inode_ops *ops,
				const struct file_ops *file_ops, mode_t mode, uint64_t number)
{
	struct proc_node *node = new_object(struct proc_node);

	if (!node)
		return NULL;
	inode_init(&node->inode, fs, ops, mode);
	node->inode.file_ops = file_ops;
	node->inode.attr.number = number;
	node->inode.attr.block_size = BLOCK_SIZE_SHOWN;
	node->fd = -1;
	return node;
}

struct dentry *proc_node_found(struct dentry *directory, const char *name, struct proc_node *node)
{
	if (!node)
		return err_ptr(-ENOMEM);

	scoped_inode struct inode *inode = &node->inode;

	return dentry_add(directory, name, inode, dentry_epoch());
}

/* May block. */
static int generate(struct task *task, struct proc_node *node, struct text *text)
{
	int error = node->show ? node->show(task, node, text) : -EINVAL;

	return error ?: text->failed ? -ENOMEM : 0;
}

ssize_t proc_node_readlink(struct task *task, struct dentry *link, char *buffer, size_t size)
{
	scoped_text struct text text = { 0 };
	int error = generate(task, proc_node_of(link->inode), &text);

	if (error)
		return error;
	size = min(size, text.length);
	memcpy(buffer, text.bytes, size);
	return size;
}

int proc_node_open(struct task *task, struct file *file)
{
	return file->writable && !proc_node_of(file->inode)->store ? -EACCES : 0;
}

/* An open file keeps what it last generated, so that reading it in pieces gives one whole. */
static void drop_snapshot(struct file *file)
{
	scoped_free struct text *snapshot = take(file->private);

	if (!snapshot)
		return;
	snapshot_bytes -= snapshot->capacity;
	text_release(snapshot);
}

static int take_snapshot(struct task *task, struct file *file)
{
	scoped_text struct text text = { 0 };
	int error = generate(task, proc_node_of(file->inode), &text);

	if (error)
		return error;
	drop_snapshot(file);
	if (snapshot_bytes + text.capacity > SNAPSHOTS_MAX)
		return -ENOMEM;

	struct text *snapshot = new_object(struct text);

	if (!snapshot)
		return -ENOMEM;
	snapshot_bytes += text.capacity;
	*snapshot = text;
	text = (struct text){ 0 };
	file->private = snapshot;
	return 0;
}

static ssize_t generated_read(struct task *task, struct file *file, struct file_io *io)
{
	int error = !io->offset || !file->private ? take_snapshot(task, file) : 0;

	if (error)
		return error;

	const struct text *text = file->private;

	if ((size_t)io->offset >= text->length)
		return 0;

	ssize_t count =
		guest_iov_write(io->iov, text->bytes + io->offset, text->length - io->offset);

	io->offset += max(count, 0L);
	return count;
}

static ssize_t generated_write(struct task *task, struct file *file, struct file_io *io)
{
	struct proc_node *node = proc_node_of(file->inode);
	char text[PAGE_SIZE] = { 0 };
	ssize_t count = guest_iov_read(io->iov, text, sizeof(text) - 1);

	if (count <= 0)
		return count;
	if (text[count - 1] == '\n')
		text[count - 1] = '\0';
	return node->store(task, node, text) ?: count;
}

const struct file_ops proc_generated_ops = {
	.seekable = true,
	.read = generated_read,
	.write = generated_write,
	.release = drop_snapshot,
};

int proc_parse_name(const char *name)
{
	int number = 0;

	if (!name[0] || (name[0] == '0' && name[1]))
		return -1;
	for (; *name; name++)
		if (*name < '0' || *name > '9' || mul_overflows(number, 10, &number) ||
		    add_overflows(number, *name - '0', &number))
			return -1;
	return number;
}

bool proc_list_number(struct listing *listing, const char *prefix, int name, uint64_t number,
		      unsigned type, off_t next)
{
	char text[NAME_MAX + 1];

	snprintf(text, sizeof(text), "%s%d", prefix, name);
	return listing_add(listing, text, number, type, next);
}

int proc_parse_number(const char *text, long minimum, long maximum, long *result)
{
	char *end;

	errno = 0;

	long number = strtol(text, &end, 0);

	if (errno || end == text || end[strspn(end, " \t\n")] || number < minimum ||
	    number > maximum)
		return -EINVAL;
	*result = number;
	return 0;
}

void proc_print_cpu_list(struct text *text, const cpu_set_t *cpus)
{
	const char *separator = "";

	for (unsigned cpu = 0; cpu < kernel.cpu_id_limit; cpu++) {
		unsigned first = cpu;

		if (!CPU_ISSET(cpu, cpus))
			continue;
		while (CPU_ISSET(cpu + 1, cpus))
			cpu++;
		text_printf(text, "%s%u", separator, first);
		if (cpu > first)
			text_printf(text, "-%u", cpu);
		separator = ",";
	}
}

void proc_print_cpu_mask(struct text *text, const cpu_set_t *cpus)
{
	unsigned digit = 0;

	for (unsigned cpu = kernel.cpu_id_limit; cpu-- > 0;) {
		digit = digit << 1 | !!CPU_ISSET(cpu, cpus);
		if (cpu % 4)
			continue;
		text_printf(text, "%x%s", digit, cpu && cpu % MASK_WORD_BITS == 0 ? "," : "");
		digit = 0;
	}
}
