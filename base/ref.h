/* Reference counts. Not atomic: the lock that guards the object guards its count. */
#pragma once

#include "base/log.h"

/* 64 bits cannot be counted to overflow. */
struct ref {
	uint64_t count;
};

static inline void ref_init(struct ref *ref)
{
	ref->count = 1;
}

static inline void ref_get(struct ref *ref)
{
	ensure(ref->count > 0);
	ref->count++;
}

/* True if that was the last reference. */
static inline bool ref_put(struct ref *ref)
{
	ensure(ref->count > 0);
	return --ref->count == 0;
}
