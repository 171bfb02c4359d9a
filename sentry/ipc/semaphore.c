/*
 * System V semaphores. As on Linux, whoever changes a set carries out the operations of the waiters
 * that can then proceed, so that a value which lasts only a moment is not missed.
 */
#include <limits.h>
#include <string.h>
#include <sys/sem.h>

#include "base/alloc.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/ipc/object.h"
#include "sentry/ipc/sysv.h"
#include "sentry/mm/usercopy.h"
#include "sentry/time/time.h"

#define VALUE_MAX SHRT_MAX
#define SETS_DEFAULT 32000
#define SET_SIZE_DEFAULT 32000
#define SET_SIZE_MAX (USHRT_MAX + 1L) /* all that an operation can name */
#define OPERATIONS_DEFAULT 500
#define OPERATIONS_MAX 65536
#define MUST_WAIT 1

struct semaphore {
	int value;
	pid_t last_user;
};

struct semaphore_set {
	struct ipc_object object;
	struct list requests, undos;
	time_t operated;
	int count;
	struct semaphore semaphores[];
};

struct task_ipc {
	struct ref ref;
	struct list undos;
};

/* What one task_ipc will add to each semaphore of one set. */
struct undo {
	struct list owner_link, set_link;
	struct semaphore_set *set;
	short adjustments[];
};

/* One semop(). */
struct request {
	struct list link;
	struct task *task;
	struct sembuf *operations, *blocked_at;
	unsigned count;
	bool alters;
	struct undo *undo;
	int result;
};

static struct ipc_table sets;
static long set_size_limit = SET_SIZE_DEFAULT, operations_limit = OPERATIONS_DEFAULT;
static long total_limit = (long)SETS_DEFAULT * SET_SIZE_DEFAULT, total;

static struct ipc_object *create_set(struct task *task, size_t count, int flags)
{
	if (!count)
		return err_ptr(-EINVAL);
	if (total + (long)count > total_limit)
		return err_ptr(-ENOSPC);

	struct semaphore_set *set = zalloc(size_with(set, semaphores, count));

	if (!set)
		return err_ptr(-ENOMEM);
	list_init(&set->requests);
	list_init(&set->undos);
	set->count = count;
	total += count;
	return &set->object;
}

static size_t set_size(const struct ipc_object *object)
{
	return container_of(object, struct semaphore_set, object)->count;
}

static struct ipc_table sets = { .limit = SETS_DEFAULT, .create = create_set, .size = set_size };

long semaphore_get(struct task *task, key_t key, int count, int flags)
{
	if (count < 0 || count > min(set_size_limit, SET_SIZE_MAX))
		return -EINVAL;
	return ipc_get(task, &sets, key, count, flags);
}

static int check_operation(const struct semaphore_set *set, const struct request *request,
			   const struct sembuf *operation)
{
	int value = set->semaphores[operation->sem_num].value;

	if (operation->sem_op ? value + operation->sem_op < 0 : value != 0)
		return operation->sem_flg & IPC_NOWAIT ? -EAGAIN : MUST_WAIT;
	if (value + operation->sem_op > VALUE_MAX)
		return -ERANGE;
	if (!(operation->sem_flg & SEM_UNDO))
		return 0;

	int adjustment = request->undo->adjustments[operation->sem_num] - operation->sem_op;

	return adjustment < SHRT_MIN || adjustment > SHRT_MAX ? -ERANGE : 0;
}

/* `sign` is 1, or -1 to take it back. */
static void apply_operation(struct semaphore_set *set, struct request *request,
			    const struct sembuf *operation, int sign)
{
	set->semaphores[operation->sem_num].value += sign * operation->sem_op;
	if (operation->sem_flg & SEM_UNDO)
		request->undo->adjustments[operation->sem_num] -= sign * operation->sem_op;
}

