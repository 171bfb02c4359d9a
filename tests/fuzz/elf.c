/*
 * The ELF and script loader. An input is a byte of options, the length of a program, the program,
 * and a second file that it can name as its interpreter.
 */
#include <elf.h>

#include "sentry/mm/mm.h"
#include "sentry/task/task.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/sandbox/sandbox.h"
#include "tests/fuzz/support/simulation/heap.h"
#include "tests/fuzz/support/simulation/scheduler.h"

#define INTERPRETER "/tmp/b"
#define INPUT_SIZE_MAX 6000

struct __attribute__((packed)) header {
	uint8_t stack_limit, failing_allocation, failing_mapping;
	uint16_t program_size;
};

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[4];
	char interpreter[sizeof(INTERPRETER)];
};

/* If the loader lets a program start, its first stack must be whole. */
static void check_start(struct task *task, struct user_regs_struct *regs,
			struct platform_event *event)
{
	const struct mm_layout *layout = &task->mm->layout;
	uint64_t count, pointer;

	ensure(regs->rip < platform_info.guest_end && regs->rsp % 16 == 0);
	ensure(platform_read(task->thread, &count, regs->rsp, sizeof(count)) == sizeof(count));
	ensure(count > 0);
	for (uint64_t i = 1; i <= count + 1; i++) {
		ensure(platform_read(task->thread, &pointer, regs->rsp + i * sizeof(pointer),
				     sizeof(pointer)) == sizeof(pointer));
		ensure(i > count ? !pointer
				 : pointer >= layout->args_start && pointer < layout->args_end);
	}
}

static void run_once(const uint8_t *data, size_t size)
{
	static const rlim_t stack_limits[] = { 8 << 20, 0, PAGE_SIZE + 1, 1UL << 40,
					       RLIM_INFINITY };
	struct fuzz_input input = { data, size };
	struct header header = fuzz_take(&input, struct header);
	size_t program_size = min_t(size_t, header.program_size, input.size);
	rlim_t limit = stack_limits[header.stack_limit % ARRAY_SIZE(stack_limits)];

	sandbox_begin();
	ensure(!files_create("/tmp/a", 0755, input.data, program_size));
	ensure(!files_create(INTERPRETER, 0755, input.data + program_size,
			     input.size - program_size));
	sandbox_launch("/tmp/a", (char *[]){ "a", "argument", NULL },
		       &(struct rlimit){ limit, limit });
	heap_fail_after(header.failing_allocation);
	test_platform_fail_after(header.failing_mapping);
	scheduler_run_others();
	sandbox_kill_all();
	sandbox_end();
}

static void run(const uint8_t *data, size_t size)
{
	heap_check_run(run_once, data, size);
}

static void set_up(void)
{
	sandbox_boot(check_start);
}

static struct image make_image(int type, bool interpreted)
{
	uint64_t base = type == ET_EXEC ? 0x400000 : 0;

	return (struct image){
		{ .e_ident = ELFMAG,
		  .e_type = type,
		  .e_machine = EM_X86_64,
		  .e_entry = base,
		  .e_phoff = offsetof(struct image, segments),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 3 + interpreted },
		{ { PT_LOAD, PF_R | PF_X, 0, base, 0, 200, 200, PAGE_SIZE },
		  { PT_LOAD, PF_R | PF_W, 200, base + PAGE_SIZE + 200, 0, 50, 9000, 1 << 21 },
		  { PT_GNU_STACK, PF_R | PF_W },
		  { PT_INTERP, PF_R, offsetof(struct image, interpreter), 0, 0,
		    sizeof(INTERPRETER) } },
		INTERPRETER,
	};
}

static void add_seed(const void *program, size_t program_size, const void *second,
		     size_t second_size)
{
	uint8_t bytes[INPUT_SIZE_MAX], *end = bytes;

	end = mempcpy(end, &(struct header){ .program_size = program_size }, sizeof(struct header));
	end = mempcpy(end, program, program_size);
	end = mempcpy(end, second, second_size);
	fuzz_add_seed(bytes, end - bytes);
}

static void seed(void)
{
	static const char *const scripts[] = { "#!" INTERPRETER "\n", "#! b  one two \t\n", "#!a" };
	const struct image loader = make_image(ET_DYN, false);
	char long_line[300] = "#!b";

	for (int i = 0; i < 4; i++) {
		struct image program = make_image(i % 2 ? ET_EXEC : ET_DYN, i / 2);

		add_seed(&program, sizeof(program), &loader, sizeof(loader));
	}
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		add_seed(scripts[i], strlen(scripts[i]), &loader, sizeof(loader));
	memset(long_line + strlen(long_line), ' ', 200);
	memset(long_line + strlen(long_line), 'x', 90);
	add_seed(long_line, sizeof(long_line), "#!/bin/script", strlen("#!/bin/script"));
}

const struct fuzz_target fuzz_target = {
	.set_up = set_up,
	.seed = seed,
	.run = run,
	.max_size = INPUT_SIZE_MAX,
	.brief_runs = 20000,
	.checks_leaks = true,
};
