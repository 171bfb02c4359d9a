/*
 * Sequences of syscalls against the real sentry. The tasks of one sandbox share a program:
 * whichever has the turn takes its next operation, so when one blocks another carries on.
 */
#include <sys/ipc.h>
#include <sys/mman.h>

#include "sentry/fs/mount.h"
#include "sentry/ipc/sysv.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "tests/fuzz/support/sandbox/sandbox.h"
#include "tests/fuzz/support/simulation/heap.h"
#include "tests/fuzz/support/simulation/scheduler.h"
#include "tests/fuzz/syscalls/program.h"

#define SYSCALL_SITE 0x400040
#define SYSCALL_LENGTH 2
/* Sent when every task is blocked. */
#define NUDGE SIGRTMAX
#define CALL_TIME (10 * NS_PER_US)
#define LONGEST_WAIT (100 * NS_PER_SECOND)

enum {
	EVENTS_MAX = 400,
	STALLS_MAX = 16,
	TURNS_MAX = 8,
	REPEATS_MAX = 80,
	HOT_SITE_TRAPS = 100,
	OBJECTS_MAX = EVENTS_MAX,
};

/* What the guest thread that a server plays is doing. */
static __thread struct {
	unsigned number;
	bool in_call;
} playing;

static struct {
	struct fuzz_input program;
	struct fuzz_input repeated;
	unsigned repeats, events;
	guest_addr site;
	pid_t wanted_tid;
	unsigned turns_left;
	bool ended;

	/* System V objects outlive their tasks. */
	struct {
		unsigned number;
		int id;
	} objects[OBJECTS_MAX];
	unsigned object_count;
} state;

static void make_call(struct user_regs_struct *regs, struct platform_event *event, unsigned number,
		      const uint64_t arguments[SYSCALL_ARGUMENTS_MAX])
{
	regs->rdi = arguments[0];
	regs->rsi = arguments[1];
	regs->rdx = arguments[2];
	regs->r10 = arguments[3];
	regs->r8 = arguments[4];
	regs->r9 = arguments[5];
	regs->orig_rax = playing.number = number;
	regs->rax = -ENOSYS;
	regs->rip = state.site + SYSCALL_LENGTH;
	event->kind = PLATFORM_SYSCALL;
	event->traps = state.site == SYSCALL_SITE ? 0 : HOT_SITE_TRAPS;
	state.site = SYSCALL_SITE;
}

/* Objects are noted here, since a task can be killed before it sees the result. */
static long note_object(unsigned number, long id)
{
	if (id >= 0) {
		ensure(state.object_count < OBJECTS_MAX);
		state.objects[state.object_count++] = (typeof(*state.objects)){ number, id };
	}
	return id;
}

WRAPPER(long, shm_get, struct task *task, key_t key, size_t size, int flags)
{
	return note_object(SYS_shmget, __real_shm_get(task, key, size, flags));
}

WRAPPER(long, semaphore_get, struct task *task, key_t key, int count, int flags)
{
	return note_object(SYS_semget, __real_semaphore_get(task, key, count, flags));
}

WRAPPER(long, message_get, struct task *task, key_t key, int flags)
{
	return note_object(SYS_msgget, __real_message_get(task, key, flags));
}

static void remove_objects(void)
{
	for (unsigned i = 0; i < state.object_count; i++) {
		int id = state.objects[i].id;

		if (state.objects[i].number == SYS_shmget)
			shm_control(vfs_boot_task(), id, IPC_RMID, 0);
		else if (state.objects[i].number == SYS_semget)
			semaphore_control(vfs_boot_task(), id, 0, IPC_RMID, 0);
		else
			message_control(vfs_boot_task(), id, IPC_RMID, 0);
	}
}

static void store(struct task *task, guest_addr to, guest_addr from, uint8_t size)
{
	char bytes[UINT8_MAX];

	platform_write(task->thread, to, bytes, platform_read(task->thread, bytes, from, size));
}

static void fault(struct platform_event *event, const uint64_t *arguments)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP };

	event->kind = PLATFORM_FAULT;
	event->fault =
		(typeof(event->fault)){ signals[arguments[0] % ARRAY_SIZE(signals)], arguments[1],
					arguments[2], arguments[3], arguments[4] };
}

/* True if the action ends in an event. */
static bool act(struct task *task, struct platform_event *event, enum action action,
		const uint64_t *arguments)
{
	switch (action) {
	case ACTION_TURN:
		state.wanted_tid = arguments[0];
		state.turns_left = TURNS_MAX;
		break;
	case ACTION_PREEMPT:
		scheduler_preempt_after(arguments[0]);
		break;
	case ACTION_WAIT:
		scheduler_pass_time((uint16_t)arguments[0] * NS_PER_MS);
		break;
	case ACTION_STORE:
		store(task, arguments[0], arguments[1], arguments[2]);
		break;
	case ACTION_FAULT:
		fault(event, arguments);
		return true;
	case ACTION_JUMP:
		state.site = arguments[0];
		break;
	case ACTION_REPEAT:
		state.repeats = arguments[0] % REPEATS_MAX;
		state.repeated.data = NULL;
		break;
	case ACTION_FOREIGN_CALL:
		event->kind = PLATFORM_FOREIGN_SYSCALL;
		return true;
	case ACTION_DIE:
		return true;
	case ACTION_FAIL_HEAP:
		heap_fail_after(arguments[0]);
		break;
	case ACTION_FAIL_HOST:
		test_platform_fail_after(arguments[0]);
		break;
	case ACTION_MORTAL:
		task->process->signals.mortal = task->process->pid == INIT_PID;
		break;
	case CODE_LIMIT:
		break;
	}
	return false;
}

