/* The host files and directories that the sandbox is given. Fixed once the server has started. */
#pragma once

#include "base/compiler.h"

struct gofer_export {
	int fd;
	bool read_only;
	const char *path;
};

/* The deepest export that holds `path` and lies within `outer`, or else `outer`. */
const struct gofer_export *gofer_export_covering(const struct gofer_export *outer,
						 const char *path);
bool gofer_exports_below(const char *path);

/* NULL if there is none. */
const struct gofer_export *gofer_export_find(uint64_t number);
