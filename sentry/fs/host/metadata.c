/* The attributes, link texts and extended attributes of host files. */
#include "sentry/fs/host/file.h"
#include "sentry/fs/host/names.h"
#include "sentry/fs/host/operations.h"
#include "sentry/fs/host/terms.h"
#include "sentry/fs/host/watch.h"
#include "sentry/task/with_mutex.h"

static bool is_fresh(struct dentry *dentry)
{
	struct host_inode *inode = host_inode_of(dentry->inode), *watcher = host_watcher_of(dentry);

	if (!inode->fresh || !watcher)
		return false;
	/* A change through another link raises its event in another directory. */
	return watcher == inode || inode->inode.attr.links == 1;
}

bool host_tells_of_status(struct dentry *dentry)
{
	return list_empty(&host_inode_of(dentry->inode)->open_files) && is_fresh(dentry);
}

static bool refresh_from_listing(struct dentry *dentry)
{
	const struct gofer_attributes *listed =
		dentry->hashed
			? host_names_describe(host_inode_of(dentry->parent->inode), dentry->name)
			: NULL;

	if (!listed || listed->inode != dentry->inode->attr.number ||
	    dentry->inode->attr.links != 1)
		return false;
	host_inode_update(host_inode_of(dentry->inode), listed);
	host_inode_of(dentry->inode)->fresh = true;
	return true;
}

static int refresh_from_gofer(struct dentry *dentry)
{
	struct gofer_target target;
	struct gofer_attributes attributes;
	struct gofer_call call = { GOFER_STAT, GOFER_BODY(&target), GOFER_REPLY(&attributes) };
	uint64_t since = host_moment();
	int error = host_call_on(dentry, &target, &call);

	/* It was there when it was found, which is as good a moment to report as any. */
	if (error)
		return error == -ESTALE || error == -ENOENT ? 0 : error;

	struct host_inode *watcher = host_watcher_of(dentry);

	host_inode_update(host_inode_of(dentry->inode), &attributes);
	host_inode_of(dentry->inode)->fresh = watcher && host_is_quiet_since(watcher, since);
	return 0;
}

int host_refresh(struct task *task, struct dentry *dentry)
{
	struct host_inode *inode = host_inode_of(dentry->inode);

	/* An open file may be written through a mapping, and fstat() comes with no path walk. */
	if (!list_empty(&inode->open_files))
		return host_file_refresh(inode);
	if (inode_is_directory(dentry->inode))
		host_watch_catch_up(task);
	if (is_fresh(dentry))
		return 0;
	if (inode->reader)
		return host_file_refresh(inode);
	if (dentry->hashed && !inode_is_directory(dentry->inode)) {
		scoped_inode struct inode *directory = inode_get(dentry->parent->inode);

		host_names_anticipate(host_inode_of(directory), dentry->name);
		if (refresh_from_listing(dentry))
			return 0;
		host_names_note_request(host_inode_of(directory));
	}
	return refresh_from_gofer(dentry);
}

/* May block. A request that raises IN_ATTRIB. */
static long change_attributes(struct dentry *dentry, struct gofer_target *target,
			      struct gofer_call *call)
{
	struct host_inode *inode = host_inode_of(dentry->inode);

	own_work_begin(inode);

	long result = host_call_on(dentry, target, call);

	/* Heard of later, the event would cost a lookup. */
	host_watch_drain();
	own_work_end(inode);
	inode->xattrs = XATTRS_UNKNOWN;
	return result;
}

static struct gofer_time time_to_set(bool wanted, struct timespec time)
{
	return (struct gofer_time){ time.tv_sec, wanted ? time.tv_nsec : UTIME_OMIT };
}

/*
 * Giving a file the owner or mode that it has only moves its ctime to the clock's present tick. If
 * it is there already, nothing is left to do. Programs do this to files that they have just made.
 */
static bool changes_nothing(struct inode *inode, const struct attribute_change *change)
{
	const struct attributes *attr = &inode->attr;

	if (change->mask & ~(CHANGE_MODE | CHANGE_UID | CHANGE_GID) ||
	    list_empty(&host_inode_of(inode)->open_files) ||
	    host_file_refresh(host_inode_of(inode)))
		return false;
	if ((change->mask & CHANGE_MODE && change->mode != (attr->mode & MODE_PERMISSIONS)) ||
	    (change->mask & CHANGE_UID && change->uid != attr->uid) ||
	    (change->mask & CHANGE_GID && change->gid != attr->gid))
		return false;
	return attr->ctime.tv_sec >= 0 &&
	       ns_from_timespec(attr->ctime) >= clock_read(CLOCK_REALTIME_COARSE);
}

