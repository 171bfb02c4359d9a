/* Reading an audit log. These return 0, or -1 and a failure. */
#pragma once

/* With the public key in `key_path`, or if that is NULL with the user's own. */
int review_verify(const char *path, const char *key_path);
int review_show(const char *path);
/* Prints the user's public key. */
int review_print_key(void);
