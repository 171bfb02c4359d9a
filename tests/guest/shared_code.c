/* Code that many short-lived programs have run behaves as its file says. */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/guest/harness.h"

enum {
	PAGE = 4096,
	USES = 40,
	CALLS_PER_USE = 25, /* too few for one mapping to be patched on its own */
	ARCH_SET_GS = 0x1001,
};

/* mov $SYS_getpgrp, %eax; syscall; ret */
static const uint8_t code[] = { 0x90, 0xb8, SYS_getpgrp, 0, 0, 0, 0x0f, 0x05, 0xc3 };

/* A page of headers, one of code, and one that follows it. */
static int write_library(void)
{
	static struct {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		_Alignas(PAGE) uint8_t text[PAGE];
		char after[PAGE];
	} file = {
		.header = { ELFMAG, .e_phoff = sizeof(Elf64_Ehdr),
			    .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 1 },
		.segment = { PT_LOAD, PF_R | PF_X, PAGE, .p_filesz = sizeof(code),
			     .p_memsz = sizeof(code) },
		.after = "after",
	};
	int fd = OK(open("library", O_WRONLY | O_CREAT, 0755));

	memcpy(file.text, code, sizeof(code));
	CHECK_EQ(write(fd, &file, sizeof(file)), sizeof(file));
	OK(close(fd));
	return OK(open("library", O_RDONLY));
}

static uint8_t *map_code(int fd)
{
	return OK(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, PAGE));
}

static void check_calls(const uint8_t *text, long wanted)
{
	for (int i = 0; i < CALLS_PER_USE; i++)
		CHECK_EQ(((long (*)(void))text)(), wanted);
}

static void use_often(int fd)
{
	for (int i = 0; i < USES; i++) {
		uint8_t *text = map_code(fd);

		check_calls(text, getpgrp());
		OK(munmap(text, PAGE));
	}
}

static void check_made_writable(int fd)
{
	uint8_t *text = map_code(fd);

	OK(mprotect(text, PAGE, PROT_READ | PROT_WRITE));
	CHECK(!memcmp(text, code, sizeof(code)));
	text[2] = SYS_getppid;
	OK(mprotect(text, PAGE, PROT_READ | PROT_EXEC));
	check_calls(text, getppid());
	check_calls(map_code(fd), getpgrp());
}

static void check_grown(int fd)
{
	uint8_t *text = OK(mremap(map_code(fd), PAGE, 2L * PAGE, MREMAP_MAYMOVE));

	CHECK_STR((char *)text + PAGE, "after");
	check_calls(text, getpgrp());
}

static void check_with_gs(int fd)
{
	static long marker;
	uint8_t *text = map_code(fd);

	OK(madvise(text, PAGE, MADV_DONTNEED));
	OK(syscall(SYS_arch_prctl, ARCH_SET_GS, &marker));
	check_calls(text, getpgrp());
	check_calls(map_code(fd), getpgrp());
}

static void check_discarded(int fd)
{
	static long marker;
	uint8_t *text = map_code(fd), *moved = map_code(fd), *other = map_code(fd);

	OK(mprotect(text, PAGE, PROT_READ | PROT_WRITE));
	text[2] = SYS_getppid;
	OK(madvise(text, PAGE, MADV_DONTFORK));
	OK(madvise(text, PAGE, MADV_DONTNEED));
	CHECK(!memcmp(text, code, sizeof(code)));
	CHECK_EQ(reap(SPAWN(*(volatile uint8_t *)text = 0)), -SIGSEGV);

	OK(mremap(moved, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text));
	OK(madvise(text, PAGE, MADV_DONTNEED));
	OK(syscall(SYS_arch_prctl, ARCH_SET_GS, &marker));
	OK(madvise(other, PAGE, MADV_DONTNEED));
	check_calls(text, getpgrp());
	check_calls(other, getpgrp());
}

static void check_rewritten(int fd)
{
	int writer = OK(open("library", O_WRONLY));

	CHECK_EQ(pwrite(writer, &(uint8_t){ SYS_getppid }, 1, PAGE + 2), 1);
	OK(close(writer));
	check_calls(map_code(fd), getppid());
}

/* In one test, since a file has to be two seconds old before it counts as settled. */
TEST(much_used_code_can_be_changed_moved_and_rewritten)
{
	int fd = write_library();

	sleep(2);
	use_often(fd);
	check_made_writable(fd);
	check_grown(fd);
	CHECK_EQ(reap(SPAWN(check_with_gs(fd))), 0);
	CHECK_EQ(reap(SPAWN(check_discarded(fd))), 0);
	check_rewritten(fd);
}
