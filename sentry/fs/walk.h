/* A path walk taken in stages, for the VFS's own operations on the last component. May block. */
#pragma once

#include "sentry/fs/path.h"

enum component {
	COMPONENT_NAME,
	COMPONENT_DOT,
	COMPONENT_DOT_DOT,
	COMPONENT_NONE, /* the path is "/" or "" */
};

struct walk {
	struct task *task;
	unsigned flags;
	struct path at, root;

	/* The component that is to be taken next, from `at`. */
	enum component kind;
	char name[NAME_MAX + 1];
	bool too_long, last, trailing_slash;

	const char *rest; /* what follows it, slashes included */
	char *expansion;  /* holds `rest` once a link has been followed */
	unsigned links;
	struct filesystem *caught_up;
	/* Optional. Is shown each component before it is taken. False ends the walk: -EAGAIN. */
	bool (*may_search)(struct walk *walk);
};

/* walk_step()'s result when it has put a link's target in the link's place. */
#define WALK_EXPANDED 1

/* `name` must outlive the walk. Release it whether or not this fails. */
int walk_start(struct walk *walk, struct task *task, int dirfd, const char *name, unsigned flags);
void walk_release(struct walk *walk);
#define scoped_walk __attribute__((cleanup(walk_release)))

/* Goes on until only the last component is left. */
int walk_to_last(struct walk *walk);
/* Goes on until `at` is the file that the path names. */
int walk_to_end(struct walk *walk);
/* walk_start() and walk_to_last() together, for an operation on a name in a directory. */
int walk_to_parent(struct walk *walk, struct task *task, int dirfd, const char *name);
/* Takes the current component, crossing mounts and following a link if the flags say so. */
int walk_step(struct walk *walk);

/* A reference to the positive dentry of the current name, with no mount crossed, or an error. */
struct dentry *walk_child(struct walk *walk);
/* The current name's dentry, which may be negative, if it is known without asking. Borrowed. */
struct dentry *walk_cached_child(struct walk *walk);
