/*
 * A path that is asked about again is walked once more, and published if the caches alone gave the
 * answer and every directory on the way is one whose changes are heard of. The answer then depends
 * on the names and inodes that the walk passed, and a change to any of them withdraws it. They are
 * known by their hashes alone: a collision only withdraws an answer that was still true.
 *
 * Every guest can read the table, and an answer depends on who asks. So it is in use only while all
 * tasks have the same credentials and root, and none has its lookups traced or filtered.
 */
#include "sentry/fs/answers.h"

#include <string.h>

#include "platform/names.h"
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/host/tripwire.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "sentry/fs/walk.h"
#include "sentry/kernel.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

#define WARM_UP 100	 /* lookups, before the table costs any memory */
#define TRIPS_TO_WASTE 2 /* by a task, before it pays as much to map the table's pages */
#define SIGHTINGS 4096
#define TRAIL_MAX 96
#define TRAIL_STEP_MAX 4 /* a directory, a name, a link and a status */
#define DEPENDENCIES_MAX 49152
#define BUCKETS 4096

struct dependency {
	uint32_t hash;
	uint16_t slot;
	uint16_t next; /* in its bucket; the first entry is not used, so 0 is none */
};

struct trail {
	struct walk walk;
	unsigned count;
	uint32_t hashes[TRAIL_MAX];
};

/* What all tasks have, while the table is in use. */
static struct {
	struct cred *cred;
	struct path root;
} common;

static struct dependency dependencies[DEPENDENCIES_MAX];
static uint16_t buckets[BUCKETS];
static unsigned dependency_count;
static uint64_t changes;

static void withdraw(uint32_t hash)
{
	changes++;
	if (!dependency_count)
		return;
	for (uint16_t *link = &buckets[hash % BUCKETS]; *link;) {
		struct dependency *dependency = &dependencies[*link];

		if (dependency->hash == hash) {
			platform_names_withdraw(dependency->slot);
			*link = dependency->next;
		} else {
			link = &dependency->next;
		}
	}
}

static uint32_t inode_hash(const struct inode *inode)
{
	return hash_number((uintptr_t)inode);
}

static uint32_t status_hash(const struct inode *inode)
{
	return hash_number((uintptr_t)&inode->attr);
}

void answers_withdraw_name(uint64_t hash)
{
	withdraw(hash);
}

void answers_withdraw_inode(const struct inode *inode)
{
	withdraw(inode_hash(inode));
}

void answers_withdraw_status(const struct inode *inode)
{
	withdraw(status_hash(inode));
}

void answers_withdraw_all(void)
{
	changes++;
	if (!dependency_count)
		return;
	platform_names_wipe();
	memset(buckets, 0, sizeof(buckets));
	dependency_count = 0;
}

static bool tells_of_changes(struct inode *directory)
{
	const struct filesystem *fs = directory->fs;

	return fs->type->in_memory ||
	       (fs->ops->tells_of_changes && fs->ops->tells_of_changes(directory));
}

static bool extend_trail(struct walk *walk)
{
	struct trail *trail = container_of(walk, struct trail, walk);
	struct inode *directory = path_inode(&walk->at);

	if (!tells_of_changes(directory) || trail->count + TRAIL_STEP_MAX > TRAIL_MAX)
		return false;
	trail->hashes[trail->count++] = inode_hash(directory);
	if (walk->kind != COMPONENT_NAME)
		return true;
	trail->hashes[trail->count++] = dentry_hash(walk->at.dentry, walk->name);

	struct dentry *child = walk_cached_child(walk);

	if (!child)
		return directory->fs->type->in_memory;
	if (!child->inode || !S_ISLNK(child->inode->attr.mode))
		return true;
	/* Its owner decides whether it may be followed. */
	trail->hashes[trail->count++] = inode_hash(child->inode);
	return !child->inode->ops->follow;
}

static bool tells_of_status(const struct path *path)
{
	const struct inode *inode = path_inode(path);
	const struct filesystem_ops *ops = inode->fs->ops;

	/* A file is heard of through its directory, which a walk into a bind mount never sees. */
	if (path->dentry == path->mount->root && path->dentry->parent && !inode_is_directory(inode))
		return false;
	return ops->tells_of_status && ops->tells_of_status(path->dentry);
}

/* May block. `status` is NULL unless that is what is wanted. */
static enum name_fact learn(struct task *task, const char *name, struct trail *trail,
			    struct stat *status)
{
	const struct path *end = &trail->walk.at;
	int error = walk_start(&trail->walk, task, AT_FDCWD, name, 0) ?: walk_to_end(&trail->walk);

