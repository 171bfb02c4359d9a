/* Making, moving and removing the names of host files. Each is one request. */
#include <stdio.h>

#include "sentry/fs/host/file.h"
#include "sentry/fs/host/names.h"
#include "sentry/fs/host/operations.h"
#include "sentry/fs/host/terms.h"
#include "sentry/fs/host/watch.h"

/* What a name counts for against the limit on writes. */
#define NEW_FILE_BYTES 4096

/* Enters the outcome in the directory's listing. `inode` is what the name now means, or NULL. */
static void finish(struct own_change *change, long result, const struct inode *inode)
{
	own_change_end(change, result);
	if (result < 0 || !change->directory)
		return;
	host_inode_doubt(change->directory);
	host_names_set(change->directory, change->name, inode);
}

struct creation {
	uint64_t since, serial; /* from before the request */
	struct gofer_entry entry;
	int fd;
};

static struct inode *adopt_new_file(struct filesystem *fs, const struct creation *made,
				    const struct inode_request *request)
{
	scoped_host_fd struct host_fd *opened = made->fd >= 0 ? host_fd_adopt(made->fd) : NULL;
	struct inode *inode = host_inode_get_new(fs, &made->entry, made->serial);

	if (is_err(inode))
		return inode;
	if (made->entry.empty && host_is_quiet_since(host_inode_of(inode), made->since))
		host_names_start_empty(host_inode_of(inode));
	if (request->target)
		host_inode_of(inode)->link_text = strdup(request->target);
	/* If this fails the file is left without operations, and the VFS opens it afresh. */
	if (request->file && opened)
		host_file_attach(request->file, host_inode_of(inode), opened);
	return inode;
}

struct inode *host_create(struct task *task, struct dentry *directory, const char *name,
			  const struct inode_request *request)
{
	struct host_inode *parent = host_inode_of(directory->inode);
	struct gofer_create body = {
		.directory = parent->handle,
		.represented_device = request->rdev,
		.mode = request->mode,
		.uid = request->uid,
		.gid = request->gid,
		.flags = request->file ? host_open_flags(request->file) : O_RDONLY,
	};
	struct creation made = { host_moment(), host_inode_serial() };
	struct gofer_call call = { GOFER_CREATE, GOFER_BODY(&body),
				   .data = { host_string(name ?: ""),
					     host_string(request->target ?: "") },
				   GOFER_REPLY(&made.entry), .fd = &made.fd };
	struct own_change change;

	if (host_charge(NEW_FILE_BYTES))
		return err_ptr(-EDQUOT);
	own_change_begin(&change, directory->inode, name, IN_CREATE | IN_ATTRIB);

	int error = gofer_call(&call);
	struct inode *inode =
		error ? err_ptr(error) : adopt_new_file(directory->inode->fs, &made, request);

	host_watch_drain();
	finish(&change, is_err(inode) ? ptr_err(inode) : 0, inode);
	return inode;
}

/* The host reports no event, in any directory, for a change in a file's number of links. */
static void doubt_listed(struct dentry *dentry)
{
	if (dentry->parent)
		host_names_doubt(host_inode_of(dentry->parent->inode), dentry->name);
}

int host_link(struct task *task, struct dentry *source, struct dentry *directory, const char *name)
{
	struct host_inode *parent = host_inode_of(directory->inode);
	struct host_inode *inode = host_inode_of(source->inode);
	struct gofer_move body = { .to = parent->handle };
	struct gofer_attributes attributes;
	struct gofer_call call = { GOFER_LINK, GOFER_BODY(&body), .data[1] = host_string(name),
				   GOFER_REPLY(&attributes) };
	struct own_change change;

	if (host_charge(NEW_FILE_BYTES))
		return -EDQUOT;
	own_change_begin(&change, directory->inode, name, IN_CREATE);

	int error = host_call_on(source, &body.from, &call);

	if (!error)
		host_inode_update(inode, &attributes);
	host_inode_doubt(inode);
	doubt_listed(source);
	host_watch_drain();
	finish(&change, error, source->inode);
	return error;
}

/*
 * Whoever comes to hold the dentry while the request is under way has just found it by name, and
 * will look again on getting -ESTALE.
 */
static uint64_t pin_if_in_use(const struct dentry *victim)
{
	return victim && victim->users > 1 &&
			       host_inode_of(victim->inode)->handle == GOFER_NO_HANDLE
		       ? GOFER_PIN_VICTIM
		       : 0;
}

int host_remove(struct task *task, struct dentry *victim)
{
	struct host_inode *parent = host_inode_of(victim->parent->inode);
	struct gofer_remove body = {
		parent->handle,
		(inode_is_directory(victim->inode) ? AT_REMOVEDIR : 0) | pin_if_in_use(victim),
	};
	gofer_handle pin;
	struct gofer_call call = { GOFER_REMOVE, GOFER_BODY(&body), GOFER_REPLY(&pin) };
	struct own_change change;

	/* The host frees a file at its last close, which should not be under the kernel lock. */
	host_reader_forget(host_inode_of(victim->inode));
	own_change_begin(&change, &parent->inode, victim->name, IN_DELETE);
	/* The dentry's own name may be freed by a host's rename, while the call waits for a lane.
	 */
	call.data[0] = host_string(change.name);

	int error = gofer_call(&call);

	if (!error)
		host_inode_unlinked(host_inode_of(victim->inode), pin);
	host_watch_drain();
	finish(&change, error, NULL);
	return error;
}

int host_rename(struct task *task, struct dentry *source, struct dentry *directory,
		const char *name, struct dentry *target, unsigned flags)
{
	if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;

	bool exchange = flags & RENAME_EXCHANGE;
	struct inode *old_directory = source->parent->inode;
	struct gofer_move body = { { host_inode_of(old_directory)->handle },
				   host_inode_of(directory->inode)->handle,
				   flags | (exchange ? 0 : pin_if_in_use(target)) };
	gofer_handle pin;
	struct gofer_call call = { GOFER_RENAME, GOFER_BODY(&body), .data[1] = host_string(name),
				   GOFER_REPLY(&pin) };
	struct own_change from, to;

	own_change_begin(&from, old_directory, source->name, exchange ? IN_MOVE : IN_MOVED_FROM);
	own_change_begin(&to, directory->inode, name, exchange ? IN_MOVE : IN_MOVED_TO);
	call.data[0] = host_string(from.name);

	int error = gofer_call(&call);

	if (!error && target && !exchange)
		host_inode_unlinked(host_inode_of(target->inode), pin);
	host_watch_drain();
	finish(&from, error, target && exchange ? target->inode : NULL);
	finish(&to, error, source->inode);
	return error;
}
