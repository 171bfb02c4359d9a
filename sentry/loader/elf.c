#include "sentry/loader/elf.h"

#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/file.h"
#include "sentry/mm/change.h"

#define SEGMENT_TABLE_MAX 65536 /* bytes */

static int read_exactly(struct task *task, struct file *file, const struct file_head *head,
			void *to, size_t size, uint64_t offset)
{
	if (offset <= head->length && size <= head->length - offset) {
		memcpy(to, head->bytes + offset, size);
		return 0;
	}
	if (offset > FILE_SIZE_MAX)
		return -EINVAL;

	ssize_t got = file_read_buffer(task, file, to, size, offset);

	if (got < 0)
		return got;
	return (size_t)got == size ? 0 : -EIO;
}

static bool is_runnable(const Elf64_Ehdr *header)
{
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
	       header->e_machine == EM_X86_64 && header->e_phentsize == sizeof(Elf64_Phdr) &&
	       header->e_phnum && header->e_phnum * sizeof(Elf64_Phdr) <= SEGMENT_TABLE_MAX;
}

struct elf_image *elf_read(struct task *task, struct file *file, const struct file_head *head)
{
	Elf64_Ehdr header;

	memcpy(&header, head->bytes, sizeof(header));
	if (!is_runnable(&header) || !file->ops->map)
		return err_ptr(-ENOEXEC);

	size_t table_size = header.e_phnum * sizeof(Elf64_Phdr);
	scoped_free struct elf_image *image = zalloc(size_with(image, segments, header.e_phnum));

	if (!image)
		return err_ptr(-ENOMEM);
	if (read_exactly(task, file, head, image->segments, table_size, header.e_phoff))
		return err_ptr(-ENOEXEC);
	image->header = header;
	image->file = file_get(file);
	return take(image);
}

void elf_free(struct elf_image *image)
{
	if (image)
		file_put(image->file);
	free(image);
}

int elf_interpreter_path(struct task *task, const struct elf_image *image,
			 const struct file_head *head, char *path)
{
	path[0] = '\0';
	elf_for_each_segment(segment, image, PT_INTERP) {
		size_t size = segment->p_filesz;

		if (size < 2 || size > PATH_MAX)
			return -ENOEXEC;

		int error = read_exactly(task, image->file, head, path, size, segment->p_offset);

		if (error)
			return error;
		if (path[size - 1])
			return -ENOEXEC;
		return path[0] ? 0 : -ENOENT;
	}
	return 0;
}

/* The pages that the segments take, before any bias. */
struct extent {
	guest_addr start, end;
	size_t alignment;
};

static int measure(const struct elf_image *image, struct extent *extent)
{
	*extent = (struct extent){ .start = UINT64_MAX, .alignment = PAGE_SIZE };
	elf_for_each_segment(segment, image, PT_LOAD) {
		if (segment->p_filesz > segment->p_memsz || segment->p_memsz > MM_USER_END ||
		    segment->p_vaddr > MM_USER_END - segment->p_memsz)
			return -EINVAL;
		extent->start = min(extent->start, align_down(segment->p_vaddr, PAGE_SIZE));
		extent->end =
			max(extent->end, align_up(segment->p_vaddr + segment->p_memsz, PAGE_SIZE));
		if (__builtin_popcountl(segment->p_align) == 1 && segment->p_align < MM_USER_END)
			extent->alignment = max(extent->alignment, segment->p_align);
	}
	return extent->start < extent->end ? 0 : -EINVAL;
}

static int choose_bias(struct mm *mm, struct elf_image *image, guest_addr base)
{
	struct extent extent;
	int error = measure(image, &extent);

	if (error)
		return error;

	size_t length = extent.end - extent.start, slack = extent.alignment - PAGE_SIZE;

	if (image->header.e_type == ET_DYN) {
		base = base ?: mm_place(mm, 0, length + slack, 0);
		if (!base)
			return -ENOMEM;
		image->bias = align_up(base, extent.alignment) - extent.start;
	}
	base = image->bias + extent.start;
	return table_is_free(mm, base, base + length) ? 0 : -EEXIST;
}

static int segment_protection(const Elf64_Phdr *segment)
{
	return (segment->p_flags & PF_R ? PROT_READ : 0) |
	       (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static int map_segment(struct task *task, struct map_batch *batch, const struct elf_image *image,
		       const Elf64_Phdr *segment)
{
	guest_addr address = image->bias + segment->p_vaddr;
	guest_addr start = align_down(address, PAGE_SIZE);
	guest_addr zeros =
		segment->p_filesz ? align_up(address + segment->p_filesz, PAGE_SIZE) : start;
	guest_addr end = segment->p_memsz ? align_up(address + segment->p_memsz, PAGE_SIZE) : start;
	struct map_request from_file = {
		.address = start,
		.length = zeros - start,
		.prot = segment_protection(segment),
		.flags = MAP_PRIVATE | MAP_FIXED,
		.offset = segment->p_offset - (address - start),
		.file = image->file,
	};
	struct map_request zeroed = {
		.address = zeros,
		.length = end - zeros,
		.prot = from_file.prot | PROT_READ | PROT_WRITE,
		.flags = from_file.flags,
	};
	long result = 0;

	if (from_file.length)
		result = is_page_aligned(from_file.offset) ? map_batch_add(task, batch, &from_file)
							   : -EINVAL;
	if (zeroed.length && result >= 0)
		result = map_batch_add(task, batch, &zeroed);
	return min(result, 0L);
}

int elf_map(struct task *task, struct map_batch *batch, struct elf_image *image, guest_addr base)
{
	int error = choose_bias(task->mm, image, base);

	elf_for_each_segment(segment, image, PT_LOAD)
		error = error ?: map_segment(task, batch, image, segment);
	return error;
}

int elf_clear_tails(struct task *task, const struct elf_image *image)
{
	static const char zeros[PAGE_SIZE];

	elf_for_each_segment(segment, image, PT_LOAD) {
		guest_addr tail = image->bias + segment->p_vaddr + segment->p_filesz;
		size_t length = align_up(tail, PAGE_SIZE) - tail;

		if (!segment->p_filesz || segment->p_filesz == segment->p_memsz || !length ||
		    mm_accessible(task->mm, tail, length, PROT_WRITE) < length)
			continue;
		/* If the file is too short the program dies here, as it does on Linux. */
		if (platform_write_later(task->thread, tail, zeros, length) < length)
			return -EFAULT;
	}
	return 0;
}

void elf_describe(const struct elf_image *image, struct mm_layout *layout)
{
	elf_for_each_segment(segment, image, PT_LOAD) {
		guest_addr start = image->bias + segment->p_vaddr, end = start + segment->p_filesz;

		if (segment->p_flags & PF_X) {
			layout->code_start = min(layout->code_start ?: start, start);
			layout->code_end = max(layout->code_end, end);
		}
		layout->data_start = max(layout->data_start, start);
		layout->data_end = max(layout->data_end, end);
		layout->brk_start =
			max(layout->brk_start, align_up(start + segment->p_memsz, PAGE_SIZE));
	}
}

guest_addr elf_headers_address(const struct elf_image *image)
{
	uint64_t offset = image->header.e_phoff;

	elf_for_each_segment(segment, image, PT_LOAD)
		if (offset >= segment->p_offset && offset - segment->p_offset < segment->p_filesz)
			return image->bias + segment->p_vaddr + (offset - segment->p_offset);
	return image->bias;
}

bool elf_wants_executable_stack(const struct elf_image *image)
{
	elf_for_each_segment(segment, image, PT_GNU_STACK)
		return segment->p_flags & PF_X;
	return false;
}
