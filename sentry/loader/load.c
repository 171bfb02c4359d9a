/*
 * Lays out a fresh address space as Linux does, and builds the first stack.
 *
 * Linux grows a stack on faults. Here the whole of RLIMIT_STACK is mapped at once, which costs
 * nothing until it is touched and keeps those faults away from the sentry.
 */
#include <cpuid.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "sentry/loader/elf.h"
#include "sentry/loader/loader.h"
#include "sentry/mm/change.h"
#include "sentry/mm/usercopy.h"
#include "sentry/time/time.h"

#define PIE_BASE 0x555555554000UL
/* How far each thing may be moved at random. */
#define MMAP_SPREAD (1UL << 40)
#define STACK_SPREAD (1UL << 34)
#define BRK_SPREAD (1UL << 30)

#define STACK_ROOM_MIN (128UL << 20) /* kept free of mappings, since the limit may be raised */
#define STACK_ROOM_MAX (1UL << 40)
#define STACK_MAPPED_MAX (256UL << 20) /* beyond this it grows on faults after all */
#define STACK_ALIGNMENT 16
#define SIGNAL_FRAME_OVERHEAD 1024

#define PLATFORM_NAME "x86_64"
#define USER_CODE_SEGMENT 0x33
#define USER_DATA_SEGMENT 0x2b
#define INITIAL_EFLAGS 0x202

struct entropy {
	char for_program[16];
	struct {
		uint64_t mmap, stack, pie, brk;
	} shifts;
};

/* The bytes from the first stack pointer up to the top. */
struct first_stack {
	char *bytes;
	guest_addr bottom, top;
	guest_addr random, platform, path;
};

static size_t shift_within(uint64_t random, size_t spread)
{
	return align_down(random % spread, PAGE_SIZE);
}

static int gather_entropy(const struct task *task, struct entropy *entropy)
{
	if (getrandom(entropy, sizeof(*entropy), 0) != sizeof(*entropy))
		return -EAGAIN;
	if (task->personality & ADDR_NO_RANDOMIZE)
		memset(&entropy->shifts, 0, sizeof(entropy->shifts));
	return 0;
}

/* CPUID is slow in a virtual machine. */
static uint64_t hardware_capabilities(void)
{
	static unsigned features;
	unsigned ignored;

	if (!features)
		__cpuid(1, ignored, ignored, ignored, features);
	return features;
}

static void fill_auxiliary_vector(struct task *task, const struct program *program,
				  const struct first_stack *stack)
{
	struct mm_layout *layout = &task->mm->layout;
	const struct elf_image *image = program->image;
	const uint64_t pairs[][2] = {
		{ platform_info.vdso ? AT_SYSINFO_EHDR : AT_IGNORE, platform_info.vdso },
		{ AT_MINSIGSTKSZ, platform_info.fpu_size + SIGNAL_FRAME_OVERHEAD },
		{ AT_HWCAP, hardware_capabilities() },
		{ AT_PAGESZ, PAGE_SIZE },
		{ AT_CLKTCK, TICKS_PER_SECOND },
		{ AT_PHDR, elf_headers_address(image) },
		{ AT_PHENT, sizeof(Elf64_Phdr) },
		{ AT_PHNUM, image->header.e_phnum },
		{ AT_BASE, program->interpreter ? program->interpreter->bias : 0 },
		{ AT_FLAGS, 0 },
		{ AT_ENTRY, elf_entry(image) },
		{ AT_UID, task->cred->uid },
		{ AT_EUID, task->cred->euid },
		{ AT_GID, task->cred->gid },
		{ AT_EGID, task->cred->egid },
		{ AT_SECURE, program->secure },
		{ AT_RANDOM, stack->random },
		/* Without FSGSBASE: the platform needs %gs for itself. */
		{ AT_HWCAP2, 0 },
		{ AT_EXECFN, stack->path },
		{ AT_PLATFORM, stack->platform },
		{ AT_NULL, 0 },
	};

	_Static_assert(sizeof(pairs) <= sizeof(layout->auxv), "the auxiliary vector must fit");
	memcpy(layout->auxv, pairs, sizeof(pairs));
	layout->auxv_words = ARRAY_SIZE(pairs) * 2;
}

/* Gives everything on the stack its address. The images are mapped. */
static void lay_out_stack(struct task *task, const struct program *program,
			  struct first_stack *stack)
{
	struct mm_layout *layout = &task->mm->layout;

	stack->path = stack->top - sizeof(guest_addr) - (strlen(program->path) + 1);
	layout->env_end = stack->path;
	layout->args_end = layout->env_start = layout->env_end - program->environment.text.length;
	layout->args_start = layout->args_end - program->arguments.text.length;
	stack->platform = align_down(layout->args_start, STACK_ALIGNMENT) - sizeof(PLATFORM_NAME);
	stack->random = stack->platform - sizeof(((struct entropy *)NULL)->for_program);
	fill_auxiliary_vector(task, program, stack);

	size_t words = 1 + (program->arguments.count + 1) + (program->environment.count + 1) +
		       layout->auxv_words;

	stack->bottom = align_down(stack->random - words * sizeof(uint64_t), STACK_ALIGNMENT);
	layout->stack_start = stack->bottom;
}

