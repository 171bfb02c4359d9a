/*
 * How an overlay is stored. The sentry writes it and the command line reads it, as hostile.
 *
 * The upper layer is a plain tree of all that the guest has made or changed. It needs no privilege
 * and no feature of the host's file system, so deletions are told by ordinary files:
 *
 *  - a whiteout, a symbolic link to OVERLAY_WHITEOUT, hides the lower file of its name;
 *  - a directory that holds OVERLAY_OPAQUE hides the whole lower directory of its name.
 *
 * Beside it is the journal of origins, which says what each lower file was like when the guest
 * first covered it, so that a later change on the host can be told. Each record is
 * OVERLAY_ORIGIN_FORMAT and a NUL. The last record for a path counts, and a mode of 0 means that
 * there was no file.
 */
#pragma once

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

#define OVERLAY_VERSION 1

/* No name that begins so is ever shown to a guest, or can be made by one. */
#define OVERLAY_PREFIX ".picket-overlay-"
#define OVERLAY_WHITEOUT OVERLAY_PREFIX "deleted"
#define OVERLAY_OPAQUE OVERLAY_PREFIX "opaque"
#define OVERLAY_UNFINISHED OVERLAY_PREFIX "unfinished" /* a copy that has yet to get its name */

/* Mode, inode number, size, mtime and ctime in nanoseconds, and the path below the root. */
#define OVERLAY_ORIGIN_FORMAT "%o %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %s"

static inline int64_t overlay_time(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline bool overlay_name_is_reserved(const char *name)
{
	return strncmp(name, OVERLAY_PREFIX, strlen(OVERLAY_PREFIX)) == 0;
}
