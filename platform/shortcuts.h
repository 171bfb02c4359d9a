/*
 * What a stub may answer by itself, and from what. The sentry writes these for the stub to read.
 * The guest can write them too, but a false answer deceives only its own address space.
 */
#pragma once

#include <stdint.h>

/* Each is a family of syscalls. */
enum shortcut {
	SHORTCUT_IDENTITY = 1 << 0,
};

struct platform_identity {
	uint32_t pid, tid, ppid, uid, euid, gid, egid;
};
