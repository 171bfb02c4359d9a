/*
 * Runtimes such as Go and the JVM, unwinders and debuggers all read and edit a signal frame, so it
 * is laid out byte for byte as Linux does it. From high addresses to low:
 *
 *	the red zone, unless the frame starts an alternate stack
 *	a closing magic number, under which is the XSAVE area, aligned to 64 bytes
 *	struct frame, aligned as a function expects its stack on entry
 */
#include "sentry/signal/frame.h"

#include <string.h>

#include "sentry/mm/mm.h"
#include "sentry/mm/usercopy.h"
#include "sentry/signal/action.h"
#include "sentry/signal/stack.h"

#define RED_ZONE_SIZE 128
#define XSAVE_ALIGNMENT 64
#define STACK_ALIGNMENT 16

/* The frame has an XSAVE area and a saved ss, which is to be restored as it is. */
#define CONTEXT_FLAGS 7

#define FLAG_TRAP BIT(8)
#define FLAG_DIRECTION BIT(10)
#define FLAG_RESUME BIT(16)

struct frame {
	guest_addr return_address;
	uint64_t flags;
	guest_addr link;
	struct signal_stack stack;
	uint64_t registers[NGREG]; /* by REG_* */
	guest_addr vector_state;
	uint64_t reserved[8];
	signal_set mask;
	siginfo_t info;
};

#define LEGACY_SIZE offsetof(struct xsave_start, features_in_use)

union xsave_area {
	struct xsave_start start;
	uint8_t bytes[PLATFORM_FPU_MAX + FP_XSTATE_MAGIC2_SIZE];
};

#define SLOT(index, name) [index] = offsetof(struct user_regs_struct, name)

static const uint8_t register_offsets[] = {
	SLOT(REG_R8, r8),   SLOT(REG_R9, r9),	SLOT(REG_R10, r10), SLOT(REG_R11, r11),
	SLOT(REG_R12, r12), SLOT(REG_R13, r13), SLOT(REG_R14, r14), SLOT(REG_R15, r15),
	SLOT(REG_RDI, rdi), SLOT(REG_RSI, rsi), SLOT(REG_RBP, rbp), SLOT(REG_RBX, rbx),
	SLOT(REG_RDX, rdx), SLOT(REG_RAX, rax), SLOT(REG_RCX, rcx), SLOT(REG_RSP, rsp),
	SLOT(REG_RIP, rip),
};

static uint64_t *register_of(struct task *task, size_t index)
{
	return (uint64_t *)((char *)&task->regs + register_offsets[index]);
}

static size_t saved_vector_size(void)
{
	return platform_info.fpu_size + FP_XSTATE_MAGIC2_SIZE;
}

static int save_vector_state(struct task *task, guest_addr to)
{
	const uint32_t closing_magic = FP_XSTATE_MAGIC2;
	union xsave_area area;

	if (platform_get_fpu(task->thread, &area))
		return -EFAULT;
	area.start.layout = (struct _fpx_sw_bytes){
		.magic1 = FP_XSTATE_MAGIC1,
		.extended_size = saved_vector_size(),
		.xstate_bv = platform_info.fpu_features,
		.xstate_size = platform_info.fpu_size,
	};
	/* A handler that knows nothing of XSAVE may still edit these. */
	area.start.features_in_use |= XSAVE_LEGACY_FEATURES;
	memcpy(area.bytes + platform_info.fpu_size, &closing_magic, sizeof(closing_magic));
	return copy_to_guest(task, to, &area, saved_vector_size());
}

/* Reads what follows the legacy part. Gives 1 if the area is a whole XSAVE one, 0, or -EFAULT. */
static int read_extended_state(struct task *task, union xsave_area *area, guest_addr from)
{
	const struct _fpx_sw_bytes *layout = &area->start.layout;
	size_t size = layout->xstate_size;
	uint32_t closing_magic;

	if (layout->magic1 != FP_XSTATE_MAGIC1 || size < sizeof(area->start) ||
	    size > platform_info.fpu_size || size > layout->extended_size)
		return 0;
	if (copy_from_guest(task, area->bytes + LEGACY_SIZE, from + LEGACY_SIZE,
			    size + sizeof(closing_magic) - LEGACY_SIZE))
		return -EFAULT;
	memcpy(&closing_magic, area->bytes + size, sizeof(closing_magic));
	return closing_magic == FP_XSTATE_MAGIC2;
}

