/* epoll: a file that watches other files. */
#pragma once

#include <sys/epoll.h>

#include "sentry/fs/file.h"

/* A watch holds no reference. Call this as a file's last one goes, before its release(). */
void epoll_forget_file(struct file *file);
