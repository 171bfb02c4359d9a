/*
 * A sequence is a run of calls that a seed chooses, each printed with its result. It runs in a
 * process and an empty directory of its own. No call may block, and nothing may be printed that two
 * runs on Linux could disagree about, such as a time, an inode number or a pointer.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"

enum {
	PAGE = 4096,
	FD_SLOTS = 8,	   /* sequences play with the descriptors below this, */
	OWN_FD_FIRST = 64, /* and keep their own from here on */
	DATA_MAX = 20 * PAGE,
};

/* In the first page, which is never mapped. */
#define BAD_POINTER ((void *)8)

struct action {
	unsigned weight;
	void (*run)(void);
};

struct family {
	const char *name, *directory;
	void (*prepare)(unsigned long seed);
	const struct action *actions; /* up to one with no weight */
};

extern const struct family host_files, tmpfs_files, descriptors, mappings, pipes, unix_sockets,
	tcp_sockets, udp_sockets;

/* choice.c */
void choice_seed(unsigned long seed);
unsigned below(unsigned limit);
#define ONE_IN(count) (below(count) == 0)
#define ONE_OF(...)                                            \
	({                                                     \
		__auto_type first_ = FIRST_OF(__VA_ARGS__, 0); \
		__typeof__(first_) all_[] = { __VA_ARGS__ };   \
		all_[below(ARRAY_SIZE(all_))];                 \
	})
#define FIRST_OF(first, ...) (first)
#define MAYBE(flag, one_in) (ONE_IN(one_in) ? (flag) : 0)
/* Most often one that is open. */
int any_fd(void);
long any_size(void);
long any_offset(void);
/* DATA_MAX bytes, none of them zero. */
char *any_data(void);

/* transcript.c */
void transcript_open(void);
void transcript_flush(void);
/* Adds to the line of the last call. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
void note_data(const void *data, long size);
/*
 * Makes a syscall and prints it. Returns its result or -errno. A letter gives each argument's type:
 * d, x and o an int in that base, l a long, s a string, p a pointer, and a one worth printing.
 */
#define CALL(name, ...) call(#name, SYS_##name, __VA_ARGS__)
long call(const char *name, long number, const char *types, ...);

/* common.c: actions that suit any descriptor */
/* Moves a new descriptor into a slot, if it is not in one. Passes an error through. */
int keep(long fd);
/* Moves one out of the sequence's reach. */
int own(int fd);
bool is_directory(int fd);
void note_status(const struct stat *status);
void do_close(void);
void do_dup(void);
void do_fstat(void);
void do_poll(void);
void do_count_unread(void);
void do_read(void);
void do_write(void);
void do_vectored(void);
void do_positioned(void);
void do_seek(void);
void do_truncate(void);
void do_sendfile(void);
void do_splice(void);
