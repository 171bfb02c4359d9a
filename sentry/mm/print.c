/* The text of /proc/PID/maps and smaps. */
#include <stdio.h>
#include <sys/sysmacros.h>

#include "sentry/fs/context.h"
#include "sentry/fs/file.h"
#include "sentry/mm/table.h"
#include "sentry/task/task.h"

#define NAME_COLUMN 73
#define SHARED_MEMORY_DEVICE makedev(0, 1)

static const char *anonymous_name(const struct mm *mm, const struct vma *vma)
{
	if (vma->flags & VMA_INTERNAL)
		return "[picket]";
	if (vma->start == platform_info.vdso)
		return "[vdso]";
	if (vma->start < mm->layout.brk && vma->end > mm->layout.brk_start)
		return "[heap]";
	if (vma->start <= mm->layout.stack_start && vma->end >= mm->layout.stack_start)
		return "[stack]";
	return "";
}

static void print_name(struct task *reader, const struct mm *mm, const struct vma *vma,
		       struct text *text, int padding)
{
	PATH_BUFFER(buffer);
	const char *name = buffer;

	if (vma->memory)
		snprintf(buffer, sizeof(buffer), "%s (deleted)", vma->memory->name);
	else if (!vma->file)
		name = anonymous_name(mm, vma);
	else if (path_format(&vma->file->path, &reader->fs->root, buffer, sizeof(buffer)) < 0)
		name = "";
	if (*name)
		text_printf(text, "%*s", padding, "");
	for (; *name; name++) {
		if (*name == '\n')
			text_printf(text, "\\012");
		else
			text_append(text, name, 1);
	}
	text_append(text, "\n", 1);
}

static void print_line(struct task *reader, const struct mm *mm, const struct vma *vma,
		       struct text *text)
{
	size_t line_start = text->length;
	dev_t device = 0;
	uint64_t number = 0;

	if (vma->file) {
		device = vma->file->inode->attr.device;
		number = vma->file->inode->attr.number;
	} else if (vma->memory) {
		device = SHARED_MEMORY_DEVICE;
		number = vma->memory->inode_number;
	}
	text_printf(text, "%08lx-%08lx %c%c%c%c %08lx %02x:%02x %lu ", vma->start, vma->end,
		    vma->prot & PROT_READ ? 'r' : '-', vma->prot & PROT_WRITE ? 'w' : '-',
		    vma->prot & PROT_EXEC ? 'x' : '-', vma->flags & VMA_SHARED ? 's' : 'p',
		    vma->offset, major(device), minor(device), number);
	print_name(reader, mm, vma, text, max(NAME_COLUMN - (int)(text->length - line_start), 1));
}

static void print_flags(const struct vma *vma, struct text *text)
{
	const struct {
		const char *name;
		bool set;
	} flags[] = {
		{ "rd", vma->prot & PROT_READ },
		{ "wr", vma->prot & PROT_WRITE },
		{ "ex", vma->prot & PROT_EXEC },
		{ "sh", vma_may_write_backing(vma) },
		{ "mr", true },
		{ "mw", !(vma->flags & VMA_NEVER_WRITE) },
		{ "me", !(vma->flags & VMA_NEVER_EXEC) },
		{ "ms", vma->flags & VMA_SHARED },
		{ "gd", vma->flags & VMA_GROWS_DOWN },
		{ "lo", vma->flags & VMA_LOCKED },
		{ "dc", vma->flags & VMA_DONT_FORK },
		{ "lf", vma->flags & VMA_LOCKED_ON_FAULT },
		{ "nr", vma->flags & VMA_NORESERVE },
		{ "wf", vma->flags & VMA_WIPE_ON_FORK },
		{ "dd", vma->flags & VMA_DONT_DUMP },
		{ "sl", vma->flags & VMA_SEALED },
	};

	text_printf(text, "VmFlags: ");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flags[i].set)
			text_printf(text, "%s ", flags[i].name);
	text_printf(text, "\n");
}

/* The host owns the pages, so the only ones known to be resident are those that are locked. */
static void print_details(const struct vma *vma, struct text *text)
{
	size_t locked = (vma->flags & VMA_LOCK_FLAGS) == VMA_LOCKED ? vma_length(vma) : 0;
	const struct {
		const char *name;
		size_t bytes;
	} figures[] = {
		{ "Size:", vma_length(vma) },
		{ "KernelPageSize:", PAGE_SIZE },
		{ "MMUPageSize:", PAGE_SIZE },
		{ "Rss:", locked },
		{ "Pss:", locked },
		{ "Shared_Clean:", 0 },
		{ "Shared_Dirty:", 0 },
		{ "Private_Clean:", 0 },
		{ "Private_Dirty:", 0 },
		{ "Referenced:", 0 },
		{ "Anonymous:", 0 },
		{ "AnonHugePages:", 0 },
		{ "Swap:", 0 },
		{ "SwapPss:", 0 },
		{ "Locked:", locked },
	};

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		text_printf(text, "%-16s%8zu kB\n", figures[i].name, figures[i].bytes / 1024);
	print_flags(vma, text);
}

static void print_mapping(struct task *reader, const struct mm *mm, const struct vma *vma,
			  bool details, struct text *text)
{
	print_line(reader, mm, vma, text);
	if (details)
		print_details(vma, text);
}

void mm_print_maps(struct task *reader, struct mm *mm, bool details, struct text *text)
{
	const struct vma vdso = {
		.start = platform_info.vdso,
		.end = platform_info.vdso_end,
		.prot = PROT_READ | PROT_EXEC,
	};

	mm_for_each(vma, mm)
		print_mapping(reader, mm, vma, details, text);
	if (vdso.start)
		print_mapping(reader, mm, &vdso, details, text);
}
