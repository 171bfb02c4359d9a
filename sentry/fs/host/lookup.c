/* Finding host files by name: from a listing if possible, else with one request for the path. */
#include "sentry/fs/host/names.h"
#include "sentry/fs/host/operations.h"
#include "sentry/fs/host/watch.h"

#define WALK_NAMES_SIZE 512

struct walk {
	char names[WALK_NAMES_SIZE];
	size_t size;
	uint64_t epoch, since;
};

static bool walk_append(struct walk *walk, const char *name, size_t length)
{
	if (length > NAME_MAX || walk->size + length >= sizeof(walk->names))
		return false;
	*(char *)mempcpy(walk->names + walk->size, name, length) = '\0';
	walk->size += length + 1;
	return true;
}

static void walk_append_rest(struct walk *walk, const char *rest)
{
	for (int count = 1; count < GOFER_WALK_MAX; count++) {
		rest += strspn(rest, "/");

		size_t length = strcspn(rest, "/");

		/* "", "." or "..", none of which the gofer takes. */
		if (strncmp(rest, "..", length) == 0 || !walk_append(walk, rest, length))
			return;
		rest += length;
	}
}

/* `entry` is NULL for a miss. Returns a reference or an error pointer. */
static struct dentry *record(const struct walk *walk, struct dentry *directory, const char *name,
			     const struct gofer_entry *entry)
{
	scoped_inode struct inode *inode =
		entry ? host_inode_get(directory->inode->fs, entry) : NULL;

	if (is_err(inode))
		return err_ptr(ptr_err(inode));

	struct dentry *dentry = dentry_add(directory, name, inode, walk->epoch);

	if (is_err(dentry) || dentry->inode != inode)
		return dentry;
	if (!host_is_quiet_since(host_inode_of(directory->inode), walk->since))
		dentry_invalidate(directory, name);
	else if (inode)
		host_inode_of(inode)->fresh = host_inode_of(inode)->changed_at <= walk->since;
	return dentry;
}

static bool leads_to(const struct dentry *dentry, const struct gofer_entry *entry)
{
	return !is_err(dentry) && dentry->inode &&
	       dentry->inode->attr.number == entry->attributes.inode &&
	       host_inode_of(dentry->inode)->handle == entry->handle;
}

/* Enters a whole reply into the cache, and returns the first name's dentry. */
static struct dentry *record_all(const struct walk *walk, struct dentry *start,
				 const struct gofer_walked *walked, size_t link_length)
{
	scoped_dentry struct dentry *directory = dentry_get(start);
	struct dentry *first = NULL;
	const char *name = walk->names;
	uint32_t done = 0;

	for (; done < walked->count && directory; done++, name += strlen(name) + 1) {
		scoped_dentry struct dentry *found =
			record(walk, directory, name, &walked->entries[done]);

		if (!first)
			first = is_err(found) ? found : dentry_get(found);
		dentry_put(directory);
		directory = leads_to(found, &walked->entries[done]) ? take(found) : NULL;
	}
	while (done < walked->count)
		gofer_release(walked->entries[done++].handle);
	if (!directory)
		return first;

	if (link_length && S_ISLNK(directory->inode->attr.mode))
		host_inode_of(directory->inode)->link_text = strndup(walked->link, link_length);
	if (walked->error != -ENOENT)
		return first ?: err_ptr(walked->error);

	scoped_dentry struct dentry *miss = record(walk, directory, name, NULL);

	return first ?: take(miss);
}

static struct dentry *ask_gofer(struct walk *walk, struct dentry *directory)
{
	char reply[sizeof(struct gofer_walked) + PATH_MAX] __attribute__((aligned, uninitialized));
	const struct gofer_walked *walked = (const void *)reply;
	struct gofer_target start = { host_inode_of(directory->inode)->handle };
	struct gofer_call call = { GOFER_WALK, GOFER_BODY(&start),
				   .data = { { walk->names, walk->size } }, GOFER_REPLY(&reply) };
	int error = gofer_call(&call);

	if (error)
		return err_ptr(error);
	if (walked->count && !S_ISDIR(walked->entries[0].attributes.mode))
		host_names_note_request(host_inode_of(directory->inode));
	return record_all(walk, directory, walked, call.reply_size - sizeof(*walked));
}

struct dentry *host_lookup(struct task *task, struct dentry *directory, const char *name,
			   const char *rest)
{
	struct host_inode *inode = host_inode_of(directory->inode);

	host_names_anticipate(inode, name);

	const struct gofer_attributes *listed = host_names_describe(inode, name);
	struct walk walk = { .epoch = dentry_epoch(), .since = host_moment() };

	if (listed)
		return record(&walk, directory, name, &(struct gofer_entry){ *listed });
	if (host_names_lack(inode, name))
		return record(&walk, directory, name, NULL);
	if (!walk_append(&walk, name, strlen(name)))
		return err_ptr(-ENAMETOOLONG);
	/* Without a watch, each later name would only be asked for again. */
	if (host_inode_is_watched(inode))
		walk_append_rest(&walk, rest);
	return ask_gofer(&walk, directory);
}
