/* The files that the sentry holds handles to. Every function here is safe on any thread. */
#pragma once

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/text.h"
#include "gofer/server/attributes.h"
#include "gofer/server/export.h"

#define GOFER_OPEN_DIRECTORIES_MAX 512

struct gofer_node {
	/* Fixed. */
	const struct gofer_export *export;
	gofer_handle handle;
	uint64_t device, inode;
	enum gofer_storage storage;
	bool is_root;

	int fd; /* O_PATH; open, and unchanging, while the node is in use */

	/* Private. */
	struct gofer_node *parent; /* with `name`, how to open it again; NULL if it stays open */
	char *name;
	int watch;
	uint64_t handed_out, children, users;
	struct hash_link by_handle, by_inode, by_watch;
	struct list idle;
};

void gofer_nodes_init(size_t descriptor_limit);

/* The inotify descriptor, or -1. Borrowed. */
int gofer_nodes_changes(void);

/* Returns the node, in use, or an error pointer. */
struct gofer_node *gofer_node_use(gofer_handle handle);
void gofer_node_done(struct gofer_node *node);

DEFINE_CLEANUP(struct gofer_node, gofer_node_done)
#define scoped_node scoped(gofer_node_done)

/*
 * These give the sentry a handle and describe it in `entry`. They take over `fd`, an O_PATH
 * descriptor, and return 0 or -errno. Pinning is for a file that has no name to be found by.
 */
int gofer_node_attach(uint64_t export, struct gofer_entry *entry);
int gofer_node_enter(struct gofer_node *parent, const char *name, int fd,
		     struct gofer_entry *entry);
int gofer_node_pin(const struct gofer_node *neighbour, int fd, struct gofer_entry *entry);

/* Appends the path by which the guest knows it, which for a pinned file is nothing. */
void gofer_node_path(const struct gofer_node *node, struct text *path);
void gofer_path_append(struct text *path, const char *name);

/* Ignores a handle that the sentry does not hold. */
void gofer_node_release(gofer_handle handle);

/* Notes that whatever has this name got it by a rename. */
void gofer_node_moved(struct gofer_node *parent, const char *name);