	if (error)
		return error == -ENOENT ? NAME_ABSENT : NAME_UNKNOWN;
	if (S_ISLNK(path_inode(end)->attr.mode))
		return NAME_UNKNOWN;
	if (!status)
		return NAME_NOT_A_LINK;
	trail->hashes[trail->count++] = status_hash(path_inode(end));
	return tells_of_status(end) && !vfs_stat(task, end, status) ? NAME_DESCRIBED : NAME_UNKNOWN;
}

/* May block, but then publishes nothing unless all has stayed as it was. */
static void publish(struct task *task, const struct name_key *key, bool with_status)
{
	struct trail trail = { .walk.may_search = extend_trail };
	uint64_t changes_before = changes;
	struct stat status;
	enum name_fact fact =
		learn(task, (const char *)key->words, &trail, with_status ? &status : NULL);

	walk_release(&trail.walk);
	if (fact == NAME_UNKNOWN || changes != changes_before || !trail.count)
		return;

	bool has_room = dependency_count + trail.count < DEPENDENCIES_MAX;
	int slot = has_room ? platform_names_publish(key, fact, &status) : -ENOSPC;

	if (slot < 0) {
		answers_withdraw_all();
		return;
	}
	for (unsigned i = 0; i < trail.count; i++) {
		uint16_t *bucket = &buckets[trail.hashes[i] % BUCKETS];

		dependencies[++dependency_count] =
			(struct dependency){ trail.hashes[i], slot, *bucket };
		*bucket = dependency_count;
	}
}

static bool is_like_the_rest(const struct task *task)
{
	/* With no stub it can read nothing, and it is reviewed before a new one runs. */
	if (!task->thread || !task->fs)
		return true;
	return task->shortcuts & SHORTCUT_NAMES && cred_equal(task->cred, common.cred) &&
	       path_equal(&task->fs->root, &common.root);
}

void answers_review_task(const struct task *task)
{
	if (!common.cred || is_like_the_rest(task))
		return;
	answers_withdraw_all();
	platform_names_revoke();
	cred_put(take(common.cred));
	path_put(&common.root);
}

void answers_review_descriptors(void)
{
	if (common.cred)
		platform_names_revoke();
}

/* Looks at every task, and so only once in as many lookups. */
static void try_to_begin(struct task *task)
{
	static uint64_t lookups;

	if (++lookups < WARM_UP + kernel.task_count)
		return;
	lookups = 0;

	scoped_cred struct cred *real = cred_for_access(task->cred);

	/* Or access() would walk as someone else. */
	if (real != task->cred)
		return;
	common.cred = take(real);
	common.root = path_get(&task->fs->root);
	for_each_process(process)
		for_each_thread(thread, process)
			answers_review_task(thread);
}

static bool read_key(struct task *task, guest_addr path, struct name_key *key)
{
	char *name = (char *)key->words;

	return copy_string_from_guest(task, name, path, NAME_KEY_SIZE) > 0 && name[0] == '/' &&
	       name_key_finish(key, NAME_KEY_SIZE);
}

/* Counts a sighting, and gives true at every `times`th. Paths crowd one another out. */
static bool is_seen_often(const struct name_key *key, unsigned times)
{
	static struct sighting {
		uint16_t mark : 14, count : 2;
	} sightings[SIGHTINGS];
	struct sighting *last = &sightings[key->hash % SIGHTINGS], now = { key->hash / SIGHTINGS };

	now.count = ((last->mark == now.mark ? last->count : 0) + 1) % times;
	*last = now;
	return !now.count;
}

/* May block. The stub could have answered by itself. */
static void note_needless_trip(struct task *task)
{
	bool has_room = fd_table_ceiling(task->files) < task_rlimit(task, RLIMIT_NOFILE);

	if (task->needless_trips < TRIPS_TO_WASTE)
		task->needless_trips++;
	else
		platform_names_permit(task->thread, has_room);
	host_tripwire_note_needless_trip();
}

void answers_offer(struct task *task)
{
	struct name_query query = name_query_of(task->regs.orig_rax, &task->regs);
	bool found = task->regs.rax == 0;

	if (query.kind == QUERY_NONE || (found && query.kind != QUERY_STAT) ||
	    !host_tripwire_may_work())
		return;
	if (!common.cred)
		try_to_begin(task);
	/* A task that is inside access() shows borrowed credentials to try_to_begin(). */
	answers_review_task(task);

	struct name_key key;

	if (!common.cred || !read_key(task, query.path, &key))
		return;
	/* A status takes more room, and one is often asked for just twice. */
	if (name_query_is_settled_by(query, platform_names_fact(&key)))
		note_needless_trip(task);
	else if (task->mm->dumpable == DUMPABLE_YES && is_seen_often(&key, found ? 3 : 2))
		publish(task, &key, found);
}
