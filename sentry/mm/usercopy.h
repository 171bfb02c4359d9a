/*
 * Copies between the sentry and the memory of the calling task. None drops the kernel lock. Those
 * that return int give 0 or -EFAULT.
 */
#pragma once

#include <sys/uio.h>

#include "platform/platform.h"
#include "sentry/task/worker.h"

struct task;

int copy_from_guest(struct task *task, void *to, guest_addr from, size_t size);
/* Other threads may not see the bytes until the syscall returns. */
int copy_to_guest(struct task *task, guest_addr to, const void *from, size_t size);

/* For words that other threads race on: futexes and thread ids. */
int copy_from_guest_now(struct task *task, void *to, guest_addr from, size_t size);
int copy_to_guest_now(struct task *task, guest_addr to, const void *from, size_t size);

/* `object` points to a variable, whose type gives the size. */
#define get_guest(task, object, from) copy_from_guest(task, object, from, sizeof(*(object)))
#define put_guest(task, to, object) copy_to_guest(task, to, object, sizeof(*(object)))

/* Returns the string's length, -EFAULT, or -ENAMETOOLONG if it and its NUL exceed `size`. */
ssize_t copy_string_from_guest(struct task *task, char *to, guest_addr from, size_t size);

/* For a structure that grows with Linux: zero-fills a short one; a long one's tail must be zero. */
int copy_struct_from_guest(struct task *task, void *to, size_t size, guest_addr from,
			   size_t guest_size);

struct guest_range {
	guest_addr start;
	size_t length;
};

#define GUEST_IOV_INLINE 8

/*
 * The buffers of one read or write, and how far it has got. They are in the task's memory or, for
 * the sentry's own I/O such as exec and splice, in the sentry's.
 */
struct guest_iov {
	struct task *task; /* NULL for the sentry's own buffer */
	size_t left;	   /* bytes not yet moved */
	/* Private. */
	struct guest_range *ranges, inline_ranges[GUEST_IOV_INLINE];
	size_t count, index, offset;
	char *buffer;
};

/* These cap the total as Linux does, and return 0 or -errno. */
int guest_iov_init(struct guest_iov *iov, struct task *task, guest_addr start, size_t length);
int guest_iov_import(struct guest_iov *iov, struct task *task, guest_addr vector, size_t count);
void guest_iov_init_sentry(struct guest_iov *iov, void *buffer, size_t length);
/* Needed after guest_iov_import(), failed or not; harmless on a zeroed one. */
void guest_iov_release(struct guest_iov *iov);
#define scoped_iov __attribute__((cleanup(guest_iov_release)))

/* Move up to `size` bytes and advance. Return the count, or -EFAULT if a fault let none move. */
ssize_t guest_iov_read(struct guest_iov *from, void *to, size_t size);
ssize_t guest_iov_write(struct guest_iov *to, const void *from, size_t size);

/* The next bytes that lie together, `size` at most. Some must be left. */
struct guest_range guest_iov_next(struct guest_iov *iov, size_t size);
void guest_iov_advance(struct guest_iov *iov, size_t size);
/* Takes back bytes that were moved but not used, as after a short host write. */
void guest_iov_revert(struct guest_iov *iov, size_t size);
/* How many of the next `size` bytes are mapped writable: ask before consuming a host stream. */
size_t guest_iov_writable(const struct guest_iov *iov, size_t size);

/*
 * Where to stage the next BOUNCE_SIZE bytes at most. For the sentry's own buffer, which may be the
 * bounce buffer, that is where they belong, and moving them then copies nothing.
 */
void *guest_iov_staging(const struct guest_iov *iov);
