#include "runsc-compat/overlay/changes.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "host/failure.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/workspace/capture.h"

#define CHANGES_MAX (4UL << 20)
#define CHUNK_SIZE (32 << 10)

/* A directory that is yet to be compared. The guest chooses the depth, so there is no recursion. */
struct visit {
	struct list link;
	bool in_upper, in_lower; /* whether it is a directory there */
	bool opaque;		 /* the guest sees nothing of the lower one */
	char path[];
};

struct search {
	struct store *store;
	struct changes *changes;
	struct list visits;
	struct visit *visit;
	int upper, lower; /* the directories of `visit`, or -1 */
};

DEFINE_CLEANUP(DIR, closedir)

const char *change_kind_name(enum change_kind kind)
{
	static const char *const names[] = { "deleted", "added", "modified" };

	return names[kind];
}

static int add_change(struct search *search, const char *path, struct change change)
{
	struct changes *changes = search->changes;

	if (changes->count == CHANGES_MAX)
		return fail(
			"the overlay has over %lu changes; delete some in the sandbox, or discard it",
			CHANGES_MAX);
	if (changes->count == changes->capacity) {
		size_t capacity = 2 * changes->capacity + 1;
		struct change *items = reallocarray(changes->items, capacity, sizeof(*items));

		if (!items)
			return fail_no_memory();
		changes->items = items;
		changes->capacity = capacity;
	}
	change.path = strdup(path);
	if (!change.path)
		return fail_no_memory();
	changes->items[changes->count++] = change;
	return 0;
}

static int add_visit(struct search *search, const char *path, bool in_upper, bool in_lower)
{
	struct visit *visit = malloc(sizeof(*visit) + strlen(path) + 1);

	if (!visit)
		return fail_no_memory();
	visit->in_upper = in_upper;
	visit->in_lower = in_lower;
	visit->opaque = !in_upper || (search->visit && search->visit->opaque);
	strcpy(visit->path, path);
	list_add(&search->visits, &visit->link);
	return 0;
}

/* These three give 1, 0, or -1 and errno. */

static int same_content(const struct store *store, const char *path)
{
	scoped_close int upper = open_file_beneath(store->upper, path);
	scoped_close int lower = upper < 0 ? -1 : open_file_beneath(store->lower, path);
	char ours[CHUNK_SIZE] __attribute__((uninitialized));
	char theirs[CHUNK_SIZE] __attribute__((uninitialized));

	while (lower >= 0) {
		ssize_t count = read(upper, ours, CHUNK_SIZE),
			other = read(lower, theirs, CHUNK_SIZE);

		if (count < 0 || other < 0)
			break;
		if (count != other || memcmp(ours, theirs, count) != 0)
			return 0;
		if (!count)
			return 1;
	}
	return -1;
}

static int same_target(const struct store *store, const char *path)
{
	char ours[PATH_MAX], theirs[PATH_MAX];

	if (read_link_beneath(store->upper, path, ours) ||
	    read_link_beneath(store->lower, path, theirs))
		return -1;
	return !strcmp(ours, theirs);
}

static int is_whiteout(const struct store *store, const char *path, struct stamp upper)
{
	char target[PATH_MAX];

	if (!S_ISLNK(upper.mode))
		return 0;
	return read_link_beneath(store->upper, path, target) ?: !strcmp(target, OVERLAY_WHITEOUT);
}

/* Set-id and sticky bits are never applied, so they make no difference. */
static bool same_mode(struct stamp a, struct stamp b)
{
	return !((a.mode ^ b.mode) & (S_IFMT | ACCESSPERMS));
}

static int note_deleted(struct search *search, const char *path, struct stamp lower,
			bool detachable)
{
	struct change change = {
		.kind = CHANGE_DELETED,
		.lower = lower,
		.conflict = !stamp_equal(lower, store_origin(search->store, path)),
		.detachable = detachable,
	};

	if (!lower.mode)
		return 0;
	return add_change(search, path, change)
		       ?: S_ISDIR(lower.mode) ? add_visit(search, path, false, true)
					      : 0;
}

static int compare_directory(struct search *search, const char *path, struct change change)
{
	struct stamp origin = store_origin(search->store, path);
	bool recorded = S_ISDIR(origin.mode);

	if (add_visit(search, path, true, change.lower.mode))
		return -1;
	if (change.lower.mode && (same_mode(change.lower, change.upper) ||
				  (recorded && same_mode(origin, change.upper))))
		return 0;
	change.conflict = change.lower.mode && recorded && !same_mode(origin, change.lower);
	return add_change(search, path, change);
}

static int compare_file(struct search *search, const char *path, struct change change)
{
	struct stamp origin = store_origin(search->store, path), upper = change.upper;

	if (same_mode(change.lower, upper) && change.lower.size == upper.size) {
		int same = S_ISLNK(upper.mode) ? same_target(search->store, path)
					       : same_content(search->store, path);

		if (same)
			return same < 0 ? fail_errno("cannot compare %s", path) : 0;
	}
	/* Whether a directory that was here may go is a question for its own deletion. */
	if (S_ISDIR(origin.mode) && !change.lower.mode)
		origin = change.lower;
	change.conflict = !stamp_equal(origin, change.lower);
	change.detachable = !search->visit->opaque;
	/* The guest copied it up but wrote nothing, so the difference is the host's alone. */
	if (change.conflict && origin.mode == upper.mode && origin.size == upper.size &&
	    origin.modified == upper.modified)
		return 0;
	return add_change(search, path, change);
}

