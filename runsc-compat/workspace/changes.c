#include "runsc-compat/workspace/changes.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "runsc-compat/workspace/capture.h"

DEFINE_CLEANUP(FTS, fts_close)

static json_t *signature(const struct stat *status)
{
	return json_sprintf("%lu %ld %ld.%ld", status->st_ino, status->st_size,
			    status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static bool is_file(const FTSENT *entry)
{
	return entry->fts_level > 0 && (entry->fts_info == FTS_F || entry->fts_info == FTS_SL ||
					entry->fts_info == FTS_DEFAULT);
}

json_t *snapshot_take(const char *directory)
{
	char *const roots[] = { (char *)directory, NULL };
	scoped(fts_close) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	json_auto_t *files = json_object();
	size_t seen = 0;

	for (const FTSENT *entry; walk && (errno = 0, entry = fts_read(walk));) {
		if (++seen > SNAPSHOT_FILES_MAX)
			return NULL;
		if (is_file(entry))
			json_object_set_new_nocheck(files, entry->fts_path + strlen(directory) + 1,
						    signature(entry->fts_statp));
	}
	return walk && !errno ? json_incref(files) : NULL;
}

static void add_change(json_t *changes, const char *path, const char *change)
{
	json_array_append_new(changes, json_pack("{so ss}", "path", json_text(path, strlen(path)),
						 "change", change));
}

json_t *snapshot_compare(json_t *before, json_t *after)
{
	json_t *changes = before && after ? json_array() : NULL, *value;
	const char *path;

	json_object_foreach(changes ? after : NULL, path, value) {
		const json_t *earlier = json_object_get(before, path);

		if (!json_equal(earlier, value))
			add_change(changes, path, earlier ? "modified" : "added");
	}
	json_object_foreach(changes ? before : NULL, path, value)
		if (!json_object_get(after, path))
			add_change(changes, path, "deleted");
	json_decref(before);
	json_decref(after);
	return changes;
}
