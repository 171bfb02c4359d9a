/* How the guest's view of a project differs from the host's. */
#pragma once

#include "host/arena.h"
#include "runsc-compat/overlay/store.h"

struct policy;

/* A file that becomes a directory, or the reverse, is deleted and then added. */
enum change_kind {
	CHANGE_DELETED,
	CHANGE_ADDED,
	CHANGE_MODIFIED
};

struct change {
	char *path;
	enum change_kind kind;
	struct stamp lower, upper; /* no `lower` if it is added, and no `upper` if deleted */
	bool conflict;		   /* the host has changed it too */
	bool detachable;	   /* once it is applied, the upper layer can do without it */
	enum {
		PASSED_OVER,
		CHOSEN,
		REFUSED,
		APPLIED
	} state; /* for changes_apply() */
};

/* By path, so that a directory comes before what is in it. */
struct changes {
	struct change *items;
	size_t count, capacity;
};

/* Returns 0 or -1. `changes` starts zeroed; release it either way. */
int changes_find(struct store *store, struct changes *changes);
void changes_release(struct changes *changes);
#define scoped_changes __attribute__((cleanup(changes_release)))

const char *change_kind_name(enum change_kind kind);

static inline bool change_is_directory(const struct change *change)
{
	return S_ISDIR(change->upper.mode ?: change->lower.mode);
}

/* What follows its path when it is shown. */
static inline const char *change_suffix(const struct change *change)
{
	return change_is_directory(change) ? "/" : "";
}

/* Prints the changes as a unified diff, or with `names_only` as a list. Returns 0 or -1. */
int changes_print(const struct store *store, const struct changes *changes, bool names_only);

/*
 * Carries out on the project those at or below `paths`, or all if that is empty, and logs why for
 * each that it refuses. No sandbox may be running on the overlay. Returns how many it refused, or
 * -1.
 */
long changes_apply(struct store *store, struct changes *changes, const struct strings *paths,
		   const struct policy *policy);
