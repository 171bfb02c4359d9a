/* Passing the host's changes on to guests that watch. Private to this folder. */
#pragma once

#include "sentry/fs/notify.h"

/* Takes an event that no guest caused, on a name in `inode` or else on the inode itself. */
void host_report(struct inode *inode, const struct inotify_event *event);
