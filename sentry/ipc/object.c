#include "sentry/ipc/object.h"

#include <string.h>
#include <sys/stat.h>

#define CYCLE_MIN 64

static int index_of(const struct ipc_object *object)
{
	return object->id % IPC_SLOTS_MAX;
}

static bool is_permitted(const struct task *task, const struct ipc_object *object, int access)
{
	const struct cred *cred = task->cred;
	const struct ipc_perm *perm = &object->perm;
	mode_t granted = perm->mode;

	if (cred->euid == perm->cuid || cred->euid == perm->uid)
		granted >>= 6;
	else if (cred_in_group(cred, perm->cgid) || cred_in_group(cred, perm->gid))
		granted >>= 3;
	return !(access & ~granted & S_IRWXO) || task_capable(task, CAP_IPC_OWNER);
}

bool ipc_is_owned(const struct task *task, const struct ipc_object *object, int capability)
{
	uid_t euid = task->cred->euid;

	return euid == object->perm.cuid || euid == object->perm.uid ||
	       task_capable(task, capability);
}

static int grow_slots(struct ipc_table *table, int capacity)
{
	if (capacity <= table->capacity)
		return 0;

	struct ipc_object **slots = reallocarray(table->slots, capacity, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	memset(slots + table->capacity, 0, (capacity - table->capacity) * sizeof(*slots));
	table->slots = slots;
	table->capacity = capacity;
	return 0;
}

/* Slots are used in turn, and each round has new ids, so that a stale id rarely names anything. */
static int choose_index(struct ipc_table *table)
{
	int cycle = min(max(table->count * 3 / 2, CYCLE_MIN), IPC_SLOTS_MAX);

	if (table->count >= min_t(long, table->limit, IPC_SLOTS_MAX))
		return -ENOSPC;
	if (grow_slots(table, cycle))
		return -ENOMEM;
	for (;; table->next_index++) {
		if (table->next_index >= cycle) {
			table->next_index = 0;
			table->sequence++;
		}
		if (!table->slots[table->next_index])
			return table->next_index++;
	}
}

static long create(struct task *task, struct ipc_table *table, key_t key, size_t size, int flags)
{
	int index = choose_index(table);
	struct ipc_object *object = index < 0 ? err_ptr(index) : table->create(task, size, flags);

	if (is_err(object))
		return ptr_err(object);
	ref_init(&object->ref);
	object->id = table->sequence * IPC_SLOTS_MAX + index;
	object->changed = ipc_now();
	object->perm = (struct ipc_perm){
		.__key = key,
		.uid = task->cred->euid,
		.gid = task->cred->egid,
		.cuid = task->cred->euid,
		.cgid = task->cred->egid,
		.mode = flags & ACCESSPERMS,
		.__seq = table->sequence,
	};
	table->slots[index] = object;
	table->count++;
	if (key != IPC_PRIVATE)
		hash_insert(&table->keys, &object->key_link, hash_number(key));
	return object->id;
}

long ipc_get(struct task *task, struct ipc_table *table, key_t key, size_t size, int flags)
{
	hash_for_each_match(struct ipc_object, object, &table->keys, key_link, hash_number(key)) {
		if (object->perm.__key != key)
			continue;
		if (flags & IPC_CREAT && flags & IPC_EXCL)
			return -EEXIST;
		if (table->size && size > table->size(object))
			return -EINVAL;
		return is_permitted(task, object, flags >> 6 | flags >> 3 | flags) ? object->id
										   : -EACCES;
	}
	return key == IPC_PRIVATE || flags & IPC_CREAT ? create(task, table, key, size, flags)
						       : -ENOENT;
}

void *ipc_find_at(struct task *task, struct ipc_table *table, int index, int access)
{
	index %= IPC_SLOTS_MAX;
	if (index < 0 || index >= table->capacity || !table->slots[index])
		return err_ptr(-EINVAL);
	return is_permitted(task, table->slots[index], access) ? table->slots[index]
							       : err_ptr(-EACCES);
}

void *ipc_find(struct task *task, struct ipc_table *table, int id, int access)
{
	struct ipc_object *object = ipc_find_at(task, table, id, 0);

	if (is_err(object) || object->id != id)
		return err_ptr(-EINVAL);
	return is_permitted(task, object, access) ? object : err_ptr(-EACCES);
}

void *ipc_find_owned(struct task *task, struct ipc_table *table, int id)
{
	struct ipc_object *object = ipc_find(task, table, id, 0);

	return is_err(object) || ipc_is_owned(task, object, CAP_SYS_ADMIN) ? object
									   : err_ptr(-EPERM);
}

int ipc_set_permissions(struct ipc_object *object, const struct ipc_perm *perm)
{
	if (perm->uid == NO_ID || perm->gid == NO_ID)
		return -EINVAL;
	object->perm.uid = perm->uid;
	object->perm.gid = perm->gid;
	object->perm.mode = (object->perm.mode & ~ACCESSPERMS) | (perm->mode & ACCESSPERMS);
	object->changed = ipc_now();
	return 0;
}

void ipc_make_private(struct ipc_table *table, struct ipc_object *object)
{
	if (object->perm.__key != IPC_PRIVATE)
		hash_remove(&table->keys, &object->key_link);
	object->perm.__key = IPC_PRIVATE;
}

void ipc_remove(struct ipc_table *table, struct ipc_object *object)
{
	ipc_make_private(table, object);
	table->slots[index_of(object)] = NULL;
	table->count--;
	object->removed = true;
	ipc_put(object);
}

void ipc_put(struct ipc_object *object)
{
	if (ref_put(&object->ref))
		free(object);
}

void *ipc_next(const struct ipc_table *table, const struct ipc_object *after)
{
	for (int index = after ? index_of(after) + 1 : 0; index < table->capacity; index++)
		if (table->slots[index])
			return table->slots[index];
	return NULL;
}

int ipc_highest_index(const struct ipc_table *table)
{
	int index = table->capacity - 1;

	while (index > 0 && !table->slots[index])
		index--;
	return max(index, 0);
}
