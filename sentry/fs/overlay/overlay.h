/* A file system that shows a lower one and keeps every change in an upper one. */
#pragma once

#include "sentry/fs/inode.h"

/*
 * May block. The layers must be mounted nowhere. `origins` is a file system of one file, the
 * journal that format.h describes, or NULL to keep none. Returns the overlay or an error pointer.
 */
struct filesystem *overlay_create(struct filesystem *lower, struct filesystem *upper,
				  struct filesystem *origins);
