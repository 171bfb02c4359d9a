/* Cached listings of host directories. Private to this folder. */
#pragma once

#include "sentry/fs/host/inode.h"

extern const struct file_ops host_directory_ops;

/* For a directory that is known to be empty. */
void host_names_start_empty(struct host_inode *directory);
void host_names_forget(struct host_inode *directory);

/*
 * May block. Call it before asking the gofer about one file: it lists the directory instead once
 * that looks cheaper than going on one by one.
 */
void host_names_anticipate(struct host_inode *directory, const char *name);
/* The gofer was asked about a file in it that is not a directory. */
void host_names_note_request(struct host_inode *directory);

/* The rest do nothing, or give false or NULL, for a directory that has no listing. */
bool host_names_lack(struct host_inode *directory, const char *name);
/* The attributes of a file that is not a directory, if they can still be trusted. */
const struct gofer_attributes *host_names_describe(struct host_inode *directory, const char *name);
/* The file's attributes have changed. */
void host_names_doubt(struct host_inode *directory, const char *name);
/* The guest has given the name to `inode`, or with NULL removed it. */
void host_names_set(struct host_inode *directory, const char *name, const struct inode *inode);
