/*
 * Picket's programs speak protocols that hold only within one build, so each carries a mark of the
 * sources that it was made from. It is an ELF note, which the linker puts among the file's headers.
 */
#pragma once

#include <elf.h>

/* How far into a program's file its stamp can be. */
#define STAMP_REACH 4096
#define STAMP_MISMATCH "and picket are from different builds; install Picket again"

struct stamp {
	Elf64_Nhdr header;
	char owner[8], text[32];
};

extern const struct stamp build_stamp;
