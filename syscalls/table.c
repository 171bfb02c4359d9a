#include "syscalls/table.h"

#include "sentry/fs/answers.h"
#include "sentry/profile.h"
#include "sentry/task/run.h"
#include "sentry/trace/intercept.h"
#include "syscalls/strace.h"

extern const struct syscall_entry *const __start_syscall_entries[], *const __stop_syscall_entries[];

enum {
	NAME_SIZE = 24,
	STALE_RETRIES = 3
};

static const struct syscall_entry *table[SYSCALL_NUMBER_LIMIT];
static bool tracing;

/* Of absent calls too. As arrays, not pointers, they cost nothing until they are read. */
static const char names[SYSCALL_NUMBER_LIMIT][NAME_SIZE] = {
#include "syscall_names.inc"
};

void syscalls_init(bool strace)
{
	tracing = strace;
	for (const struct syscall_entry *const *entry = __start_syscall_entries;
	     entry < __stop_syscall_entries; entry++) {
		ensure(!table[(*entry)->number]);
		table[(*entry)->number] = *entry;
	}
}

const struct syscall_entry *syscall_lookup(uint64_t number)
{
	return number < SYSCALL_NUMBER_LIMIT ? table[number] : NULL;
}

const char *syscall_name(uint64_t number)
{
	return number < SYSCALL_NUMBER_LIMIT && names[number][0] ? names[number] : NULL;
}

unsigned syscall_shortcuts(const struct task *task)
{
	static const struct {
		uint16_t shortcut, number;
	} answered[] = {
		{ SHORTCUT_IDENTITY, SYS_getpid },
		{ SHORTCUT_IDENTITY, SYS_gettid },
		{ SHORTCUT_IDENTITY, SYS_getppid },
		{ SHORTCUT_IDENTITY, SYS_getuid },
		{ SHORTCUT_IDENTITY, SYS_geteuid },
		{ SHORTCUT_IDENTITY, SYS_getgid },
		{ SHORTCUT_IDENTITY, SYS_getegid },
		{ SHORTCUT_SIGNALS, SYS_rt_sigaction },
		{ SHORTCUT_SIGNALS, SYS_rt_sigprocmask },
		{ SHORTCUT_FORECAST, SYS_fstat },
		{ SHORTCUT_FORECAST, SYS_newfstatat },
		{ SHORTCUT_FORECAST, SYS_read },
		{ SHORTCUT_FORECAST, SYS_pread64 },
		{ SHORTCUT_FORECAST, SYS_lseek },
		{ SHORTCUT_FORECAST, SYS_close },
		{ SHORTCUT_EPOLL, SYS_epoll_ctl },
		{ SHORTCUT_NAMES, SYS_readlink },
		{ SHORTCUT_NAMES, SYS_readlinkat },
		{ SHORTCUT_NAMES, SYS_stat },
		{ SHORTCUT_NAMES, SYS_lstat },
		{ SHORTCUT_NAMES, SYS_newfstatat },
		{ SHORTCUT_NAMES, SYS_statx },
		{ SHORTCUT_NAMES, SYS_access },
		{ SHORTCUT_NAMES, SYS_faccessat },
		{ SHORTCUT_NAMES, SYS_faccessat2 },
		{ SHORTCUT_NAMES, SYS_open },
		{ SHORTCUT_NAMES, SYS_openat },
	};
	unsigned allowed = tracing ? 0 : ~0U;

	for (size_t i = 0; task->intercepted && i < ARRAY_SIZE(answered); i++)
		if (!syscall_intercept_ignores(task, answered[i].number))
			allowed &= ~answered[i].shortcut;
	return allowed;
}

static long absent(uint64_t number)
{
	static bool logged[SYSCALL_NUMBER_LIMIT];

	if (syscall_name(number) && !logged[number]) {
		logged[number] = true;
		log_debug("unsupported: syscall %s", names[number]);
	}
	return -ENOSYS;
}

static long call(struct task *task, uint64_t number, const uint64_t *arguments)
{
	const struct syscall_entry *entry = syscall_lookup(number);

	if (unlikely(tracing))
		return strace_call(task, number, arguments);
	return entry ? entry->enter(task, arguments) : absent(number);
}

static void carry_out(struct task *task)
{
	const struct user_regs_struct *regs = &task->regs;
	const uint64_t arguments[] = { regs->rdi, regs->rsi, regs->rdx,
				       regs->r10, regs->r8,  regs->r9 };
	long result = call(task, regs->orig_rax, arguments);

	/* A host change overtook a cached path. The call did nothing, and the cache now knows. */
	for (int i = 0;
	     unlikely(result == -ESTALE) && (long)regs->orig_rax >= 0 && i < STALE_RETRIES; i++)
		result = call(task, regs->orig_rax, arguments);
	task->regs.rax = result;
	if (result == 0 || result == -ENOENT || result == -EINVAL)
		answers_offer(task);
}

static void carry_out_timed(struct task *task)
{
	uint64_t number = task->regs.orig_rax;
	nanoseconds start = clock_now(), asleep = time_asleep;

	carry_out(task);
	profile_record(number, clock_now() - start, time_asleep - asleep);
}

void syscall_dispatch(struct task *task)
{
	if (!task->intercepted || syscall_intercept_enter(task))
		(profile_running ? carry_out_timed : carry_out)(task);
	if (task->intercepted)
		syscall_intercept_exit(task);
}
