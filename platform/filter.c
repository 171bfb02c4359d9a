/* By hand: libseccomp cannot match the instruction pointer or an address chosen at run time. */
#include "platform/filter.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/syscall.h>

#include "jail/jail.h"
#include "platform/template.h"

#define LOAD(field, word) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + 4 * (word))
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

enum {
	LOW,
	HIGH
};

/*
 * On the notify platform, puts `rules` in front of a filter for calls from outside the stub's code.
 * Every path through them returns.
 */
static size_t write_guest_part(struct sock_filter *program, const struct sock_filter *rules,
			       size_t count)
{
	const struct sock_filter checks[] = {
		LOAD(instruction_pointer, HIGH),
		SKIP_UNLESS(stub_window >> 32, 3),
		LOAD(instruction_pointer, LOW),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, CHANNEL_SIZE, 1, 0),
		BPF_STMT(BPF_JMP | BPF_JA, count),
	};

	if (platform_info.kind != PLATFORM_NOTIFY)
		return 0;
	memcpy(program, checks, sizeof(checks));
	memcpy(program + ARRAY_SIZE(checks), rules, count * sizeof(*rules));
	return ARRAY_SIZE(checks) + count;
}

static size_t write_stub_bounds(struct sock_filter *program)
{
	const uint32_t window = stub_window >> 32;
	const struct sock_filter checks[] = {
		/* Only 64-bit calls from the stub's own code get further, so no vsyscall does. */
		LOAD(instruction_pointer, HIGH),
		SKIP_UNLESS(window, 4),
		LOAD(instruction_pointer, LOW),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, CHANNEL_SIZE, 2, 0),
		LOAD(arch, LOW),
		SKIP_IF(AUDIT_ARCH_X86_64, 1),
		RETURN(SECCOMP_RET_TRAP),

		LOAD(nr, LOW),
		SKIP_UNLESS(STUB_FENCE_CALL, 1),
		RETURN(SECCOMP_RET_ALLOW),

		/* The window holds no shared memory but this space's channels. */
		SKIP_UNLESS(SYS_futex, 3),
		LOAD(args[0], HIGH),
		SKIP_IF(window, 1),
		RETURN(SECCOMP_RET_TRAP),
	};

	memcpy(program, checks, sizeof(checks));
	memcpy(program + ARRAY_SIZE(checks), jail_stub_filter.filter,
	       jail_stub_filter.len * sizeof(*program));
	return ARRAY_SIZE(checks) + jail_stub_filter.len;
}

size_t filter_write_bounds(struct sock_filter *program)
{
	size_t length =
		write_guest_part(program, jail_notify_filter.filter, jail_notify_filter.len);

	return length + write_stub_bounds(program + length);
}

/*
 * The host takes the sterner of the two filters' answers, and a trap is sterner than these. If both
 * notify, it asks the later filter's listener, which is this one's.
 */
size_t filter_write_grants(struct sock_filter *program)
{
	const struct sock_filter notify = RETURN(SECCOMP_RET_USER_NOTIF);
	size_t length = write_guest_part(program, &notify, 1);
	const struct sock_filter checks[] = {
		LOAD(nr, LOW),
		SKIP_IF(SYS_sched_yield, 5),
		SKIP_IF(SYS_rt_sigreturn, 4),
		SKIP_UNLESS(SYS_futex, 2),
		LOAD(args[0], LOW),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, CHANNEL_SIZE, 1, 0),
		RETURN(SECCOMP_RET_USER_NOTIF),
		RETURN(SECCOMP_RET_ALLOW),
	};

	memcpy(program + length, checks, sizeof(checks));
	return length + ARRAY_SIZE(checks);
}
