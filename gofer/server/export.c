#include "gofer/server/export.h"

#include <string.h>

#include "base/cleanup.h"
#include "gofer/server/server.h"

static struct gofer_export *exports;
static size_t export_count;

int gofer_export_add(int fd, bool read_only, const char *path)
{
	struct gofer_export *grown = reallocarray(exports, export_count + 1, sizeof(*exports));

	if (!grown) {
		close(fd);
		return -ENOMEM;
	}
	exports = grown;
	exports[export_count] = (struct gofer_export){ fd, read_only, path };
	return export_count++;
}

const struct gofer_export *gofer_export_find(uint64_t number)
{
	return number < export_count ? &exports[number] : NULL;
}

static bool is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

const struct gofer_export *gofer_export_covering(const struct gofer_export *outer, const char *path)
{
	for (size_t i = 0; i < export_count; i++)
		if (strlen(exports[i].path) > strlen(outer->path) &&
		    is_within(path, exports[i].path))
			outer = &exports[i];
	return outer;
}

bool gofer_exports_below(const char *path)
{
	for (size_t i = 0; i < export_count; i++)
		if (is_within(exports[i].path, path))
			return true;
	return false;
}