int host_change_locked(struct dentry *dentry, const struct attribute_change *change)
{
	unsigned mask = change->mask;

	if (changes_nothing(dentry->inode, change))
		return 0;

	struct gofer_setattr request = {
		.which = (mask & (CHANGE_UID | CHANGE_GID) || !mask ? GOFER_SET_OWNER : 0) |
			 (mask & CHANGE_MODE ? GOFER_SET_MODE : 0) |
			 (mask & CHANGE_SIZE ? GOFER_SET_SIZE : 0) |
			 (mask & (CHANGE_ATIME | CHANGE_MTIME) ? GOFER_SET_TIMES : 0),
		.mode = change->mode,
		.uid = mask & CHANGE_UID ? change->uid : (uid_t)-1,
		.gid = mask & CHANGE_GID ? change->gid : (gid_t)-1,
		.size = change->size,
		.accessed = time_to_set(mask & CHANGE_ATIME, change->atime),
		.modified = time_to_set(mask & CHANGE_MTIME, change->mtime),
	};
	struct gofer_attributes attributes;
	struct gofer_call call = { GOFER_SETATTR, GOFER_BODY(&request), GOFER_REPLY(&attributes) };
	int error = change_attributes(dentry, &request.target, &call);

	if (!error)
		host_inode_update(host_inode_of(dentry->inode), &attributes);
	return error;
}

int host_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	struct attribute_change rest = *change;

	if (rest.mask & CHANGE_SIZE && host_charge_growth(task, dentry, rest.size, 0))
		return -EDQUOT;
	if (rest.mask & CHANGE_SIZE && rest.file && rest.file->writable) {
		int error = host_file_truncate(task, rest.file, rest.size);

		rest.mask &= ~CHANGE_SIZE;
		if (error || !rest.mask)
			return error;
	}
	return with_mutex(task, &host_inode_of(dentry->inode)->mode_lock,
			  host_change_locked(dentry, &rest));
}

static int fetch_link_text(struct dentry *link)
{
	struct host_inode *inode = host_inode_of(link->inode);
	PATH_BUFFER(text);
	struct gofer_target target;
	struct gofer_call call = { GOFER_READLINK, GOFER_BODY(&target), GOFER_REPLY(&text) };
	int error = host_call_on(link, &target, &call);

	if (error)
		return error;
	free(inode->link_text);
	inode->link_text = strndup(text, call.reply_size);
	return inode->link_text ? 0 : -ENOMEM;
}

ssize_t host_readlink(struct task *task, struct dentry *link, char *buffer, size_t size)
{
	struct host_inode *inode = host_inode_of(link->inode);
	int error = inode->link_text ? 0 : fetch_link_text(link);

	if (error)
		return error;
	size = min(size, strlen(inode->link_text));
	memcpy(buffer, inode->link_text, size);
	return size;
}

static ssize_t read_xattrs(struct dentry *dentry, enum gofer_op op, const char *key, void *to,
			   size_t size)
{
	struct gofer_xattr request = { .size = min(size, GOFER_DATA_MAX) };
	struct gofer_call call = { op, GOFER_BODY(&request), .data[1] = host_string(key),
				   .reply = to, .reply_capacity = request.size };

	return host_call_on(dentry, &request.target, &call);
}

/* Every exec asks for a file's capabilities, and `ls -l` for labels, so having none is cached. */
static bool has_no_xattrs(struct dentry *dentry)
{
	struct host_inode *inode = host_inode_of(dentry->inode), *watcher = host_watcher_of(dentry);
	uint64_t since = host_moment();

	if (!watcher)
		return false;
	if (inode->xattrs != XATTRS_UNKNOWN)
		return inode->xattrs == XATTRS_NONE;

	bool none = read_xattrs(dentry, GOFER_LISTXATTR, "", NULL, 0) == 0;

	watcher = host_watcher_of(dentry);
	if (watcher && host_is_quiet_since(watcher, since))
		inode->xattrs = none ? XATTRS_NONE : XATTRS_SOME;
	return none;
}

ssize_t host_get_xattr(struct task *task, struct dentry *dentry, const char *key, void *value,
		       size_t size)
{
	if (has_no_xattrs(dentry))
		return -ENODATA;
	return read_xattrs(dentry, GOFER_GETXATTR, key, value, size);
}

ssize_t host_list_xattrs(struct task *task, struct dentry *dentry, char *keys, size_t size)
{
	return has_no_xattrs(dentry) ? 0 : read_xattrs(dentry, GOFER_LISTXATTR, "", keys, size);
}

int host_set_xattr(struct task *task, struct dentry *dentry, const char *key, const void *value,
		   size_t size, int flags)
{
	struct gofer_xattr request = { .flags = flags };
	struct gofer_call call = { value ? GOFER_SETXATTR : GOFER_REMOVEXATTR, GOFER_BODY(&request),
				   .data[1] = host_string(key),
				   .data[2] = { (void *)value, value ? size : 0 } };

	return host_charge(call.data[2].iov_len)
		       ?: change_attributes(dentry, &request.target, &call);
}
