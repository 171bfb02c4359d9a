/* ELF executables for x86-64: checking their headers, and mapping their segments. */
#pragma once

#include <elf.h>

#include "sentry/mm/batch.h"

/* The start of a file, which holds all of the headers of a usual program. */
struct file_head {
	char bytes[1024];
	size_t length;
};

struct elf_image {
	struct file *file; /* counted */
	Elf64_Ehdr header;
	guest_addr bias; /* what elf_map() added to its addresses */
	Elf64_Phdr segments[];
};

#define elf_for_each_segment(segment, image, type)                             \
	for (const Elf64_Phdr *segment = (image)->segments;                    \
	     segment < (image)->segments + (image)->header.e_phnum; segment++) \
		if (segment->p_type == (type))

/* May block. An image, or an error pointer: -ENOEXEC if the file is not one that can run here. */
struct elf_image *elf_read(struct task *task, struct file *file, const struct file_head *head);
/* Accepts NULL. */
void elf_free(struct elf_image *image);

/* May block. Stores PATH_MAX bytes at most, "" if it names no interpreter. Returns 0 or -errno. */
int elf_interpreter_path(struct task *task, const struct elf_image *image,
			 const struct file_head *head, char *path);

/* May block. If it can go anywhere, it goes at `base`, or with 0 among the other mappings. */
int elf_map(struct task *task, struct map_batch *batch, struct elf_image *image, guest_addr base);
/* Once the batch is flushed: clears what the file put in pages that should end in zeros. */
int elf_clear_tails(struct task *task, const struct elf_image *image);

/* These describe a mapped image. */
void elf_describe(const struct elf_image *image, struct mm_layout *layout);
guest_addr elf_headers_address(const struct elf_image *image);
bool elf_wants_executable_stack(const struct elf_image *image);

static inline guest_addr elf_entry(const struct elf_image *image)
{
	return image->bias + image->header.e_entry;
}
