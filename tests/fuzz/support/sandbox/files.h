/*
 * The sandbox's files. The root is read-only, and has a small program at SANDBOX_PROGRAM. A guest
 * can write to /tmp, /dev/mqueue, /proc/sys and /overlay, which has a few files in its lower layer.
 */
#pragma once

#include <sys/types.h>

#define SANDBOX_PROGRAM "/bin/program"

void files_mount(void);

/* Returns 0 or -errno. */
int files_create(const char *name, mode_t mode, const void *bytes, size_t size);

/* Undoes what guests have changed. None is left. */
void files_reset(void);