static int compare_upper(struct search *search, const char *path, struct stamp upper,
			 struct stamp lower)
{
	int whiteout = is_whiteout(search->store, path, upper);

	if (whiteout < 0)
		return fail_errno("cannot read the overlay's %s", path);
	/* Sockets and FIFOs mean nothing without the programs that made them. */
	if (whiteout || !(S_ISREG(upper.mode) || S_ISDIR(upper.mode) || S_ISLNK(upper.mode)))
		return note_deleted(search, path, lower, whiteout && !search->visit->opaque);
	if (S_ISDIR(upper.mode) != S_ISDIR(lower.mode)) {
		if (note_deleted(search, path, lower, false))
			return -1;
		lower = (struct stamp){ 0 };
	}

	struct change change = { NULL, lower.mode ? CHANGE_MODIFIED : CHANGE_ADDED, lower, upper };

	return S_ISDIR(upper.mode) ? compare_directory(search, path, change)
				   : compare_file(search, path, change);
}

static int compare_name(struct search *search, const char *name, bool from_upper)
{
	const char *directory = search->visit->path;
	struct stamp upper = { 0 }, lower = { 0 };
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s%s%s", directory, directory[0] ? "/" : "", name) >=
	    PATH_MAX)
		return fail(
			"a path in %.60s... is longer than %d bytes; remove it in the sandbox, or discard the overlay",
			path, PATH_MAX - 1);
	if ((search->upper >= 0 && stamp_of(search->upper, name, &upper)) ||
	    (search->lower >= 0 && stamp_of(search->lower, name, &lower)))
		return fail_errno("cannot look at %s", path);
	if (from_upper)
		return upper.mode ? compare_upper(search, path, upper, lower) : 0;
	/* What the guest never saw, being hidden from it or newer, it did not delete. */
	if (upper.mode || !store_origin(search->store, path).mode)
		return 0;
	return note_deleted(search, path, lower, false);
}

static int compare_names(struct search *search, bool from_upper)
{
	int fd = open_beneath(from_upper ? search->upper : search->lower, "", O_RDONLY);
	scoped(closedir) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	while (directory && (errno = 0, entry = readdir(directory))) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
		    !overlay_name_is_reserved(name) && compare_name(search, name, from_upper))
			return -1;
	}
	return errno ? fail_errno("cannot list %s/", search->visit->path) : 0;
}

static int compare_directories(struct search *search, struct visit *visit)
{
	const struct store *store = search->store;
	int flags = O_PATH | O_DIRECTORY;
	scoped_close int upper =
		visit->in_upper ? open_beneath(store->upper, visit->path, flags) : -1;
	scoped_close int lower =
		visit->in_lower ? open_beneath(store->lower, visit->path, flags) : -1;
	struct stamp mark = { 0 };

	if ((visit->in_upper && (upper < 0 || stamp_of(upper, OVERLAY_OPAQUE, &mark))) ||
	    (visit->in_lower && lower < 0))
		return fail_errno("cannot look into %s/", visit->path);
	visit->opaque |= mark.mode != 0;
	search->visit = visit;
	search->upper = upper;
	search->lower = lower;
	if (visit->in_upper && compare_names(search, true))
		return -1;
	return visit->in_lower && visit->opaque ? compare_names(search, false) : 0;
}

static int by_path(const void *first, const void *second)
{
	const struct change *a = first, *b = second;

	return strcmp(a->path, b->path) ?: (int)a->kind - (int)b->kind;
}

int changes_find(struct store *store, struct changes *changes)
{
	struct search search = { store, changes, LIST_EMPTY_INIT(search.visits) };
	int result = store->upper < 0 ? 0 : add_visit(&search, "", true, true);
	struct visit *visit;

	while ((visit = list_first(&search.visits, struct visit, link))) {
		list_remove(&visit->link);
		result = result ?: compare_directories(&search, visit);
		free(visit);
	}
	if (changes->count)
		qsort(changes->items, changes->count, sizeof(*changes->items), by_path);
	return result;
}

void changes_release(struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++)
		free(changes->items[i].path);
	free(changes->items);
}

static json_t *change_to_json(const struct change *change)
{
	char path[PATH_MAX + 1];
	int length = snprintf(path, sizeof(path), "%s%s", change->path, change_suffix(change));

	return json_pack("{s:o, s:s}", "path", json_text(path, length), "change",
			 change_kind_name(change->kind));
}

json_t *overlay_changes(const char *directory, const char *project)
{
	scoped_store struct store store = { 0 };
	scoped_changes struct changes changes = { 0 };

	if (store_open(&store, directory, project) || changes_find(&store, &changes))
		return NULL;

	json_t *list = json_array();

	for (size_t i = 0; i < changes.count; i++)
		json_array_append_new(list, change_to_json(&changes.items[i]));
	return list;
}
