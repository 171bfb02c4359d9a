/* Answers the driver's syscall, and reports what came of the syscall that a fault fell in. */
#include <poll.h>
#include <string.h>

#include "gofer/client/client.h"
#include "sentry/fs/dentry.h"
#include "sentry/mm/usercopy.h"
#include "sentry/task/run.h"
#include "sentry/task/task.h"
#include "tests/faults/inject.h"
#include "tests/faults/memory.h"

/* A new descriptor takes the lowest free number, so a leak shows among these. */
enum {
	DESCRIPTORS_COUNTED = 1024
};

static long count_descriptors(void)
{
	static struct pollfd entries[DESCRIPTORS_COUNTED];
	long count = 0;

	for (int fd = 0; fd < DESCRIPTORS_COUNTED; fd++)
		entries[fd].fd = fd;
	ensure(TEMP_FAILURE_RETRY(poll(entries, DESCRIPTORS_COUNTED, 0)) >= 0);
	for (int fd = 0; fd < DESCRIPTORS_COUNTED; fd++)
		count += !(entries[fd].revents & POLLNVAL);
	return count;
}

static long take_census(struct task *task, guest_addr to)
{
	struct census census;

	while (dentry_shrink(SIZE_MAX))
		;
	gofer_flush_releases();
	census.descriptors = count_descriptors();
	memory_count(&census);
	return put_guest(task, to, &census);
}

static long obey(struct task *task, enum faults_command command, guest_addr argument)
{
	switch (command) {
	case FAULTS_DRIVE:
		inject_spare_this_thread();
		return 0;
	case FAULTS_ARM:
	case FAULTS_REPEAT:
		memory_begin_run();
		inject_arm(command == FAULTS_REPEAT);
		return 0;
	case FAULTS_STRUCK:
		return inject_has_struck();
	case FAULTS_DISARM:
		inject_disarm();
		return 0;
	case FAULTS_CENSUS:
		return take_census(task, argument);
	case FAULTS_EXPLAIN:
		memory_print_survivors();
		return 0;
	}
	return -EINVAL;
}

WRAPPER(void, syscall_dispatch, struct task *task)
{
	uint64_t number = task->regs.orig_rax;

	if (number == SYS_faults) {
		task->regs.rax = obey(task, task->regs.rdi, task->regs.rsi);
		return;
	}
	inject_take_blame();
	__real_syscall_dispatch(task);
	if (!inject_take_blame())
		return;

	long result = task->regs.rax;
	const char *outcome = is_err((void *)result) ? strerrorname_np(-result) ?: "restart" : "ok";

	log_message(LOG_LEVEL_TRACE, "outcome %s %s", syscall_name(number) ?: "unknown",
		    task->exiting || task->process->exiting ? "exit" : outcome);
}
