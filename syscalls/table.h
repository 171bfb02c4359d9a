/*
 * The syscall table, which drives dispatch, --strace and the list of supported calls. A family's
 * file defines each handler with its real parameter types and then enters it:
 *
 *	static long sys_fchdir(struct task *task, int fd) { ... }
 *	SYSCALL(fchdir, FD);
 *
 * A handler returns the guest's result or -errno. A call that is not entered gives ENOSYS.
 */
#pragma once

#include <sys/syscall.h>

#include "sentry/mm/usercopy.h"
#include "sentry/task/task.h"
#include "syscalls/numbers.h"

/* How --strace shows an argument. The handler's parameter type decides how it is converted. */
enum syscall_argument {
	ARG_NONE,
	ARG_INT,
	ARG_UINT,
	ARG_LONG,
	ARG_SIZE,
	ARG_HEX,
	ARG_PTR,
	ARG_FD,
	ARG_DIRFD,
	ARG_MODE,
	ARG_STRING,
	ARG_STRINGS,   /* a NULL-terminated vector */
	ARG_BYTES_IN,  /* its length is the next argument */
	ARG_BYTES_OUT, /* its length is the result */
	ARG_SIGNAL,
	ARG_OPEN_FLAGS,
	ARG_AT_FLAGS,
	ARG_PROT,
	ARG_MAP_FLAGS,
	ARG_CLONE_FLAGS,
};

#define SYSCALL_ARGUMENTS_MAX 6

struct syscall_entry {
	int number;
	const char *name;
	long (*enter)(struct task *task, const uint64_t *arguments);
	const char *missing; /* what a partial call lacks, or NULL */
	uint8_t arguments[SYSCALL_ARGUMENTS_MAX];
};

/* NULL for a call that is absent. */
const struct syscall_entry *syscall_lookup(uint64_t number);

#define SYSCALL(name, ...) SYSCALL_PARTIAL(name, NULL, ##__VA_ARGS__)

#define SYSCALL_PARTIAL(call, lacks, ...)                                                     \
	static long enter_##call(struct task *task, const uint64_t *a)                        \
	{                                                                                     \
		return sys_##call(task SYSCALL_EACH(SYSCALL_VALUE, ##__VA_ARGS__));           \
	}                                                                                     \
	static const struct syscall_entry entry_##call = { __NR_##call,                       \
							   #call,                             \
							   enter_##call,                      \
							   lacks,                             \
							   { SYSCALL_EACH(SYSCALL_KIND,       \
									  ##__VA_ARGS__) } }; \
	static const struct syscall_entry *const link_##call                                  \
		__attribute__((used, section("syscall_entries"))) = &entry_##call

#define SYSCALL_VALUE(index, kind) , a[index]
#define SYSCALL_KIND(index, kind) ARG_##kind,

#define SYSCALL_PICK(_0, _1, _2, _3, _4, _5, _6, count, ...) SYSCALL_EACH_##count
#define SYSCALL_EACH(f, ...) SYSCALL_PICK(f, ##__VA_ARGS__, 6, 5, 4, 3, 2, 1, 0)(f, ##__VA_ARGS__)
#define SYSCALL_EACH_0(f)
#define SYSCALL_EACH_1(f, k0) f(0, k0)
#define SYSCALL_EACH_2(f, k0, k1) SYSCALL_EACH_1(f, k0) f(1, k1)
#define SYSCALL_EACH_3(f, k0, k1, k2) SYSCALL_EACH_2(f, k0, k1) f(2, k2)
#define SYSCALL_EACH_4(f, k0, k1, k2, k3) SYSCALL_EACH_3(f, k0, k1, k2) f(3, k3)
#define SYSCALL_EACH_5(f, k0, k1, k2, k3, k4) SYSCALL_EACH_4(f, k0, k1, k2, k3) f(4, k4)
#define SYSCALL_EACH_6(f, k0, k1, k2, k3, k4, k5) SYSCALL_EACH_5(f, k0, k1, k2, k3, k4) f(5, k5)
