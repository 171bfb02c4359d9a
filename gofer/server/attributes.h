/* What the host says of a file, in the protocol's form. */
#pragma once

#include <sys/stat.h>

#include "gofer/protocol.h"

#define GOFER_STATX_FLAGS (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)
#define GOFER_STATX_MASK (STATX_BASIC_STATS | STATX_BTIME)

struct gofer_attributes gofer_attributes_from_statx(const struct statx *status);

/* An empty name means `fd` itself. Returns 0 or -errno. */
int gofer_attributes_read(int fd, const char *name, struct gofer_attributes *attributes);

enum gofer_storage {
	GOFER_STORAGE_LOCAL,	 /* every change passes through this host, so inotify sees it */
	GOFER_STORAGE_REMOTE,	 /* anything else */
	GOFER_STORAGE_PROCESSES, /* procfs, through which the gofer's own memory can be opened */
};

enum gofer_storage gofer_storage_of(int fd);

/* The path, from the gofer's working directory, of a file that it has open. */
struct descriptor_path {
	char text[12];
};

struct descriptor_path descriptor_path(int fd);