/* All or nothing. Returns 0, MUST_WAIT or -errno. */
static int try_request(struct semaphore_set *set, struct request *request)
{
	for (unsigned i = 0; i < request->count; i++) {
		int result = check_operation(set, request, &request->operations[i]);

		if (result) {
			request->blocked_at = &request->operations[i];
			while (i--)
				apply_operation(set, request, &request->operations[i], -1);
			return result;
		}
		apply_operation(set, request, &request->operations[i], 1);
	}
	for (unsigned i = 0; i < request->count; i++)
		set->semaphores[request->operations[i].sem_num].last_user =
			request->task->process->pid;
	set->operated = ipc_now();
	return 0;
}

static void finish_request(struct request *request, int result)
{
	request->result = result;
	list_remove(&request->link);
	task_wake(request->task);
}

static void serve_waiters(struct semaphore_set *set)
{
	for (bool progress = true; progress;) {
		progress = false;
		list_for_each_safe(struct request, request, &set->requests, link) {
			int result = try_request(set, request);

			if (result != MUST_WAIT)
				finish_request(request, result);
			/* Those ahead of it must see the new values before they change again. */
			progress = !result && request->alters;
			if (progress)
				break;
		}
	}
}

static int provide_task_ipc(struct task *task)
{
	if (task->ipc)
		return 0;
	task->ipc = new_object(struct task_ipc);
	if (!task->ipc)
		return -ENOMEM;
	ref_init(&task->ipc->ref);
	list_init(&task->ipc->undos);
	return 0;
}

static struct undo *provide_undo(struct task *task, struct semaphore_set *set)
{
	if (provide_task_ipc(task))
		return NULL;
	list_for_each(struct undo, undo, &task->ipc->undos, owner_link)
		if (undo->set == set)
			return undo;

	struct undo *undo = zalloc(size_with(undo, adjustments, set->count));

	if (!undo)
		return NULL;
	undo->set = set;
	list_append(&task->ipc->undos, &undo->owner_link);
	list_append(&set->undos, &undo->set_link);
	return undo;
}

static void free_undo(struct undo *undo)
{
	list_remove(&undo->owner_link);
	list_remove(&undo->set_link);
	free(undo);
}

int semaphore_share_undo(struct task *child, struct task *parent)
{
	if (provide_task_ipc(parent))
		return -ENOMEM;
	ref_get(&parent->ipc->ref);
	child->ipc = parent->ipc;
	return 0;
}

static void carry_out_undo(struct task *task, const struct undo *undo)
{
	for (int i = 0; i < undo->set->count; i++) {
		struct semaphore *semaphore = &undo->set->semaphores[i];

		if (!undo->adjustments[i])
			continue;
		semaphore->value = min(max(semaphore->value + undo->adjustments[i], 0), VALUE_MAX);
		semaphore->last_user = task->process->pid;
	}
	serve_waiters(undo->set);
}

void semaphore_release_undo(struct task *task)
{
	struct task_ipc *ipc = take(task->ipc);

	if (!ipc || !ref_put(&ipc->ref))
		return;
	list_for_each_safe(struct undo, undo, &ipc->undos, owner_link) {
		carry_out_undo(task, undo);
		free_undo(undo);
	}
	free(ipc);
}

static int prepare_request(struct semaphore_set *set, struct request *request)
{
	bool undoes = false;

	for (unsigned i = 0; i < request->count; i++) {
		if (request->operations[i].sem_num >= set->count)
			return -EFBIG;
		request->alters |= request->operations[i].sem_op != 0;
		undoes |= request->operations[i].sem_flg & SEM_UNDO;
	}
	if (is_err(ipc_find(request->task, &sets, set->object.id,
			    request->alters ? IPC_WRITE : IPC_READ)))
		return -EACCES;
	if (undoes)
		request->undo = provide_undo(request->task, set);
	return undoes && !request->undo ? -ENOMEM : 0;
}

