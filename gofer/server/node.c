/*
 * A handle stands for a host directory or a pinned file. The sentry may hold far more directories
 * than the gofer has descriptors, so those that are idle get closed, and are opened again from
 * their parents when needed. Their inotify watches last either way.
 */
#include "gofer/server/node.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/alloc.h"
#include "gofer/server/ring.h"

#define NODES_MAX (1UL << 19)
#define WATCHED_EVENTS \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_EXCL_UNLINK)

static int changes = -1;
static size_t idle_limit, pinned_limit;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table by_handle, by_inode, by_watch;
static DEFINE_LIST(idle_nodes); /* open but not in use, the longest idle first */
static size_t idle_count, pinned_count;
static gofer_handle last_handle;

static void unlock_table(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

#define LOCK_TABLE()                                                            \
	__attribute__((cleanup(unlock_table), unused)) pthread_mutex_t *held_ = \
		(pthread_mutex_lock(&table_lock), &table_lock)

void gofer_nodes_init(size_t descriptor_limit)
{
	idle_limit = min_t(size_t, descriptor_limit / 4, GOFER_OPEN_DIRECTORIES_MAX);
	pinned_limit = descriptor_limit / 2;
	changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	gofer_ring_init(changes);
}

int gofer_nodes_changes(void)
{
	return changes;
}

static struct gofer_node *find_by_handle(gofer_handle handle)
{
	hash_for_each_match(struct gofer_node, node, &by_handle, by_handle, hash_number(handle))
		if (node->handle == handle && node->handed_out)
			return node;
	return NULL;
}

static struct gofer_node *find_directory(const struct gofer_export *export,
					 const struct gofer_attributes *attributes)
{
	hash_for_each_match(struct gofer_node, node, &by_inode, by_inode,
			    hash_number(attributes->inode))
		if (node->export == export && node->device == attributes->device &&
		    node->inode == attributes->inode)
			return node;
	return NULL;
}

/* Two exports that show one directory get the same watch from the host. */
static void unwatch(struct gofer_node *node)
{
	int watch = node->watch;

	if (watch == GOFER_UNWATCHED)
		return;
	hash_remove(&by_watch, &node->by_watch);
	node->watch = GOFER_UNWATCHED;
	hash_for_each_match(struct gofer_node, other, &by_watch, by_watch, hash_number(watch))
		if (other->watch == watch)
			return;
	inotify_rm_watch(changes, watch);
}

/* Asks the host even for a known node, whose inode number may have gone to a new directory. */
static void watch(struct gofer_node *node, int fd)
{
	if (changes < 0 || node->storage != GOFER_STORAGE_LOCAL)
		return;

	int number = inotify_add_watch(changes, descriptor_path(fd).text, WATCHED_EVENTS);

	if (number == node->watch)
		return;
	unwatch(node);
	if (number < 0)
		return;
	node->watch = number;
	hash_insert(&by_watch, &node->by_watch, hash_number(number));
}

static void leave_idle_list(struct gofer_node *node)
{
	if (list_empty(&node->idle))
		return;
	list_remove(&node->idle);
	idle_count--;
}

static void destroy(struct gofer_node *node)
{
	leave_idle_list(node);
	unwatch(node);
	hash_remove(&by_handle, &node->by_handle);
	if (node->parent)
		hash_remove(&by_inode, &node->by_inode);
	else
		pinned_count--;
	if (node->fd >= 0)
		close(node->fd);
	free(node->name);
	free(node);
}

/* Frees a node that nothing needs, and the ancestors that only it needed. */
static void collect(struct gofer_node *node)
{
	while (node && !node->handed_out && !node->children && !node->users) {
		struct gofer_node *parent = node->parent;

		destroy(node);
		if (parent)
			parent->children--;
		node = parent;
	}
}

static void start_using(struct gofer_node *node)
{
	leave_idle_list(node);
	node->users++;
}

static void stop_using(struct gofer_node *node)
{
	if (--node->users == 0 && node->parent && node->fd >= 0) {
		list_append(&idle_nodes, &node->idle);
		idle_count++;
	}
	collect(node);
	if (idle_count > idle_limit) {
		struct gofer_node *oldest = list_first(&idle_nodes, struct gofer_node, idle);

		leave_idle_list(oldest);
		close(take_fd(&oldest->fd));
	}
}

/* Opens a closed node whose parent is open. Drops the lock meanwhile: the host may be slow. */
static int reopen(struct gofer_node *node)
{
	struct gofer_node *parent = node->parent;
	struct gofer_attributes found;
	char name[NAME_MAX + 1];

	memcpy(name, node->name, strlen(node->name) + 1);
	start_using(parent);
	start_using(node);
	pthread_mutex_unlock(&table_lock);

	scoped_close int fd = host_result(
		openat(parent->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
	int error = fd < 0 ? fd : gofer_attributes_read(fd, "", &found);

	pthread_mutex_lock(&table_lock);
	if (error == -ENOTDIR ||
	    (!error && (found.device != node->device || found.inode != node->inode)))
		error = -ENOENT;
	if (!error && node->fd < 0)
		node->fd = take_fd(&fd);
	if (node->parent != parent || strcmp(node->name, name) != 0)
		error = 0; /* it was renamed meanwhile, which calls for another try */
	stop_using(parent);
	stop_using(node);
	return error;
}

/* Opens a node's closed ancestors from the top down, and then the node. A rename may foil that. */
static int reopen_chain(struct gofer_node *node)
{
	size_t count = 1;
	int error = 0;

	for (const struct gofer_node *step = node->parent; step->fd < 0; step = step->parent)
		count++;

	scoped_free struct gofer_node **chain = new_array(struct gofer_node *, count);

	if (!chain)
		return -ENOMEM;
	/* Counting as a child keeps each alive, but not open. */
	for (size_t i = count; i-- > 0; node = node->parent) {
		chain[i] = node;
		node->children++;
	}
	for (size_t i = 0; i < count; i++) {
		if (!error && chain[i]->fd < 0 && chain[i]->parent->fd >= 0)
			error = reopen(chain[i]);
		chain[i]->children--;
		collect(chain[i]);
	}
	return error;
}

struct gofer_node *gofer_node_use(gofer_handle handle)
{
	LOCK_TABLE();
	struct gofer_node *node = find_by_handle(handle);

	if (!node)
		return err_ptr(-EBADF);
	start_using(node);
	while (node->fd < 0) {
		int error = reopen_chain(node);

		if (error) {
			stop_using(node);
			return err_ptr(error);
		}
	}
	return node;
}

void gofer_node_done(struct gofer_node *node)
{
	LOCK_TABLE();
	stop_using(node);
}

void gofer_node_release(gofer_handle handle)
{
	LOCK_TABLE();
	struct gofer_node *node = find_by_handle(handle);

	if (!node)
		return;
	node->handed_out--;
	collect(node);
}

void gofer_path_append(struct text *path, const char *name)
{
	if (path->length > 1)
		text_append(path, "/", 1);
	text_append(path, name, strlen(name));
}

void gofer_node_path(const struct gofer_node *node, struct text *path)
{
	LOCK_TABLE();
	size_t depth = 0;

	if (!node->parent && !node->is_root)
		return;
	for (const struct gofer_node *step = node; step->parent; step = step->parent)
		depth++;

	scoped_free const char **names = new_array(const char *, depth + 1);

	if (!names) {
		path->failed = true;
		return;
	}
	for (size_t i = depth; i > 0; node = node->parent)
		names[--i] = node->name;
	gofer_path_append(path, node->export->path);
	for (size_t i = 0; i < depth; i++)
		gofer_path_append(path, names[i]);
}

static bool is_within(const struct gofer_node *node, const struct gofer_node *ancestor)
{
	while (node && node != ancestor)
		node = node->parent;
	return node;
}

/* Host renames and bind mounts can make a directory seem to be inside itself; that is ignored. */
static void relocate(struct gofer_node *node, struct gofer_node *parent, const char *name)
{
	struct gofer_node *old_parent = node->parent;

	if (old_parent == parent ? strcmp(node->name, name) == 0 : is_within(parent, node))
		return;

	char *copy = strdup(name);

	if (!copy)
		return;
	free(node->name);
	node->name = copy;
	node->parent = parent;
	parent->children++;
	old_parent->children--;
	collect(old_parent);
}

void gofer_node_moved(struct gofer_node *parent, const char *name)
{
	struct gofer_attributes attributes;

	if (gofer_attributes_read(parent->fd, name, &attributes) < 0 || !S_ISDIR(attributes.mode))
		return;

	LOCK_TABLE();
	struct gofer_node *node = find_directory(parent->export, &attributes);

	if (node)
		relocate(node, parent, name);
}

/* What a new node is made from. Without a parent it is pinned. */
struct origin {
	const struct gofer_export *export;
	struct gofer_node *parent;
	const char *name;
	enum gofer_storage storage;
	bool watched;
};

static struct gofer_node *create(const struct origin *origin,
				 const struct gofer_attributes *attributes)
{
	if (by_handle.count >= NODES_MAX || (!origin->parent && pinned_count >= pinned_limit))
		return err_ptr(-ENFILE);

	scoped_free char *name = origin->parent ? strdup(origin->name) : NULL;
	scoped_free struct gofer_node *node = new_object(struct gofer_node);

	if (!node || (origin->parent && !name))
		return err_ptr(-ENOMEM);
	*node = (struct gofer_node){
		.export = origin->export,
		.handle = ++last_handle,
		.device = attributes->device,
		.inode = attributes->inode,
		.storage = origin->storage,
		.is_root = !origin->parent && origin->watched,
		.fd = -1,
		.parent = origin->parent,
		.name = take(name),
		.watch = GOFER_UNWATCHED,
	};
	list_init(&node->idle);
	hash_insert(&by_handle, &node->by_handle, hash_number(node->handle));
	if (node->parent) {
		node->parent->children++;
		hash_insert(&by_inode, &node->by_inode, hash_number(node->inode));
	} else {
		pinned_count++;
	}
	return take(node);
}

/* Returns the node in use. Takes `*fd` unless the node is open already. */
static struct gofer_node *find_or_create(const struct origin *origin, int *fd,
					 struct gofer_entry *entry)
{
	LOCK_TABLE();
	struct gofer_node *node =
		origin->parent ? find_directory(origin->export, &entry->attributes) : NULL;

	if (node)
		relocate(node, origin->parent, origin->name);
	else
		node = create(origin, &entry->attributes);
	if (is_err(node))
		return node;
	if (origin->watched)
		watch(node, *fd);
	if (node->fd < 0)
		node->fd = take_fd(fd);
	start_using(node);
	node->handed_out++;
	entry->handle = node->handle;
	entry->watch = node->watch;
	return node;
}

static int hand_out(struct origin *origin, int taken_fd, struct gofer_entry *entry)
{
	scoped_close int fd = taken_fd;
	int error = fd < 0 ? fd : gofer_attributes_read(fd, "", &entry->attributes);

	if (error)
		return error;
	/* With no path, it would be a way around every rule for what it holds. */
	if (!origin->watched && S_ISDIR(entry->attributes.mode))
		return -EISDIR;
	if (origin->parent && origin->parent->device == entry->attributes.device)
		origin->storage = origin->parent->storage;
	else
		origin->storage = gofer_storage_of(fd);
	if (origin->storage == GOFER_STORAGE_PROCESSES)
		return -EACCES;

	scoped_node struct gofer_node *node = find_or_create(origin, &fd, entry);

	if (is_err(node))
		return ptr_err(node);
	/* A change made before the watch began raised no event, so look once more. */
	if (entry->watch != GOFER_UNWATCHED)
		gofer_attributes_read(node->fd, "", &entry->attributes);
	return 0;
}

int gofer_node_attach(uint64_t export, struct gofer_entry *entry)
{
	struct origin origin = { .export = gofer_export_find(export), .watched = true };

	if (!origin.export)
		return -ENOENT;
	return hand_out(&origin, host_result(fcntl(origin.export->fd, F_DUPFD_CLOEXEC, 0)), entry);
}

int gofer_node_enter(struct gofer_node *parent, const char *name, int fd, struct gofer_entry *entry)
{
	struct origin origin = { parent->export, parent, name, .watched = true };

	return hand_out(&origin, fd, entry);
}

int gofer_node_pin(const struct gofer_node *neighbour, int fd, struct gofer_entry *entry)
{
	struct origin origin = { .export = neighbour->export };

	return hand_out(&origin, fd, entry);
}
