#include <fcntl.h>
#include <sys/syscall.h>

#include "tests/fuzz/channel/channel.h"

#define RECORDS_MAX 8192

static struct record {
	struct seccomp_thread *thread;
	struct host_call call;
	bool used;
} records[RECORDS_MAX];
static size_t record_count;

void grants_reset(void)
{
	record_count = 0;
}

WRAPPER(void, grant_add, struct seccomp_thread *thread, struct host_call call, struct host_fd *file)
{
	ensure(record_count < RECORDS_MAX);
	records[record_count++] = (struct record){ thread, call };
	__real_grant_add(thread, call, file);
}

void grants_check(const struct stub *stub)
{
	const struct seccomp_data *call = &stub->notification.data;
	struct platform_thread *thread = thread_find(stub->pid);

	ensure(thread);
	/* Otherwise the number could have come to mean another guest's file. */
	if (call->nr == SYS_mmap && (int)call->args[4] >= 0)
		ensure(fcntl(call->args[4], F_GETFD) >= 0);
	for (struct record *record = records; record < records + record_count; record++) {
		if (record->thread != to_seccomp(thread) || record->used ||
		    record->call.number != (uint32_t)call->nr ||
		    memcmp(record->call.arguments, call->args, sizeof(call->args)) != 0)
			continue;
		/* Any other call may be repeated. */
		record->used = call->nr == SYS_clone;
		return;
	}
	log_error("host call %d was let through without an order", call->nr);
	abort();
}