static int wait_for_turn(struct semaphore_set *set, struct request *request, nanoseconds deadline)
{
	int error = 0;

	request->result = MUST_WAIT;
	/* Those that only wait for zero go first, since they take nothing from the rest. */
	list_add(request->alters ? set->requests.prev : &set->requests, &request->link);
	while (request->result == MUST_WAIT && !error)
		error = task_sleep(request->task, deadline);
	list_remove(&request->link);
	if (request->result != MUST_WAIT)
		return request->result;
	return error == -ETIMEDOUT ? -EAGAIN : -EINTR;
}

long semaphore_operate(struct task *task, int id, guest_addr from, unsigned count,
		       guest_addr timeout)
{
	if (count > min_t(long, operations_limit, OPERATIONS_MAX))
		return -E2BIG;
	if (!count)
		return -EINVAL;

	scoped_free struct sembuf *operations = new_array(struct sembuf, count);
	struct request request = { .task = task, .operations = operations, .count = count };
	nanoseconds deadline;

	if (!operations)
		return -ENOMEM;

	int result = copy_from_guest(task, operations, from, count * sizeof(*operations));

	result = result ?: time_get_timeout(task, &deadline, timeout);
	if (result)
		return result;

	struct semaphore_set *set = ipc_find(task, &sets, id, 0);

	if (is_err(set))
		return ptr_err(set);
	result = prepare_request(set, &request) ?: try_request(set, &request);
	if (!result)
		serve_waiters(set);
	return result == MUST_WAIT ? wait_for_turn(set, &request, deadline) : result;
}

static long report_limits(struct task *task, bool usage, guest_addr buffer)
{
	struct seminfo limits = {
		.semmap = total_limit,
		.semmni = sets.limit,
		.semmns = total_limit,
		.semmnu = total_limit,
		.semmsl = set_size_limit,
		.semopm = operations_limit,
		.semume = operations_limit,
		.semusz = usage ? sets.count : (int)sizeof(struct undo),
		.semvmx = VALUE_MAX,
		.semaem = usage ? total : VALUE_MAX,
	};

	return put_guest(task, buffer, &limits) ?: ipc_highest_index(&sets);
}

/* Gives its id. */
static long report_status(struct task *task, const struct semaphore_set *set, guest_addr buffer)
{
	if (is_err(set))
		return ptr_err(set);

	struct semid_ds status = {
		.sem_perm = set->object.perm,
		.sem_otime = set->operated,
		.sem_ctime = set->object.changed,
		.sem_nsems = set->count,
	};

	return put_guest(task, buffer, &status) ?: set->object.id;
}

static long set_status(struct task *task, int id, guest_addr buffer)
{
	struct semid_ds status;

	if (get_guest(task, &status, buffer))
		return -EFAULT;

	struct semaphore_set *set = ipc_find_owned(task, &sets, id);

	return is_err(set) ? ptr_err(set) : ipc_set_permissions(&set->object, &status.sem_perm);
}

static long remove_set(struct semaphore_set *set)
{
	if (is_err(set))
		return ptr_err(set);
	list_for_each_safe(struct request, request, &set->requests, link)
		finish_request(request, -EIDRM);
	list_for_each_safe(struct undo, undo, &set->undos, set_link)
		free_undo(undo);
	total -= set->count;
	ipc_remove(&sets, &set->object);
	return 0;
}

static long query(struct semaphore_set *set, int number, int command)
{
	long waiting = 0;

	if (is_err(set))
		return ptr_err(set);
	if (number < 0 || number >= set->count)
		return -EINVAL;
	if (command == GETVAL)
		return set->semaphores[number].value;
	if (command == GETPID)
		return set->semaphores[number].last_user;
	list_for_each(struct request, request, &set->requests, link)
		waiting += request->blocked_at->sem_num == number &&
			   (request->blocked_at->sem_op == 0) == (command == GETZCNT);
	return waiting;
}

static long assign(struct task *task, struct semaphore_set *set, int first,
		   const unsigned short *values, int count)
{
	for (int i = 0; i < count; i++)
		if (values[i] > VALUE_MAX)
			return -ERANGE;
	for (int i = 0; i < count; i++)
		set->semaphores[first + i] = (struct semaphore){ values[i], task->process->pid };
	list_for_each(struct undo, undo, &set->undos, set_link)
		memset(&undo->adjustments[first], 0, count * sizeof(undo->adjustments[0]));
	set->object.changed = ipc_now();
	serve_waiters(set);
	return 0;
}

