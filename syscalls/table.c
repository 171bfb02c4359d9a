#include "syscalls/table.h"

#include "sentry/task/run.h"
#include "syscalls/strace.h"

extern const struct syscall_entry *const __start_syscall_entries[], *const __stop_syscall_entries[];

enum {
	NAME_SIZE = 24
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

bool syscall_shortcuts_allowed(const struct task *task)
{
	return !tracing && !task->intercepted;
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

static long call(struct task *task)
{
	const struct user_regs_struct *regs = &task->regs;
	const uint64_t arguments[] = { regs->rdi, regs->rsi, regs->rdx,
				       regs->r10, regs->r8,  regs->r9 };
	const struct syscall_entry *entry = syscall_lookup(regs->orig_rax);

	if (unlikely(tracing))
		return strace_call(task, regs->orig_rax, arguments);
	return entry ? entry->enter(task, arguments) : absent(regs->orig_rax);
}

void syscall_dispatch(struct task *task)
{
	task->regs.rax = call(task);
}
