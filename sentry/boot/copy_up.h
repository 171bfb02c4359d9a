/* Fills a new tmpfs with what it covers, for the mount option "tmpcopyup". */
#pragma once

#include "sentry/fs/path.h"

/* May block. Copies all that is under one directory into another. Returns 0 or -errno. */
int copy_up(const struct path *from, const struct path *to);