static long set_one(struct task *task, int id, int number, int value)
{
	struct semaphore_set *set = ipc_find(task, &sets, id, IPC_WRITE);
	unsigned short narrow = value;

	if (value < 0 || value > VALUE_MAX)
		return -ERANGE;
	if (is_err(set))
		return ptr_err(set);
	return number < 0 || number >= set->count ? -EINVAL : assign(task, set, number, &narrow, 1);
}

static long transfer_all(struct task *task, int id, bool sets_them, guest_addr buffer)
{
	struct semaphore_set *set = ipc_find(task, &sets, id, sets_them ? IPC_WRITE : IPC_READ);

	if (is_err(set))
		return ptr_err(set);

	scoped_free unsigned short *values = new_array(unsigned short, set->count);
	size_t size = set->count * sizeof(*values);

	if (!values)
		return -ENOMEM;
	if (sets_them)
		return copy_from_guest(task, values, buffer, size)
			       ?: assign(task, set, 0, values, set->count);
	for (int i = 0; i < set->count; i++)
		values[i] = set->semaphores[i].value;
	return copy_to_guest(task, buffer, values, size);
}

long semaphore_control(struct task *task, int id, int number, int command, uint64_t argument)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
	case SEM_INFO:
		return report_limits(task, command == SEM_INFO, argument);
	case IPC_STAT:
		return min(report_status(task, ipc_find(task, &sets, id, IPC_READ), argument), 0L);
	case SEM_STAT:
		return report_status(task, ipc_find_at(task, &sets, id, IPC_READ), argument);
	case SEM_STAT_ANY:
		return report_status(task, ipc_find_at(task, &sets, id, 0), argument);
	case IPC_SET:
		return set_status(task, id, argument);
	case IPC_RMID:
		return remove_set(ipc_find_owned(task, &sets, id));
	case GETVAL:
	case GETPID:
	case GETNCNT:
	case GETZCNT:
		return query(ipc_find(task, &sets, id, IPC_READ), number, command);
	case SETVAL:
		return set_one(task, id, number, argument);
	case GETALL:
	case SETALL:
		return transfer_all(task, id, command == SETALL, argument);
	default:
		return -EINVAL;
	}
}

static int show_sets(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%10s %10s %5s %10s %5s %5s %5s %5s %10s %10s\n", "key", "semid", "perms",
		    "nsems", "uid", "gid", "cuid", "cgid", "otime", "ctime");
	ipc_for_each(struct semaphore_set, set, &sets) {
		const struct ipc_perm *perm = &set->object.perm;

		text_printf(text, "%10d %10d  %4o %10d %5u %5u %5u %5u %10ld %10ld\n", perm->__key,
			    set->object.id, perm->mode, set->count, perm->uid, perm->gid,
			    perm->cuid, perm->cgid, set->operated, set->object.changed);
	}
	return 0;
}

static int show_limits(struct task *task, const struct proc_entry *entry, struct text *text)
{
	text_printf(text, "%ld\t%ld\t%ld\t%ld\n", set_size_limit, total_limit, operations_limit,
		    sets.limit);
	return 0;
}

static int store_limits(struct task *task, const struct proc_entry *entry, const char *text)
{
	long *const limits[] = { &set_size_limit, &total_limit, &operations_limit, &sets.limit };
	long values[ARRAY_SIZE(limits)];
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++, text = end) {
		values[i] = strtol(text, &end, 10);
		if (end == text || values[i] < 0 || values[i] > INT_MAX)
			return -EINVAL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		*limits[i] = values[i];
	return 0;
}

static const struct proc_entry semaphore_files[] = {
	{ "/proc/sysvipc/sem", show_sets },
	{ "/proc/sys/kernel/sem", show_limits, store_limits },
};
PROC_TABLE(semaphore_files);
