/* The overlay's inodes. Private to this folder. Unless it says otherwise, all here may block. */
#pragma once

#include "sentry/fs/overlay/format.h"
#include "sentry/fs/overlay/layer.h"

struct overlay {
	struct filesystem fs;
	struct filesystem *lower, *upper;
	struct file *origins; /* or NULL */
	struct hash_table nodes;
	/* A change takes several steps in the upper layer, which no one else may see or disturb. */
	struct mutex lock;
};

/* Has at least one layer; only a directory has both. The lock guards them. */
struct overlay_node {
	struct inode inode;
	struct dentry *upper; /* of a file with several names, the last that was looked up */
	struct dentry *lower;
	bool removed; /* though it is still in the lower layer */
	struct hash_link link;
};

static inline struct overlay_node *overlay_node_of(const struct inode *inode)
{
	return container_of(inode, struct overlay_node, inode);
}

static inline struct overlay *overlay_of(const struct inode *inode)
{
	return container_of(inode->fs, struct overlay, fs);
}

static inline struct dentry *overlay_top(const struct overlay_node *node)
{
	return node->upper ?: node->lower;
}

/* Runs a call that returns 0 or -errno with the overlay's lock held. */
#define overlay_locked(task, inode, call)                       \
	({                                                      \
		struct mutex *lock_ = &overlay_of(inode)->lock; \
		int result_ = mutex_lock(task, lock_);          \
		if (!result_) {                                 \
			result_ = (call);                       \
			mutex_unlock(lock_);                    \
		}                                               \
		result_;                                        \
	})

/* node.c. Only the last two may block, and they need the lock. */

/* The node of these layers' files, either of which may be NULL. A reference or an error pointer. */
struct inode *overlay_node_get(struct overlay *overlay, struct dentry *upper, struct dentry *lower);
void overlay_node_set_layers(struct overlay_node *node, struct dentry *upper, struct dentry *lower);
/* Takes the node's attributes from its top layer again. */
void overlay_node_update(struct overlay_node *node);
/* The inode number that the overlay shows for one of a layer's. */
uint64_t overlay_number(const struct overlay *overlay, dev_t device, uint64_t number);
/* Accepts NULL. Returns 1, 0 or -errno. */
int overlay_is_whiteout(struct task *task, struct dentry *upper);
/* As the inode operation, with the result in `found`. */
int overlay_find(struct task *task, struct dentry *directory, const char *name, const char *rest,
		 struct dentry **found);

/* copy_up.c. All need the lock but the first. */

/* Gives the file, and each directory above it, an upper layer with up to `size` of its bytes. */
int overlay_make_writable(struct task *task, struct dentry *dentry, off_t size);
int overlay_copy_up(struct task *task, struct dentry *dentry, off_t size);
/* The same for all that is below it too. */
int overlay_copy_up_tree(struct task *task, struct dentry *top);
/* Writes a lower file that is about to be covered into the journal. */
int overlay_record_origin(struct task *task, struct overlay *overlay, struct dentry *lower);

/* Housekeeping in an upper directory must work whatever its mode, and must not move its times. */
struct attributes overlay_begin_housekeeping(struct task *task, struct dentry *upper);
void overlay_end_housekeeping(struct task *task, struct dentry *upper,
			      const struct attributes *before);

/* directory.c */

extern const struct file_ops overlay_directory_ops;
/* Needs the lock. Visits what the guest sees, but for the dots; otherwise as layer_list(). */
int overlay_list(struct task *task, struct overlay_node *directory, layer_visitor *visit,
		 void *context);

/* file.c */

int overlay_open(struct task *task, struct file *file);
/* Does not block. Makes `file` a front for `real`, whose reference it takes over. */
void overlay_file_attach(struct file *file, struct file *real);
/* Does not block. The layer's file behind an open regular file. */
struct file *overlay_file_real(const struct file *file);
/* The flags with which to open that. */
int overlay_real_flags(const struct file *file);

/* names.c: the inode operations. */

struct inode *overlay_create_name(struct task *task, struct dentry *directory, const char *name,
				  const struct inode_request *request);
int overlay_link(struct task *task, struct dentry *source, struct dentry *directory,
		 const char *name);
int overlay_remove(struct task *task, struct dentry *victim);
int overlay_rename(struct task *task, struct dentry *source, struct dentry *directory,
		   const char *name, struct dentry *target, unsigned flags);
