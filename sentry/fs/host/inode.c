/* Host file systems, and which inode stands for which host file. */
#include "sentry/fs/host/inode.h"

#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/poller.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/host/file.h"
#include "sentry/fs/host/names.h"
#include "sentry/fs/host/operations.h"
#include "sentry/fs/host/tripwire.h"
#include "sentry/fs/host/watch.h"
#include "sentry/kernel.h"
#include "sentry/task/run.h"

#define RELEASE_DELAY (200 * NS_PER_MS)
#define NEW_PINS_SHARE_DIVISOR 8 /* of the descriptor limit */

DEFINE_LIST(host_file_systems);
static uint64_t last_serial;
static size_t pins, fewest_pins; /* the second since the cache was last emptied */

static struct timespec time_from_host(struct gofer_time time)
{
	return (struct timespec){ time.seconds, time.nanoseconds };
}

static struct gofer_time time_to_host(struct timespec time)
{
	return (struct gofer_time){ time.tv_sec, time.tv_nsec };
}

struct attributes host_attributes(const struct gofer_attributes *attributes)
{
	return (struct attributes){
		.mode = attributes->mode,
		.uid = attributes->uid,
		.gid = attributes->gid,
		.links = attributes->links,
		.block_size = attributes->block_size,
		.device = attributes->device,
		.rdev = attributes->represented_device,
		.number = attributes->inode,
		.blocks = attributes->blocks,
		.size = attributes->size,
		.atime = time_from_host(attributes->accessed),
		.mtime = time_from_host(attributes->modified),
		.ctime = time_from_host(attributes->changed),
		.btime = ns_to_timespec(attributes->birth),
	};
}

int host_fstat(int fd, struct gofer_attributes *attributes)
{
	struct stat status;

	if (syscall(SYS_fstat, fd, &status) < 0)
		return -errno;
	*attributes = (struct gofer_attributes){
		.device = status.st_dev,
		.inode = status.st_ino,
		.represented_device = status.st_rdev,
		.size = status.st_size,
		.blocks = status.st_blocks,
		.accessed = time_to_host(status.st_atim),
		.modified = time_to_host(status.st_mtim),
		.changed = time_to_host(status.st_ctim),
		.mode = status.st_mode,
		.links = status.st_nlink,
		.uid = status.st_uid,
		.gid = status.st_gid,
		.block_size = status.st_blksize,
	};
	return 0;
}

static void hash(struct host_inode *inode)
{
	hash_insert(&host_fs_of(inode->inode.fs)->inodes, &inode->by_number,
		    hash_number(inode->inode.attr.number));
	inode->hashed = true;
}

static void unhash(struct host_inode *inode)
{
	if (inode->hashed)
		hash_remove(&host_fs_of(inode->inode.fs)->inodes, &inode->by_number);
	inode->hashed = false;
}

void host_inode_doubt(struct host_inode *inode)
{
	inode->fresh = false;
	answers_withdraw_status(&inode->inode);
}

void host_inode_update(struct host_inode *inode, const struct gofer_attributes *attributes)
{
	struct attributes *attr = &inode->inode.attr, old = *attr;

	/* The number has gone to another kind of file, and this one no longer exists. */
	if ((attributes->mode ^ old.mode) & S_IFMT)
		return;
	*attr = host_attributes(attributes);
	answers_withdraw_status(&inode->inode);
	if (attr->mode != old.mode || attr->uid != old.uid || attr->gid != old.gid)
		answers_withdraw_inode(&inode->inode);
	if (!attributes->birth)
		attr->btime = old.btime;
	/* Overlayfs renumbers a file with several links as it copies it up. */
	if (attr->number != old.number && inode->hashed) {
		unhash(inode);
		hash(inode);
	}
}

static struct host_inode *find(struct filesystem *fs, const struct gofer_attributes *attributes)
{
	hash_for_each_match(struct host_inode, inode, &host_fs_of(fs)->inodes, by_number,
			    hash_number(attributes->inode)) {
		const struct attributes *attr = &inode->inode.attr;

		if (attr->number != attributes->inode || attr->device != attributes->device)
			continue;
		if (!((attr->mode ^ attributes->mode) & S_IFMT))
			return inode;
		unhash(inode);
		break;
	}
	return NULL;
}

static struct host_inode *create(struct filesystem *fs, const struct gofer_attributes *attributes)
{
	struct host_inode *inode = new_object(struct host_inode);

