#include "tests/fuzz/support/sandbox/platform.h"

#include <sys/uio.h>

#include "platform/fpu.h"
#include "platform/thread.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/sandbox/memory.h"
#include "tests/fuzz/support/simulation/heap.h"

#define GUEST_START 0x10000UL
#define GUEST_END 0x7f0000000000UL
#define SPACES_MAX 64

/*
 * No thread has a pid, so the common code never signals or waits for one. For its copies, each
 * space lists a stand-in, whose pid is the space's index.
 */
struct space {
	struct memory *memory;
	struct platform_thread stand_in;
};

struct test_thread {
	struct platform_thread base;
	bool interrupted;
	uint8_t fpu[PLATFORM_FPU_MAX];
};

static struct space spaces[SPACES_MAX];
static guest_player *play;
static unsigned calls_until_failure;

static struct test_thread *to_test(struct platform_thread *thread)
{
	return container_of(thread, struct test_thread, base);
}

static struct memory *memory_of(struct platform_thread *thread)
{
	return ((struct space *)thread->space->private)->memory;
}

void test_platform_fail_after(unsigned count)
{
	calls_until_failure = count;
}

/* Other threads may run wherever a real platform waits for its stub. */
static void wait_for_stub(void)
{
	kernel_unlock();
	kernel_lock();
}

static bool host_refuses(void)
{
	return calls_until_failure && --calls_until_failure == 0;
}

static void open_space(struct platform_space *common, const struct memory *parent)
{
	struct space *space = &spaces[1];

	while (space->memory)
		ensure(++space < spaces + SPACES_MAX);
	*space = (struct space){ memory_create(parent), { .pid = space - spaces } };
	list_append(&common->threads, &space->stand_in.space_link);
	common->private = space;
}

static struct platform_thread *clone_thread(struct platform_thread *parent, bool share_space)
{
	wait_for_stub();
	if (host_refuses() || (parent && parent->halted))
		return err_ptr(-EAGAIN);

	struct test_thread *thread = heap_allocate(sizeof(*thread));

	if (thread_init(&thread->base, share_space ? parent->space : NULL)) {
		free(thread);
		return err_ptr(-ENOMEM);
	}
	if (!share_space)
		open_space(thread->base.space, parent ? memory_of(parent) : NULL);
	memcpy(thread->fpu, parent ? to_test(parent)->fpu : fpu_initial_state(),
	       platform_info.fpu_size);
	return &thread->base;
}

static struct platform_thread *create_thread(void)
{
	return clone_thread(NULL, false);
}

static void release(struct platform_thread *thread, bool last)
{
	struct space *space = thread->space->private;

	if (last)
		memory_free(take(space->memory));
	free(to_test(thread));
}

static void run(struct platform_thread *thread, struct user_regs_struct *regs,
		struct platform_event *event)
{
	to_test(thread)->interrupted = false;
	play(thread->owner, regs, event);
	if (thread->halted)
		*event = (struct platform_event){ .kind = PLATFORM_DIED };
	else if (event->kind == PLATFORM_DIED)
		thread_kill(thread);
}

static void interrupt(struct platform_thread *thread)
{
	to_test(thread)->interrupted = true;
}

bool test_platform_wants_back(struct platform_thread *thread)
{
	return thread->halted || to_test(thread)->interrupted;
}

static int get_fpu(struct platform_thread *thread, void *state)
{
	wait_for_stub();
	if (thread->halted)
		return -ESRCH;
	memcpy(state, to_test(thread)->fpu, platform_info.fpu_size);
	return 0;
}

static int set_fpu(struct platform_thread *thread, const void *state)
{
	memcpy(to_test(thread)->fpu, state, platform_info.fpu_size);
	wait_for_stub();
	return thread->halted ? -ESRCH : 0;
}

static int change_mappings(struct platform_thread *thread, const struct platform_change *changes,
			   size_t count, size_t *done)
{
	int error = 0;

	wait_for_stub();
	while (*done < count && !error) {
		error = thread->halted || host_refuses()
				? -ENOMEM
				: memory_change(memory_of(thread), &changes[*done]);
		*done += !error;
	}
	wait_for_stub();
	return error;
}

static long compare_exchange(struct platform_thread *thread, guest_addr word, uint32_t expected,
			     uint32_t desired)
{
	uint32_t found;

	wait_for_stub();
	if (memory_copy(memory_of(thread), &found, word, sizeof(found), false) < sizeof(found))
		return -EFAULT;

	uint32_t stored = found == expected ? desired : found;

	if (memory_copy(memory_of(thread), &stored, word, sizeof(stored), true) < sizeof(stored))
		return -EFAULT;
	wait_for_stub();
	return found;
}

static void settle(struct platform_thread *thread)
{
	wait_for_stub();
}

static ssize_t copy(pid_t pid, const struct iovec *local, const struct iovec *remote, bool write)
{
	size_t moved = pid ? memory_copy(spaces[pid].memory, local->iov_base,
					 (guest_addr)remote->iov_base, local->iov_len, write)
			   : 0;

	errno = EFAULT;
	return moved ? (ssize_t)moved : -1;
}

WRAPPER(ssize_t, process_vm_readv, pid_t pid, const struct iovec *local, size_t local_count,
	const struct iovec *remote, size_t remote_count, unsigned long flags)
{
	ensure(local_count == 1 && remote_count == 1);
	return copy(pid, local, remote, false);
}

WRAPPER(ssize_t, process_vm_writev, pid_t pid, const struct iovec *local, size_t local_count,
	const struct iovec *remote, size_t remote_count, unsigned long flags)
{
	ensure(local_count == 1 && remote_count == 1);
	return copy(pid, local, remote, true);
}

void test_platform_init(guest_player *player)
{
	static const struct platform_ops ops = {
		.create = create_thread,
		.clone = clone_thread,
		.release = release,
		.run = run,
		.interrupt = interrupt,
		.get_fpu = get_fpu,
		.set_fpu = set_fpu,
		.change_mappings = change_mappings,
		.compare_exchange = compare_exchange,
		.settle = settle,
	};

	ensure(fpu_init());
	play = player;
	platform_ops = &ops;
	platform_info.kind = PLATFORM_SECCOMP;
	platform_info.patching = true;
	platform_info.patched_entry = platform_info.guest_end = GUEST_END;
	platform_info.guest_start = GUEST_START;
}