static int restore_vector_state(struct task *task, guest_addr from)
{
	union xsave_area area = { 0 };

	if (!from)
		return platform_set_fpu(task->thread, NULL);
	if (copy_from_guest(task, &area, from, LEGACY_SIZE))
		return -EFAULT;

	int extended = read_extended_state(task, &area, from);

	if (extended < 0)
		return extended;
	if (extended) {
		area.start.features_in_use &= area.start.layout.xstate_bv;
	} else {
		memset(area.bytes + LEGACY_SIZE, 0, sizeof(area) - LEGACY_SIZE);
		area.start.features_in_use = XSAVE_LEGACY_FEATURES;
	}
	return platform_set_fpu(task->thread, &area);
}

/* Gives the frame's address, or 0 if it would overflow the alternate stack. */
static guest_addr place_frame(const struct task *task, bool prefer_alternate,
			      guest_addr *vector_state)
{
	const struct signal_stack *stack = &task->signals.stack;
	bool alternate = signal_stack_in_use(stack, task->regs.rsp);
	guest_addr top = task->regs.rsp - RED_ZONE_SIZE;

	if (prefer_alternate && stack->size && !signal_stack_in_use(stack, top)) {
		top = stack->base + stack->size;
		alternate = true;
	}
	*vector_state = align_down(top - saved_vector_size(), XSAVE_ALIGNMENT);

	guest_addr frame = align_down(*vector_state - sizeof(struct frame), STACK_ALIGNMENT) -
			   sizeof(guest_addr);

	return alternate && !signal_stack_contains(stack, frame) ? 0 : frame;
}

static void save_registers(struct task *task, struct frame *frame)
{
	for (size_t i = 0; i < ARRAY_SIZE(register_offsets); i++)
		frame->registers[i] = *register_of(task, i);
	frame->registers[REG_EFL] = task->regs.eflags;
	frame->registers[REG_CSGSFS] = USER_CS | (uint64_t)USER_SS << 48;
	frame->registers[REG_ERR] = task->signals.error_code;
	frame->registers[REG_TRAPNO] = task->signals.trap_number;
	frame->registers[REG_OLDMASK] = frame->mask;
	frame->registers[REG_CR2] = task->signals.fault_address;
}

static void enter_handler(struct task *task, guest_addr handler, int signo, guest_addr frame)
{
	struct user_regs_struct *regs = &task->regs;

	regs->rip = handler;
	regs->rsp = frame;
	regs->rdi = signo;
	regs->rsi = frame + offsetof(struct frame, info);
	regs->rdx = frame + offsetof(struct frame, flags);
	regs->rax = 0;
	regs->orig_rax = -1;
	regs->eflags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
}

int signal_frame_push(struct task *task, const siginfo_t *info, const struct signal_action *action,
		      signal_set mask)
{
	struct frame frame = {
		.return_address = action->restorer,
		.flags = CONTEXT_FLAGS,
		.stack = task->signals.stack,
		.mask = mask,
		.info = *info,
	};
	guest_addr address = place_frame(task, action->flags & SA_ONSTACK, &frame.vector_state);

	if (!address || !(action->flags & SA_RESTORER))
		return -EFAULT;
	if (!mm_find(task->mm, address))
		mm_grow_stack(task, address);
	save_registers(task, &frame);
	if (save_vector_state(task, frame.vector_state) || put_guest(task, address, &frame) ||
	    platform_set_fpu(task->thread, NULL))
		return -EFAULT;
	if (task->signals.stack.flags & SS_AUTODISARM)
		signal_stack_disable(task);
	enter_handler(task, action->handler, info->si_signo, address);
	return 0;
}

int signal_frame_pop(struct task *task)
{
	/* The handler's return has popped the first word. */
	guest_addr address = task->regs.rsp - sizeof(guest_addr);
	struct frame frame;

	if (copy_from_guest(task, &frame, address, offsetof(struct frame, info)))
		return -EFAULT;
	signal_set_blocked(task, frame.mask);
	/* As in Linux, a stack that cannot be set now is no error. */
	signal_stack_set(task, &frame.stack);
	for (size_t i = 0; i < ARRAY_SIZE(register_offsets); i++)
		*register_of(task, i) = frame.registers[i];
	task->regs.eflags &= ~USER_FLAGS;
	task->regs.eflags |= frame.registers[REG_EFL] & USER_FLAGS;
	task->regs.orig_rax = -1;
	task->restart.resume = NULL;
	return restore_vector_state(task, frame.vector_state);
}