	if (!inode)
		return NULL;
	inode_init(&inode->inode, fs, &host_inode_ops, attributes->mode);
	inode->inode.attr = host_attributes(attributes);
	if (S_ISDIR(attributes->mode))
		inode->inode.file_ops = &host_directory_ops;
	inode->inode.opens_itself = S_ISFIFO(attributes->mode);
	inode->serial = ++last_serial;
	inode->watch = GOFER_UNWATCHED;
	mutex_init(&inode->mode_lock);
	list_init(&inode->reader_link);
	list_init(&inode->open_files);
	hash(inode);
	return inode;
}

/* A pinned file that has a name keeps one of the gofer's descriptors while that name is cached. */
static void count_pin(void)
{
	fewest_pins = min(fewest_pins, pins);
	if (++pins - fewest_pins <= kernel.host_descriptors / NEW_PINS_SHARE_DIVISOR)
		return;
	while (dentry_shrink(SIZE_MAX))
		continue;
	fewest_pins = pins;
}

static void adopt_handle(struct host_inode *inode, gofer_handle handle)
{
	if (handle == GOFER_NO_HANDLE)
		return;
	if (inode->handle == GOFER_NO_HANDLE && !inode_is_directory(&inode->inode))
		count_pin();
	gofer_release(inode->handle);
	inode->handle = handle;
}

struct inode *host_inode_get(struct filesystem *fs, const struct gofer_entry *entry)
{
	struct host_inode *inode = find(fs, &entry->attributes);

	if (inode)
		inode_get(&inode->inode);
	else
		inode = create(fs, &entry->attributes);
	if (!inode) {
		gofer_release(entry->handle);
		return err_ptr(-ENOMEM);
	}
	host_inode_update(inode, &entry->attributes);
	host_inode_doubt(inode);
	inode->xattrs = XATTRS_UNKNOWN;
	free(take(inode->link_text));
	adopt_handle(inode, entry->handle);
	if (entry->handle != GOFER_NO_HANDLE)
		host_watch_set(inode, entry->watch);
	return &inode->inode;
}

uint64_t host_inode_serial(void)
{
	return last_serial;
}

struct inode *host_inode_get_new(struct filesystem *fs, const struct gofer_entry *entry,
				 uint64_t serial)
{
	struct host_inode *old = find(fs, &entry->attributes);

	if (old && old->serial <= serial)
		unhash(old);
	return host_inode_get(fs, entry);
}

void host_inode_unlinked(struct host_inode *inode, gofer_handle pin)
{
	struct attributes *attr = &inode->inode.attr;

	attr->links = S_ISDIR(attr->mode) || !attr->links ? 0 : attr->links - 1;
	host_inode_doubt(inode);
	adopt_handle(inode, pin);
	host_reader_forget(inode);
	if (!attr->links)
		unhash(inode);
}

static void flush_releases(void *unused)
{
	gofer_flush_releases();
}

static void flush_timer_expired(struct timer *timer)
{
	worker_run(flush_releases, NULL);
}

/* A pinned file keeps its space on the host until the gofer hears that it is done with. */
static void flush_releases_soon(void)
{
	static struct timer timer = { .expired = flush_timer_expired };

	if (!timer.running)
		timer_start(&timer, deadline_after(RELEASE_DELAY));
}

static void host_release(struct inode *vfs_inode)
{
	struct host_inode *inode = host_inode_of(vfs_inode);

	unhash(inode);
	host_watch_set(inode, GOFER_UNWATCHED);
	host_names_forget(inode);
	host_reader_forget(inode);
	gofer_release(inode->handle);
	if (inode->handle != GOFER_NO_HANDLE && !inode_is_directory(vfs_inode)) {
		pins--;
		flush_releases_soon();
	}
	free(inode->link_text);
	free(inode);
}

const struct inode_ops host_inode_ops = {
	.lookup = host_lookup,
	.create = host_create,
	.link = host_link,
	.remove = host_remove,
	.rename = host_rename,
	.readlink = host_readlink,
	.open = host_open,
	.refresh = host_refresh,
	.change = host_change,
	.get_xattr = host_get_xattr,
	.set_xattr = host_set_xattr,
	.list_xattrs = host_list_xattrs,
	.watch = host_watch_for_guest,
	.lock_descriptor = host_lock_descriptor,
	.release = host_release,
};