static void put_bytes(struct first_stack *stack, guest_addr address, const void *bytes, size_t size)
{
	if (size)
		memcpy(stack->bytes + (address - stack->bottom), bytes, size);
}

/* Stores the strings at `address`, and pointers to them at `word`. Returns the word after those. */
static uint64_t *put_strings(struct first_stack *stack, uint64_t *word, guest_addr address,
			     const struct string_list *list)
{
	size_t offset = 0;

	put_bytes(stack, address, list->text.bytes, list->text.length);
	for (size_t i = 0; i < list->count; i++) {
		*word++ = address + offset;
		offset += strlen(list->text.bytes + offset) + 1;
	}
	return word + 1;
}

static int write_stack(struct task *task, const struct program *program, struct first_stack *stack,
		       const struct entropy *entropy)
{
	const struct mm_layout *layout = &task->mm->layout;
	size_t size = stack->top - stack->bottom;
	scoped_free uint64_t *words = zalloc(size);

	if (!words)
		return -ENOMEM;
	stack->bytes = (char *)words;
	words[0] = program->arguments.count;

	uint64_t *word = put_strings(stack, words + 1, layout->args_start, &program->arguments);

	word = put_strings(stack, word, layout->env_start, &program->environment);
	memcpy(word, layout->auxv, layout->auxv_words * sizeof(*word));
	put_bytes(stack, stack->random, entropy->for_program, sizeof(entropy->for_program));
	put_bytes(stack, stack->platform, PLATFORM_NAME, sizeof(PLATFORM_NAME));
	put_bytes(stack, stack->path, program->path, strlen(program->path));
	return copy_to_guest(task, stack->bottom, words, size);
}

static int map_stack(struct task *task, struct map_batch *batch, const struct program *program,
		     const struct first_stack *stack)
{
	size_t limit =
		align_down(min(task_rlimit(task, RLIMIT_STACK), STACK_MAPPED_MAX), PAGE_SIZE);
	size_t length = max(limit, align_up(stack->top - stack->bottom, PAGE_SIZE));
	struct map_request request = {
		.address = stack->top - length,
		.length = length,
		.prot = elf_wants_executable_stack(program->image) ? PROT_ALL
								   : PROT_READ | PROT_WRITE,
		.flags = MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_GROWSDOWN | MAP_NORESERVE |
			 MAP_STACK,
		.vma_flags = VMA_UNCOUNTED,
	};

	return min(map_batch_add(task, batch, &request), 0L);
}

static int map_images(struct task *task, struct map_batch *batch, struct program *program,
		      const struct entropy *entropy)
{
	struct mm_layout *layout = &task->mm->layout;
	guest_addr pie_base = PIE_BASE + shift_within(entropy->shifts.pie, MMAP_SPREAD);
	/* It may be a dynamic loader, which will want the usual place for another program. */
	bool among_mappings = program->image->header.e_type == ET_DYN && !program->interpreter;
	int error = elf_map(task, batch, program->image, among_mappings ? 0 : pie_base);

	if (error)
		return error;
	elf_describe(program->image, layout);
	if (among_mappings)
		layout->brk_start = PIE_BASE;
	layout->brk_start += shift_within(entropy->shifts.brk, BRK_SPREAD);
	layout->brk = layout->brk_start;
	return program->interpreter ? elf_map(task, batch, program->interpreter, 0) : 0;
}

static int fill_space(struct task *task, struct program *program, const struct entropy *entropy)
{
	scoped_map_batch struct map_batch batch = { 0 };
	size_t room = min(max(task_rlimit(task, RLIMIT_STACK), STACK_ROOM_MIN), STACK_ROOM_MAX);
	struct first_stack stack = {
		.top = platform_info.guest_end - shift_within(entropy->shifts.stack, STACK_SPREAD),
	};

	task->mm->layout.mmap_base = stack.top - align_up(room, PAGE_SIZE) - STACK_GUARD_GAP -
				     shift_within(entropy->shifts.mmap, MMAP_SPREAD);

	int error = map_images(task, &batch, program, entropy);

	if (error)
		return error;
	lay_out_stack(task, program, &stack);
	error = map_stack(task, &batch, program, &stack) ?: map_batch_flush(task, &batch);
	error = error ?: elf_clear_tails(task, program->image);
	if (!error && program->interpreter)
		error = elf_clear_tails(task, program->interpreter);
	return error ?: write_stack(task, program, &stack, entropy);
}

int loader_load(struct task *task, struct program *program)
{
	struct entropy entropy;
	int error = gather_entropy(task, &entropy) ?: mm_set_executable(task->mm, program->file);

	error = error ?: fill_space(task, program, &entropy);
	if (error)
		return error;
	task->regs = (struct user_regs_struct){
		.rip = elf_entry(program->interpreter ?: program->image),
		.rsp = task->mm->layout.stack_start,
		.orig_rax = -1,
		.eflags = INITIAL_EFLAGS,
		.cs = USER_CODE_SEGMENT,
		.ss = USER_DATA_SEGMENT,
	};
	return task->regs.rip < platform_info.guest_end ? 0 : -EINVAL;
}
