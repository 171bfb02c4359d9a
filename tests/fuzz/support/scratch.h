/* Files for a target to work on, in the root that tests/fuzz/run makes for it. */
#pragma once

#include "base/compiler.h"

/* Exits unless this is such a root, since what a target makes and removes there is arbitrary. */
void scratch_require(void);

/* Each makes the directories on the way. */
void scratch_write(const char *path, const void *bytes, size_t size);
void scratch_write_text(const char *path, const char *text);

/* How many descriptors the process has. */
size_t scratch_count_descriptors(void);
