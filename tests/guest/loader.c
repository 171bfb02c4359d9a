/* What exec makes of ELF files and scripts. */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/stat.h>

#include "tests/guest/harness.h"

#define BASE 0x400000

/* A whole program, which exits with 42 plus a byte that the loader has to clear. */
struct tiny_program {
	Elf64_Ehdr header;
	Elf64_Phdr load, interpreter;
	char interpreter_path[16];
	unsigned char code[24];
	unsigned char past_the_file;
};

static struct tiny_program tiny_program(int type)
{
	Elf64_Addr base = type == ET_EXEC ? BASE : 0;
	size_t size = offsetof(struct tiny_program, past_the_file);

	return (struct tiny_program){
		.header = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			.e_type = type,
			.e_machine = EM_X86_64,
			.e_entry = base + offsetof(struct tiny_program, code),
			.e_phoff = sizeof(Elf64_Ehdr),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 1,
		},
		.load = { PT_LOAD, PF_R | PF_W | PF_X, 0, base, base, size, size + 1 },
		.interpreter = { PT_INTERP, .p_offset = offsetof(struct tiny_program, interpreter_path), .p_filesz = 16 },
		.interpreter_path = "interpreter",
		.code = {
			0x0f, 0xb6, 0x3d, 17, 0, 0, 0, /* movzbl past_the_file(%rip), %edi */
			0x83, 0xc7, 42,		       /* add $42, %edi */
			0xb8, SYS_exit, 0, 0, 0,       /* mov $SYS_exit, %eax */
			0x0f, 0x05,		       /* syscall */
		},
		.past_the_file = 1,
	};
}

static void install(const char *path, const void *bytes, size_t size)
{
	int fd = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755));

	CHECK_EQ(write(fd, bytes, size), size);
	OK(close(fd));
}

static void install_script(const char *path, const char *text)
{
	install(path, text, strlen(text));
}

/* Gives the exit status, or exec's errno. What the program prints is in the file "output". */
static int run(const char *path)
{
	return reap(SPAWN(OK(dup2(OK(creat("output", 0644)), STDOUT_FILENO));
			  execl(path, "zero", "one", NULL); _exit(errno)));
}

static int run_program(const struct tiny_program *program)
{
	install("program", program, sizeof(*program));
	return run("./program");
}

TEST(fixed_and_movable_programs_run)
{
	struct tiny_program fixed = tiny_program(ET_EXEC), movable = tiny_program(ET_DYN);

	CHECK_EQ(run_program(&fixed), 42);
	CHECK_EQ(run_program(&movable), 42);
}

TEST(bad_headers_are_refused)
{
	struct tiny_program program = tiny_program(ET_REL);

	CHECK_EQ(run_program(&program), ENOEXEC);
	program = tiny_program(ET_EXEC);
	program.header.e_phnum = 1000;
	CHECK_EQ(run_program(&program), ENOEXEC);
	install_script("empty", "");
	CHECK_EQ(run("./empty"), ENOEXEC);
}

TEST(bad_segment_kills_after_the_point_of_no_return)
{
	struct tiny_program program = tiny_program(ET_EXEC);

	program.load.p_memsz = -1UL;
	CHECK_EQ(run_program(&program), -SIGSEGV);
}

TEST(elf_interpreter_is_checked_and_runs_first)
{
	struct tiny_program program = tiny_program(ET_EXEC), interpreter = tiny_program(ET_DYN);

	program.header.e_phnum = 2;
	program.header.e_entry = 0;
	CHECK_EQ(run_program(&program), ENOENT);
	install("interpreter", &interpreter.load, sizeof(Elf64_Ehdr));
	CHECK_EQ(run_program(&program), ELIBBAD);
	install("interpreter", &interpreter, sizeof(interpreter));
	CHECK_EQ(run_program(&program), 42);
}

TEST(program_open_for_writing_is_busy)
{
	struct tiny_program program = tiny_program(ET_EXEC);

	install("program", &program, sizeof(program));
	OK(open("program", O_WRONLY));
	CHECK_EQ(run("./program"), ETXTBSY);
}

TEST(script_line_gives_one_argument)
{
	install_script("inner", "#! /bin/echo  a  b \t\nignored");
	CHECK_EQ(run("./inner"), 0);
	CHECK_STR(read_file("output"), "a  b ./inner one\n");
	install_script("outer", "#!inner c");
	CHECK_EQ(run("./outer"), 0);
	CHECK_STR(read_file("output"), "a  b inner c ./outer one\n");
}

TEST(bad_script_lines_are_refused)
{
	char line[400] = "#!";

	install_script("script", "#! \n");
	CHECK_EQ(run("./script"), ENOEXEC);
	install_script("script", "#!script\n");
	CHECK_EQ(run("./script"), ELOOP);
	memset(line + 2, 'x', sizeof(line) - 3);
	install_script("script", line);
	CHECK_EQ(run("./script"), ENOEXEC);
}

TEST(auxiliary_vector_describes_the_program)
{
	CHECK_EQ(getauxval(AT_PAGESZ), 4096);
	CHECK_EQ(getauxval(AT_SECURE), 0);
	CHECK_STR((char *)getauxval(AT_PLATFORM), "x86_64");
	CHECK_STR(basename((char *)getauxval(AT_EXECFN)), basename(test_program));
	CHECK_EQ(memcmp((void *)getauxval(AT_SYSINFO_EHDR), ELFMAG, SELFMAG), 0);
}

HELPER(print_stack_address)
{
	printf("%p\n", (void *)argv);
	return 0;
}

static unsigned long stack_address_after_exec(void)
{
	CHECK_EQ(reap(SPAWN(OK(dup2(OK(creat("output", 0644)), STDOUT_FILENO)); OK(execl(
			 test_program, "test", "--helper", "print_stack_address", NULL)))),
		 0);
	return strtoul(read_file("output"), NULL, 0);
}

TEST(layout_is_random_unless_asked_not_to_be)
{
	unsigned long first = stack_address_after_exec();

	CHECK(stack_address_after_exec() != first);
	OK(personality(ADDR_NO_RANDOMIZE));
	first = stack_address_after_exec();
	CHECK_EQ(stack_address_after_exec(), first);
}
