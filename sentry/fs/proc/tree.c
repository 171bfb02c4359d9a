/*
 * The fixed tree. Nothing is built at start-up: a directory is just a prefix of the entries' paths,
 * and a lookup searches the few hundred of them for one that goes on with the wanted name.
 */
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/proc/node.h"
#include "sentry/kernel.h"

#define EACH_CPU '#'
#define ROOT_NUMBER 1

extern const struct proc_table *const __start_proc_tables[], *const __stop_proc_tables[];

/* NULL past the last. */
static const struct proc_entry *entry_at(size_t index)
{
	for (const struct proc_table *const *table = __start_proc_tables;
	     table < __stop_proc_tables; table++) {
		if (index < (*table)->count)
			return &(*table)->entries[index];
		index -= (*table)->count;
	}
	return NULL;
}

/* A name in a directory, as one entry's path gives it. */
struct child {
	const struct proc_entry *entry;
	const char *name;
	size_t name_length, path_length;
	bool per_cpu; /* the name is then followed by a number */
};

/* Finds the first entry from `*index` on that is below the first `length` bytes of `path`. */
static bool find_child(const char *path, size_t length, size_t *index, struct child *child)
{
	for (const struct proc_entry *entry; (entry = entry_at(*index)); ++*index) {
		if (strncmp(entry->path, path, length) != 0 || entry->path[length] != '/')
			continue;
		child->entry = entry;
		child->name = entry->path + length + 1;
		child->name_length = strcspn(child->name, "/");
		child->path_length = length + 1 + child->name_length;
		child->per_cpu = child->name[child->name_length - 1] == EACH_CPU;
		child->name_length -= child->per_cpu;
		return true;
	}
	return false;
}

#define for_each_child_entry(directory, index, child)                                          \
	for (; find_child((directory)->entry.path, (directory)->path_length, &(index), child); \
	     (index)++)

static mode_t child_mode(const struct child *child)
{
	const struct proc_entry *entry = child->entry;

	if (entry->path[child->path_length])
		return DIRECTORY_MODE;
	if (entry->link)
		return LINK_MODE;
	if (!entry->show && !entry->fixed && !entry->number)
		return DIRECTORY_MODE;
	if (S_ISLNK(entry->mode))
		return LINK_MODE;
	return S_IFREG | (entry->mode ?: entry->store || entry->number ? 0644 : 0444);
}

/* Paths are shorter than 256 bytes, and there are fewer than 4096 of them. */
static uint64_t child_number(const struct child *child, size_t index, unsigned cpu)
{
	return (uint64_t)cpu << 20 | index << 8 | child->path_length;
}

int proc_show_constant(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%ld\n", entry->maximum);
	return 0;
}

static int show_entry(struct task *reader, struct proc_node *node, struct text *text)
{
	const struct proc_entry *entry = &node->entry;

	if (entry->show)
		return entry->show(reader, entry, text);
	if (entry->number)
		text_printf(text, "%ld\n", *entry->number);
	else
		text_printf(text, "%s", entry->fixed ?: entry->link);
	return 0;
}

static int store_value(struct task *writer, const struct proc_entry *entry, const char *text)
{
	if (entry->store)
		return entry->store(writer, entry, text);
	if (entry->number)
		return proc_parse_number(text, entry->minimum, entry->maximum, entry->number);
	return -EPERM;
}

static int store_entry(struct task *writer, struct proc_node *node, const char *text)
{
	return store_value(writer, &node->entry, text);
}

static const struct inode_ops directory_ops = { .lookup = proc_tree_lookup };
static const struct file_ops directory_file_ops = { .seekable = true, .list = proc_tree_list };
static const struct inode_ops leaf_ops = { .open = proc_node_open, .readlink = proc_node_readlink };

static struct proc_node *make_child(struct filesystem *fs, const struct child *child, size_t index,
				    unsigned cpu)
{
	mode_t mode = child_mode(child);
	struct proc_node *node =
		proc_node_new(fs, S_ISDIR(mode) ? &directory_ops : &leaf_ops,
			      S_ISDIR(mode) ? &directory_file_ops : &proc_generated_ops, mode,
			      child_number(child, index, cpu));

	if (!node)
		return NULL;
	node->entry = *child->entry;
	node->entry.cpu = cpu;
	node->path_length = child->path_length;
	node->show = show_entry;
	if (node->entry.store || node->entry.number)
		node->store = store_entry;
	return node;
}

