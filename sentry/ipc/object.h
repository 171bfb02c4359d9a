/* What System V shared memory, semaphores and message queues share: keys, ids and permissions. */
#pragma once

#include <sys/ipc.h>

#include "base/hash.h"
#include "sentry/task/task.h"

#define IPC_SLOTS_MAX 32768
#define IPC_READ 04
#define IPC_WRITE 02

/* The first member of each kind of object, which is freed with free(). */
struct ipc_object {
	struct ref ref; /* the table's, and those of tasks that block on it */
	int id;
	bool removed;
	struct ipc_perm perm;
	time_t changed;
	struct hash_link key_link;
};

/* The objects of one kind. An id is a slot's index plus a multiple of IPC_SLOTS_MAX. */
struct ipc_table {
	long limit;
	/* Makes an object for a get call, or gives an error pointer. */
	struct ipc_object *(*create)(struct task *task, size_t size, int flags);
	/* The most that a get call may ask of an existing object. NULL if it has no size. */
	size_t (*size)(const struct ipc_object *object);

	struct ipc_object **slots;
	int capacity, count, next_index;
	unsigned short sequence;
	struct hash_table keys;
};

/* As shmget() and its kin. */
long ipc_get(struct task *task, struct ipc_table *table, key_t key, size_t size, int flags);

/* These give no reference, and an error pointer if there is none or the task is refused. */
void *ipc_find(struct task *task, struct ipc_table *table, int id, int access);
/* For IPC_SET and IPC_RMID. */
void *ipc_find_owned(struct task *task, struct ipc_table *table, int id);
/* For the *_STAT commands. */
void *ipc_find_at(struct task *task, struct ipc_table *table, int index, int access);

bool ipc_is_owned(const struct task *task, const struct ipc_object *object, int capability);
/* The common part of IPC_SET. Returns 0 or -EINVAL. */
int ipc_set_permissions(struct ipc_object *object, const struct ipc_perm *perm);
/* Frees its key for another object. */
void ipc_make_private(struct ipc_table *table, struct ipc_object *object);
/* Drops the table's reference. */
void ipc_remove(struct ipc_table *table, struct ipc_object *object);
/* What the *_INFO commands return. */
int ipc_highest_index(const struct ipc_table *table);

static inline struct ipc_object *ipc_hold(struct ipc_object *object)
{
	ref_get(&object->ref);
	return object;
}

void ipc_put(struct ipc_object *object);
DEFINE_CLEANUP(struct ipc_object, ipc_put)
#define scoped_ipc scoped(ipc_put)

/* Declares `item` as a `type *`. */
#define ipc_for_each(type, item, table) \
	for (type *item = ipc_next(table, NULL); item; item = ipc_next(table, &item->object))
void *ipc_next(const struct ipc_table *table, const struct ipc_object *after);

/* By the coarse clock, which time() reads. */
static inline time_t ipc_now(void)
{
	return clock_read(CLOCK_REALTIME_COARSE) / NS_PER_SECOND;
}
