/*
 * Carrying changes into the project.
 *
 * Each file is written under a reserved name and renamed into place, and nothing leaves the upper
 * layer until the project is on disk. A change that has landed is no longer a difference, so a run
 * that is cut short needs no record of its progress: the next one finds what is left.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/overlay/changes.h"
#include "warden/policy/policy.h"

#define TRANSFER_SIZE (1 << 30)

/* Both are relative, and "" is the project. */
static bool is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return !length ||
	       (!strncmp(path, directory, length) && (!path[length] || path[length] == '/'));
}

/* The directories above a chosen path must exist, and what has their names must go. */
static bool leads_to(const struct change *change, const char *path)
{
	return is_within(path, change->path) &&
	       (change_is_directory(change) ? change->kind == CHANGE_ADDED
					    : change->kind == CHANGE_DELETED);
}

static void choose_path(struct changes *changes, const char *path)
{
	bool found = false;

	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];
		bool within = is_within(change->path, path);

		found |= within;
		if (within || leads_to(change, path))
			change->state = CHOSEN;
	}
	/* Not a failure, or an interrupted run could not be repeated as it was typed. */
	if (!found && path[0])
		log_warning("nothing at %s waits to be applied", path);
}

static void refuse(struct change *change, const char *reason)
{
	log_error("%s%s is not applied: %s", change->path, change_suffix(change), reason);
	change->state = REFUSED;
}

static void screen(const struct store *store, struct change *change, const struct policy *policy)
{
	scoped_text struct text path = { 0 };
	scoped_text struct text reason = { 0 };

	text_printf(&path, "%s/%s", store->project, change->path);
	if (path.failed) {
		refuse(change, "out of memory");
		return;
	}

	/* A rule that asks has had its answer: the gofer put the question when the guest wrote. */
	struct policy_decision decision = policy_check_path(policy, path.bytes, POLICY_CHANGE);

	if (decision.verdict == POLICY_DENY) {
		policy_explain_path(decision, path.bytes, POLICY_CHANGE, &reason);
		refuse(change, reason.bytes ?: "the policy protects it");
	} else if (change->conflict) {
		refuse(change,
		       "the host has changed it too; merge by hand what `picket diff` shows");
	}
}

/* From here on, functions give 0, or -1 and errno. ESTALE means that the host just changed it. */

static int check_unchanged(int parent, const struct change *change)
{
	struct stamp now;

	if (stamp_of(parent, basename(change->path), &now))
		return -1;
	errno = now.mode && !change->lower.mode ? EEXIST : ESTALE;
	return stamp_equal(now, change->lower) ? 0 : -1;
}