struct dentry *proc_tree_lookup(struct task *task, struct dentry *directory, const char *name,
				const char *rest)
{
	const struct proc_node *parent = proc_node_of(directory->inode);
	struct child child;
	size_t index = 0;

	for_each_child_entry(parent, index, &child) {
		if (strncmp(name, child.name, child.name_length) != 0)
			continue;

		const char *suffix = name + child.name_length;
		int cpu = child.per_cpu ? proc_parse_name(suffix) : (int)parent->entry.cpu;

		if (child.per_cpu ? cpu >= 0 && CPU_ISSET(cpu, &kernel.cpus) : !*suffix)
			return proc_node_found(directory, name,
					       make_child(parent->inode.fs, &child, index, cpu));
	}
	return err_ptr(-ENOENT);
}

/* Many entries may lie in one subdirectory; the first of them stands for it. */
static bool is_first_mention(const struct child *child, size_t index)
{
	struct child below;
	size_t first = 0;

	return !find_child(child->entry->path, child->path_length, &first, &below) ||
	       first == index;
}

/* A position is an entry's index and a CPU. */
static off_t position_of(size_t index, unsigned cpu)
{
	return LISTING_FIRST + index * CPU_SETSIZE + cpu;
}

static bool list_child(struct listing *listing, const struct child *child, size_t index,
		       unsigned parent_cpu)
{
	unsigned type = IFTODT(child_mode(child));
	char name[NAME_MAX + 1] = { 0 };

	memcpy(name, child->name, child->name_length);
	if (!child->per_cpu)
		return listing_add(listing, name, child_number(child, index, parent_cpu), type,
				   position_of(index + 1, 0));
	for (unsigned cpu = 0; cpu < kernel.cpu_id_limit; cpu++)
		if (CPU_ISSET(cpu, &kernel.cpus) && listing->position <= position_of(index, cpu) &&
		    !proc_list_number(listing, name, cpu, child_number(child, index, cpu), type,
				      position_of(index, cpu + 1)))
			return false;
	return true;
}

int proc_tree_list(struct task *task, struct file *directory, struct listing *listing)
{
	const struct proc_node *parent = proc_node_of(directory->inode);
	struct child child;

	if (!listing_add_dots(listing, directory))
		return 0;

	size_t index = (listing->position - LISTING_FIRST) / CPU_SETSIZE;

	for_each_child_entry(parent, index, &child)
		if (is_first_mention(&child, index) &&
		    !list_child(listing, &child, index, parent->entry.cpu))
			break;
	return 0;
}

struct proc_node *proc_tree_directory(struct filesystem *fs, const char *path)
{
	struct proc_node *node =
		proc_node_new(fs, &directory_ops, &directory_file_ops, DIRECTORY_MODE, ROOT_NUMBER);

	if (node) {
		node->entry.path = path;
		node->path_length = strlen(path);
	}
	return node;
}

struct filesystem *proc_tree_mount(const struct filesystem_type *type,
				   const struct filesystem_ops *ops, const char *path)
{
	scoped_free struct filesystem *fs = new_object(struct filesystem);

	if (!fs)
		return err_ptr(-ENOMEM);
	filesystem_init(fs, type, ops);

	struct proc_node *root = proc_tree_directory(fs, path);

	if (!root)
		return err_ptr(-ENOMEM);

	int error = filesystem_set_root(fs, &root->inode);

	inode_put(&root->inode);
	return error ? err_ptr(error) : take(fs);
}

/* A sysctl's name has dots, or else slashes, for the slashes of its path. */
static bool names_sysctl(const char *name, const char *path)
{
	static const char prefix[] = "/proc/sys/";

	if (strncmp(path, prefix, strlen(prefix)) != 0)
		return false;
	for (path += strlen(prefix); *path; path++, name++)
		if (*name != *path && !(*name == '.' && *path == '/'))
			return false;
	return !*name;
}

int proc_set_sysctl(struct task *task, const char *name, const char *value)
{
	const struct proc_entry *entry;

	for (size_t index = 0; (entry = entry_at(index)); index++)
		if (names_sysctl(name, entry->path))
			return store_value(task, entry, value);
	return -ENOENT;
}