int host_dentry_target(struct dentry *dentry, struct gofer_target *target, char *name)
{
	if (dentry->inode->ops != &host_inode_ops)
		return -EXDEV;

	struct host_inode *inode = host_inode_of(dentry->inode);

	if (inode->handle != GOFER_NO_HANDLE) {
		*target = (struct gofer_target){ inode->handle };
		*name = '\0';
		return 0;
	}
	if (!dentry->parent || dentry_is_removed(dentry))
		return -ESTALE;
	*target = (struct gofer_target){ host_inode_of(dentry->parent->inode)->handle,
					 inode->inode.attr.number };
	memcpy(name, dentry->name, dentry->name_length + 1);
	return 0;
}

long host_call_on(struct dentry *dentry, struct gofer_target *target, struct gofer_call *call)
{
	char name[NAME_MAX + 1];

	for (;;) {
		long result = host_dentry_target(dentry, target, name);

		if (result)
			return result;

		scoped_dentry struct dentry *directory = *name ? dentry_get(dentry->parent) : NULL;
		off_t cookie = dentry->cookie; /* every move changes it */

		call->data[0] = host_string(name);
		result = gofer_call(call);
		if (result != -ESTALE && result != -ENOENT)
			return result;
		/* The call will be tried again, and must not be misled twice. */
		host_watch_drain();
		if (!directory)
			return result;
		/* If another guest thread is moving the file, the dentry will soon say where to. */
		host_await_own_moves(host_inode_of(directory->inode), name);
		if (host_inode_of(dentry->inode)->handle == GOFER_NO_HANDLE &&
		    dentry->cookie == cookie) {
			host_name_doubt(host_inode_of(directory->inode), name);
			return -ESTALE;
		}
	}
}

static void host_catch_up(struct task *task, struct filesystem *fs)
{
	struct host_fs *host = host_fs_of(fs);

	host_tripwire_note_walk();
	host_watch_catch_up(task);
	if (host->root_changed || !host_inode_is_watched(host_inode_of(fs->root->inode))) {
		host->root_changed = false;
		host_refresh(task, fs->root);
	}
}

/* A host's bind mount shows one directory in two places, and a change reaches only one of them. */
static bool are_names_kept_true(struct inode *directory)
{
	return host_inode_is_watched(host_inode_of(directory)) && !directory->aliased;
}

static bool host_is_current(struct task *task, struct dentry *dentry)
{
	return !dentry->parent || are_names_kept_true(dentry->parent->inode);
}

static bool host_tells_of_changes(struct inode *directory)
{
	return are_names_kept_true(directory) && !host_fs_of(directory->fs)->root_changed;
}

static int host_statfs(struct task *task, struct dentry *dentry, struct statfs *result)
{
	struct gofer_target target;
	struct gofer_call call = { GOFER_STATFS, GOFER_BODY(&target), GOFER_REPLY(result) };

	/* A directory always has a handle, even when the file in it has lost its name. */
	if (!inode_is_directory(dentry->inode) && dentry->parent)
		dentry = dentry->parent;

	scoped_dentry struct dentry *held = dentry_get(dentry);

	return host_call_on(held, &target, &call);
}

static int host_sync(struct task *task, struct filesystem *fs)
{
	struct gofer_sync request = { .whole_file_system = true };
	struct gofer_call call = { GOFER_SYNC, GOFER_BODY(&request) };

	return host_call_on(fs->root, &request.target, &call);
}

static const struct filesystem_ops host_filesystem_ops = {
	.catch_up = host_catch_up,
	.is_current = host_is_current,
	.tells_of_changes = host_tells_of_changes,
	.tells_of_status = host_tells_of_status,
	.statfs = host_statfs,
	.sync = host_sync,
};

struct filesystem *host_fs_create(unsigned export, const char *type_name)
{
	struct gofer_attach request = { export };
	struct gofer_entry entry;
	struct gofer_call call = { GOFER_ATTACH, GOFER_BODY(&request), GOFER_REPLY(&entry) };
	scoped_free struct host_fs *host = new_object(struct host_fs);
	scoped_free char *name = strdup(type_name);

	if (!host || !name)
		return err_ptr(-ENOMEM);
	host_watch_init();

	uint64_t since = host_moment();
	int error = gofer_call(&call);

	if (error)
		return err_ptr(error);
	host->type.name = name;
	filesystem_init(&host->fs, &host->type, &host_filesystem_ops);
	host->fs.device = entry.attributes.device;

	scoped_inode struct inode *root = host_inode_get(&host->fs, &entry);

	error = is_err(root) ? ptr_err(root) : filesystem_set_root(&host->fs, root);
	if (error)
		return err_ptr(error);
	host->root_changed = host_inode_of(root)->changed_at > since;
	host->type.name = take(name);
	list_append(&host_file_systems, &host->link);
	return &take(host)->fs;
}