static bool next_operation(struct fuzz_input *operation)
{
	if (state.repeats && state.repeated.data) {
		state.repeats--;
		*operation = state.repeated;
		return true;
	}
	state.ended = !program_next(&state.program, &state.repeated);
	*operation = state.repeated;
	return !state.ended;
}

/* True if it ends in an event. */
static bool take_operation(struct task *task, struct user_regs_struct *regs,
			   struct platform_event *event)
{
	struct fuzz_input operation;
	uint64_t arguments[SYSCALL_ARGUMENTS_MAX];

	if (!next_operation(&operation))
		return true;

	unsigned code = fuzz_take(&operation, uint16_t) % CODE_LIMIT;
	const struct syscall_entry *entry = syscall_lookup(code);

	values_decode(task, &operation, entry ? entry->arguments : NULL, arguments);
	if (code >= SYSCALL_NUMBER_LIMIT) {
		state.repeats = 0;
		return act(task, event, code, arguments);
	}
	make_call(regs, event, code, arguments);
	playing.in_call = true;
	return true;
}

/* What a program does first. The stack pointer is still where the loader left it. */
static bool start_program(struct task *task, struct user_regs_struct *regs,
			  struct platform_event *event)
{
	const struct signal_action action = { HANDLER, SA_RESTORER | SA_NODEFER, HANDLER };

	if (regs->rip == SYSCALL_SITE + SYSCALL_LENGTH && regs->r15 == ARENA) {
		platform_write(task->thread, ARENA, &action, sizeof(action));
		make_call(regs, event, SYS_rt_sigaction,
			  (uint64_t[SYSCALL_ARGUMENTS_MAX]){ NUDGE, ARENA, 0, sizeof(signal_set) });
		regs->r15 = 1;
		return true;
	}
	if (regs->r15)
		return false;
	make_call(regs, event, SYS_mmap,
		  (uint64_t[SYSCALL_ARGUMENTS_MAX]){ ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE,
						     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1 });
	regs->r15 = ARENA;
	return true;
}

static void play(struct task *task, struct user_regs_struct *regs, struct platform_event *event)
{
	if (playing.in_call)
		values_note_result(playing.number, regs->rax);
	playing.in_call = false;
	if (state.ended || ++state.events > EVENTS_MAX || start_program(task, regs, event))
		return;
	if (regs->rip == SYSCALL_SITE) {
		make_call(regs, event, regs->rax,
			  (uint64_t[]){ regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8,
					regs->r9 });
		return;
	}
	/* A handler returns at once, to a restorer that is the rest of the program. */
	if (regs->rip == HANDLER)
		regs->rsp += sizeof(guest_addr);
	regs->rip = SYSCALL_SITE + SYSCALL_LENGTH;
	scheduler_pass_time(CALL_TIME);
	while (!test_platform_wants_back(task->thread)) {
		if (task->tid == state.wanted_tid)
			state.turns_left = 0;
		if (state.turns_left) {
			state.turns_left--;
			scheduler_yield();
		} else if (take_operation(task, regs, event)) {
			return;
		}
	}
	event->kind = PLATFORM_INTERRUPTED;
}

/* Every task is blocked: waits for a timeout or interrupts them, by turns. */
static void end_stall(unsigned stall)
{
	if (stall % 4 != 3 && scheduler_skip_to_deadline(LONGEST_WAIT))
		return;
	for_each_process(process)
		signal_send_external(process, process->signals.stopped ? SIGCONT : NUDGE);
}

static void run_once(const uint8_t *data, size_t size)
{
	state = (typeof(state)){ .program = { data, size }, .site = SYSCALL_SITE };
	values_reset();
	sandbox_begin();
	sandbox_launch(SANDBOX_PROGRAM, (char *[]){ "program", NULL }, NULL);
	scheduler_run_others();
	for (unsigned stall = 0; stall < STALLS_MAX && !state.ended && !scheduler_is_exhausted();
	     stall++) {
		end_stall(stall);
		scheduler_run_others();
	}
	state.ended = true;
	sandbox_kill_all();
	remove_objects();
	sandbox_end();
}

static void run(const uint8_t *data, size_t size)
{
	heap_check_run(run_once, data, size);
}

static void set_up(void)
{
	sandbox_boot(play);
}

static void seed(void)
{
	scenarios_write(fuzz_add_seed);
}

const struct fuzz_target fuzz_target = {
	.set_up = set_up,
	.seed = seed,
	.run = run,
	.max_size = PROGRAM_SIZE_MAX,
	.brief_runs = 20000,
	.checks_leaks = true,
};
