/* A tracer's access to the memory and registers of a stopped tracee. */
#include <elf.h>
#include <string.h>

#include "sentry/mm/mm.h"
#include "sentry/mm/usercopy.h"
#include "sentry/signal/frame.h"
#include "sentry/trace/tracee.h"

#define DEBUG_REGISTERS offsetof(struct user, u_debugreg)
#define DEBUG_ADDRESS_COUNT 4
#define DEBUG_STATUS 6
#define DEBUG_CONTROL 7
#define DEBUG_ENABLE_BITS 0xff

static long read_forced(struct task *task, struct errand *errand)
{
	return mm_read_forced(task, errand->bytes, errand->address, errand->size);
}

static long write_forced(struct task *task, struct errand *errand)
{
	return mm_write_forced(task, errand->address, errand->bytes, errand->size);
}

/* A reference to one of the tracer's tracees that is stopped in the target's space, or NULL. */
static struct tracee *stopped_in_space(struct task *tracer, const struct task *target)
{
	for (struct task *task = NULL; (task = ptrace_next_tracee(tracer->process, task));)
		if (task->mm == target->mm && task->tracee->tracer == tracer &&
		    task->tracee->stopped)
			return tracee_get(task->tracee);
	return NULL;
}

/* Exactly one of `to` and `from` is given. */
static size_t force_access(struct task *tracer, struct task *target, guest_addr address, char *to,
			   const char *from, size_t size)
{
	scoped_tracee struct tracee *tracee = stopped_in_space(tracer, target);
	size_t done = 0;

	while (tracee && done < size) {
		struct errand *errand = &tracee->errand;

		errand->address = address + done;
		errand->size = min(size - done, sizeof(errand->bytes));
		if (from)
			memcpy(errand->bytes, from + done, errand->size);

		long moved = tracee_run_errand(tracer, tracee, from ? write_forced : read_forced);

		if (moved <= 0)
			break;
		if (to)
			memcpy(to + done, errand->bytes, moved);
		done += moved;
	}
	return done;
}

size_t ptrace_read_memory(struct task *tracer, struct task *target, void *to, guest_addr from,
			  size_t size)
{
	size_t done = target->mm ? mm_read_remote(target->mm, to, from, size) : 0;

	if (done == size)
		return done;
	return done +
	       force_access(tracer, target, from + done, (char *)to + done, NULL, size - done);
}

size_t ptrace_write_memory(struct task *tracer, struct task *target, guest_addr to,
			   const void *from, size_t size)
{
	size_t done = target->mm ? mm_write_remote(target->mm, to, from, size) : 0;

	if (done == size)
		return done;
	return done + force_access(tracer, target, to + done, NULL, (const char *)from + done,
				   size - done);
}

static struct user_regs_struct visible_registers(const struct tracee *tracee)
{
	struct user_regs_struct regs = tracee->task->regs;

	if (tracee->owns_trap_flag)
		regs.eflags &= ~TRAP_FLAG;
	regs.cs = USER_CS;
	regs.ss = USER_SS;
	return regs;
}

/* Segments stay as they are: a guest runs only 64-bit code, and %gs is the stub's. */
static int change_registers(struct tracee *tracee, struct user_regs_struct wanted)
{
	struct user_regs_struct *regs = &tracee->task->regs, old = *regs;

	if (wanted.fs_base >= MM_USER_END || wanted.gs_base != old.gs_base)
		return -EIO;
	*regs = wanted;
	regs->eflags = (old.eflags & ~USER_FLAGS) | (wanted.eflags & USER_FLAGS);
	regs->cs = old.cs;
	regs->ss = old.ss;
	regs->ds = old.ds;
	regs->es = old.es;
	regs->fs = old.fs;
	regs->gs = old.gs;
	tracee->owns_trap_flag = false;
	return 0;
}

static bool is_user_word(uint64_t offset)
{
	return offset % sizeof(uint64_t) == 0 && offset < sizeof(struct user);
}

static int peek_user(struct task *tracer, const struct tracee *tracee, uint64_t offset,
		     guest_addr to)
{
	struct user user = { .regs = visible_registers(tracee) };

	if (!is_user_word(offset))
		return -EIO;
	memcpy(user.u_debugreg, tracee->debug_registers, sizeof(user.u_debugreg));
	return copy_to_guest(tracer, to, (const char *)&user + offset, sizeof(uint64_t));
}

static int set_debug_register(struct tracee *tracee, size_t index, uint64_t value)
{
	if (index < DEBUG_ADDRESS_COUNT && value >= MM_USER_END)
		return -EINVAL;
	if (index >= DEBUG_ADDRESS_COUNT && index < DEBUG_STATUS)
		return -EIO;
	if (index == DEBUG_CONTROL && (value & DEBUG_ENABLE_BITS)) {
		log_unsupported("a hardware breakpoint");
		return -ENOSPC;
	}
	tracee->debug_registers[index] = value;
	return 0;
}

