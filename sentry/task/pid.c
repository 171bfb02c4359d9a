#include "sentry/task/pid.h"

#include "base/alloc.h"
#include "base/errptr.h"

long pid_limit = PID_LIMIT_MAX, pid_last;
static struct hash_table pids;

struct pid *pid_find(pid_t number)
{
	hash_for_each_match(struct pid, pid, &pids, link, hash_number(number))
		if (pid->number == number)
			return pid;
	return NULL;
}

/* 0 if there is none. */
static pid_t next_free_number(void)
{
	long number = pid_last;

	/* One more try than there are numbers in use must succeed, if any can. */
	for (size_t tries = 0; tries <= pids.count; tries++) {
		number = number + 1 < pid_limit ? number + 1 : PID_FIRST_REUSED;
		if (!pid_find(number))
			return number;
	}
	return 0;
}

struct pid *pid_allocate(void)
{
	pid_t number = next_free_number();

	if (!number)
		return err_ptr(-EAGAIN);

	struct pid *pid = new_object(struct pid);

	if (!pid)
		return err_ptr(-ENOMEM);
	pid_last = pid->number = number;
	hash_insert(&pids, &pid->link, hash_number(number));
	return pid;
}

void pid_free_if_unused(struct pid *pid)
{
	if (pid->task || pid->group || pid->session)
		return;
	hash_remove(&pids, &pid->link);
	free(pid);
}