/* Only root can. For anyone else the files are already theirs. */
static int copy_owner(const struct store *store, const char *path, int parent, const char *name)
{
	scoped_close int source = -1;
	struct stat status;

	if (geteuid())
		return 0;
	source = open_beneath(store->upper, path, O_PATH | O_NOFOLLOW);
	if (source < 0 || fstat(source, &status))
		return -1;
	return fchownat(parent, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

static int stage_file(const struct store *store, const struct change *change, int parent)
{
	scoped_close int in = open_file_beneath(store->upper, change->path);
	scoped_close int out = in < 0 ? -1
				      : openat(parent, OVERLAY_UNFINISHED,
					       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
	ssize_t count = out < 0 ? -1 : 1;

	while (count > 0)
		count = sendfile(out, in, NULL, TRANSFER_SIZE);
	if (count < 0 || fchmod(out, change->upper.mode & ACCESSPERMS))
		return -1;
	/* A crash must not leave an empty file where the user's own was. */
	return change->lower.mode ? fsync(out) : 0;
}

static int stage_link(const struct store *store, const struct change *change, int parent)
{
	char target[PATH_MAX];

	return read_link_beneath(store->upper, change->path, target)
		       ?: symlinkat(target, parent, OVERLAY_UNFINISHED);
}

static int put_file(const struct store *store, const struct change *change, int parent)
{
	int result, cause;

	unlinkat(parent, OVERLAY_UNFINISHED, 0);
	result = S_ISLNK(change->upper.mode) ? stage_link(store, change, parent)
					     : stage_file(store, change, parent);
	if (!result && !copy_owner(store, change->path, parent, OVERLAY_UNFINISHED) &&
	    !check_unchanged(parent, change) &&
	    !renameat(parent, OVERLAY_UNFINISHED, parent, basename(change->path)))
		return 0;
	cause = errno;
	unlinkat(parent, OVERLAY_UNFINISHED, 0);
	errno = cause;
	return -1;
}

/* The passes. Each is given the directory that holds the change's path. */

static int pass_delete(const struct store *store, const struct change *change, int parent)
{
	return check_unchanged(parent, change)
		       ?: unlinkat(parent, basename(change->path),
				   change_is_directory(change) ? AT_REMOVEDIR : 0);
}

static int pass_write(const struct store *store, const struct change *change, int parent)
{
	const char *name = basename(change->path);

	if (!change_is_directory(change))
		return put_file(store, change, parent);
	if (change->kind == CHANGE_MODIFIED)
		return 0;
	return mkdirat(parent, name, (change->upper.mode & ACCESSPERMS) | S_IRWXU)
		       ?: copy_owner(store, change->path, parent, name);
}

static int pass_set_mode(const struct store *store, const struct change *change, int parent)
{
	scoped_close int directory =
		open_beneath(parent, basename(change->path), O_RDONLY | O_DIRECTORY);
	struct stat status;

	if (directory < 0 || fstat(directory, &status))
		return -1;
	return fchmod(directory, (status.st_mode & ALLPERMS & ~ACCESSPERMS) |
					 (change->upper.mode & ACCESSPERMS));
}

static const char *explain_errno(void)
{
	switch (errno) {
	case ESTALE:
		return "the host has just changed it";
	case ELOOP:
		return "the way to it is through a symbolic link";
	case EEXIST:
		return "the host has something else by that name";
	case ENOTEMPTY:
		return "it still holds files, which were refused or which the guest never saw";
	default:
		return strerror(errno);
	}
}

static void run_pass(const struct store *store, struct change *change,
		     int (*pass)(const struct store *, const struct change *, int))
{
	scoped_close int parent = open_parent_beneath(store->lower, change->path);
	struct stat status;
	/* A file can be rewritten in a read-only directory, but replacing it needs more. */
	bool opened = parent >= 0 && !fstat(parent, &status) && !(status.st_mode & S_IWUSR) &&
		      !fchmodat(parent, ".", status.st_mode | S_IWUSR, 0);

	if (parent < 0 || pass(store, change, parent))
		refuse(change, explain_errno());
	else
		change->state = APPLIED;
	if (opened && fchmodat(parent, ".", status.st_mode, 0))
		log_warning("cannot make the directory of %s read-only again", change->path);
}

/* A directory is emptied before it goes, and filled before it gets a mode that may close it. */
static void run_passes(const struct store *store, struct changes *changes)
{
	struct change *items = changes->items;

	for (size_t i = changes->count; i--;) {
		if (items[i].state == CHOSEN && items[i].kind == CHANGE_DELETED)
			run_pass(store, &items[i], pass_delete);
	}
	for (size_t i = 0; i < changes->count; i++) {
		if (items[i].state == CHOSEN)
			run_pass(store, &items[i], pass_write);
	}
	for (size_t i = changes->count; i--;) {
		if (items[i].state == APPLIED && S_ISDIR(items[i].upper.mode))
			run_pass(store, &items[i], pass_set_mode);
	}
}

/* Makes the project's file the new origin, and lets it show through where the upper layer can. */
static int settle(struct store *store, const struct change *change)
{
	const char *name = basename(change->path);
	scoped_close int lower = open_parent_beneath(store->lower, change->path);
	scoped_close int upper =
		change->detachable ? open_parent_beneath(store->upper, change->path) : -1;
	struct stamp now = { 0 };

	if (lower >= 0)
		stamp_of(lower, name, &now);
	if (store_set_origin(store, change->path, now))
		return -1;
	if (upper >= 0)
		unlinkat(upper, name, 0);
	return 0;
}

long changes_apply(struct store *store, struct changes *changes, const struct strings *paths,
		   const struct policy *policy)
{
	long refused = 0;

	for (size_t i = 0; i < max(paths->count, 1UL); i++)
		choose_path(changes, paths->count ? paths->items[i] : "");
	for (size_t i = 0; i < changes->count; i++) {
		if (changes->items[i].state == CHOSEN)
			screen(store, &changes->items[i], policy);
	}
	run_passes(store, changes);
	if (store->lower >= 0 && syncfs(store->lower))
		return fail_errno("cannot write %s to disk; the overlay is kept", store->project);

	for (size_t i = 0; i < changes->count; i++) {
		refused += changes->items[i].state == REFUSED;
		if (changes->items[i].state == APPLIED && settle(store, &changes->items[i]))
			return -1;
	}
	return refused;
}