static int poke_user(struct tracee *tracee, uint64_t offset, uint64_t value)
{
	struct user_regs_struct regs = visible_registers(tracee);

	if (!is_user_word(offset))
		return -EIO;
	if (offset < sizeof(regs)) {
		memcpy((char *)&regs + offset, &value, sizeof(value));
		return change_registers(tracee, regs);
	}
	return offset < DEBUG_REGISTERS
		       ? -EIO
		       : set_debug_register(tracee, (offset - DEBUG_REGISTERS) / sizeof(value),
					    value);
}

static int access_general(struct task *tracer, struct tracee *tracee, bool write, guest_addr buffer,
			  size_t size)
{
	struct user_regs_struct regs = visible_registers(tracee);

	if (!write)
		return copy_to_guest(tracer, buffer, &regs, size);
	return copy_from_guest(tracer, &regs, buffer, size) ?: change_registers(tracee, regs);
}

static long fetch_vector_state(struct task *task, struct errand *errand)
{
	return platform_get_fpu(task->thread, errand->bytes);
}

static long store_vector_state(struct task *task, struct errand *errand)
{
	return platform_set_fpu(task->thread, errand->bytes);
}

/* Of the first `size` bytes of the XSAVE area. */
static int access_vector(struct task *tracer, struct tracee *tracee, bool write, guest_addr buffer,
			 size_t size)
{
	struct xsave_start *area = (struct xsave_start *)tracee->errand.bytes;
	int error = tracee_run_errand(tracer, tracee, fetch_vector_state);

	if (error)
		return error;
	area->features_in_use |= XSAVE_LEGACY_FEATURES;
	if (write)
		return copy_from_guest(tracer, area, buffer, size)
			       ?: tracee_run_errand(tracer, tracee, store_vector_state);
	/* Debuggers look here for the features that the area has room for. */
	memset(&area->layout, 0, sizeof(area->layout));
	memcpy(&area->layout, &platform_info.fpu_features, sizeof(platform_info.fpu_features));
	return copy_to_guest(tracer, buffer, area, size);
}

/* 0 for an unknown set. */
static size_t register_set_size(uint64_t type)
{
	switch (type) {
	case NT_PRSTATUS:
		return sizeof(struct user_regs_struct);
	case NT_PRFPREG:
		return sizeof(struct user_fpregs_struct);
	case NT_X86_XSTATE:
		return platform_info.fpu_size;
	default:
		return 0;
	}
}

static int access_set(struct task *tracer, struct tracee *tracee, bool write, uint64_t type,
		      guest_addr vector)
{
	size_t whole = register_set_size(type);
	struct guest_range buffer;

	if (get_guest(tracer, &buffer, vector))
		return -EFAULT;
	if (!whole || buffer.length % sizeof(uint64_t))
		return -EINVAL;
	buffer.length = min(buffer.length, whole);
	if (write && type != NT_PRSTATUS && buffer.length < whole)
		return type == NT_PRFPREG ? -EINVAL : -EFAULT;

	int error = (type == NT_PRSTATUS ? access_general : access_vector)(
		tracer, tracee, write, buffer.start, buffer.length);

	return error ?: put_guest(tracer, vector, &buffer);
}

long tracee_access(struct task *tracer, struct tracee *tracee, long request, guest_addr address,
		   uint64_t data)
{
	uint64_t word = data;

	switch (request) {
	case PTRACE_PEEKTEXT:
	case PTRACE_PEEKDATA:
		if (ptrace_read_memory(tracer, tracee->task, &word, address, sizeof(word)) <
		    sizeof(word))
			return -EIO;
		return put_guest(tracer, data, &word);
	case PTRACE_POKETEXT:
	case PTRACE_POKEDATA:
		if (ptrace_write_memory(tracer, tracee->task, address, &word, sizeof(word)) <
		    sizeof(word))
			return -EIO;
		return 0;
	case PTRACE_PEEKUSER:
		return peek_user(tracer, tracee, address, data);
	case PTRACE_POKEUSER:
		return poke_user(tracee, address, data);
	case PTRACE_GETREGS:
	case PTRACE_SETREGS:
		return access_general(tracer, tracee, request == PTRACE_SETREGS, data,
				      register_set_size(NT_PRSTATUS));
	case PTRACE_GETFPREGS:
	case PTRACE_SETFPREGS:
		return access_vector(tracer, tracee, request == PTRACE_SETFPREGS, data,
				     register_set_size(NT_PRFPREG));
	case PTRACE_GETREGSET:
	case PTRACE_SETREGSET:
		return access_set(tracer, tracee, request == PTRACE_SETREGSET, address, data);
	default:
		return -EIO;
	}
}
