/* Small host files and descriptors. These set errno and record no failure. */
#pragma once

#include <sys/types.h>

#include "base/compiler.h"

/* Reads up to `size` - 1 bytes and ends them with a NUL. Returns the length or -1. */
ssize_t small_file_read(int directory, const char *path, char *buffer, size_t size);

/* One write to an existing file, as /proc and cgroups want it. Returns 0 or -1. */
printf_like(3) int small_file_write(int directory, const char *path, const char *format, ...);

/* Readers see the old contents or the new, never a part. Returns 0 or -1. */
int small_file_replace(const char *path, const char *contents, mode_t mode);

/* As mkdir -p. Returns 0 or -1. */
int make_directories(const char *path, mode_t mode);

/* An unnamed file that holds these bytes, open at its start, or -1. */
int memory_file(const void *bytes, size_t size);

/* Closes every descriptor from 3 up but these, among which -1 is ignored. Sorts them. */
void close_all_except(int *kept, size_t count);

/* Points descriptors 0 to 2 at /dev/null, or 0 and 1 alone. Returns 0 or -1. */
int detach_stdio(bool keep_stderr);

/* True if `path` is `directory` or lies under it. Both are absolute and clean. */
bool pathname_is_within(const char *path, const char *directory);

/* Drops empty, "." and ".." components from an absolute path, without looking at any file. */
void pathname_clean(char *path);
