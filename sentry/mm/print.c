/* The text of /proc/PID/maps and smaps. */
#include <stdio.h>
#include <sys/sysmacros.h>

#include "sentry/fs/context.h"
#include "sentry/fs/file.h"
#include "sentry/mm/residency.h"
#include "sentry/mm/table.h"
#include "sentry/signal/signal.h"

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

/* The host does not say how many share a page, or whether it is dirty: Pss is an upper bound. */
static void print_sizes(const struct vma *vma, struct resident_sizes sizes, struct text *text)
{
	size_t anonymous = sizes.private_anonymous + sizes.shared_anonymous;
	size_t resident = anonymous + sizes.private_file + sizes.shared_file;
	const struct {
		const char *name;
		size_t bytes;
	} figures[] = {
		{ "Size:", vma_length(vma) },
		{ "KernelPageSize:", PAGE_SIZE },
		{ "MMUPageSize:", PAGE_SIZE },
		{ "Rss:", resident },
		{ "Pss:", resident },
		{ "Shared_Clean:", sizes.shared_file },
		{ "Shared_Dirty:", sizes.shared_anonymous },
		{ "Private_Clean:", sizes.private_file },
		{ "Private_Dirty:", sizes.private_anonymous },
		{ "Referenced:", resident },
		{ "Anonymous:", anonymous },
		{ "Swap:", sizes.swapped },
		{ "SwapPss:", sizes.swapped },
		{ "Locked:", vma->flags & VMA_LOCKED ? resident : 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		text_printf(text, "%-16s%8zu kB\n", figures[i].name, figures[i].bytes / 1024);
}

/* May block, so it works on a copy. Returns where the mapping ends. */
static guest_addr print_mapping(struct task *reader, struct task *target, struct vma vma,
				bool details, struct text *text)
{
	struct resident_sizes sizes = { 0 };

	print_line(reader, target->mm, &vma, text);
	if (!details)
		return vma.end;
	/* Programs reserve vast ranges that they never touch. */
	if (vma.prot != PROT_NONE)
		sizes = mm_count_resident(target, vma.start, vma.end);
	print_sizes(&vma, sizes, text);
	print_flags(&vma, text);
	return vma.end;
}

static void print_mappings(struct task *reader, struct task *target, bool details,
			   struct text *text)
{
	const struct vma *vma, vdso = {
		.start = platform_info.vdso,
		.end = platform_info.vdso_end,
		.prot = PROT_READ | PROT_EXEC,
	};
	guest_addr next = 0;

	while (target->mm && (vma = mm_find_from(target->mm, next)) &&
	       !signal_fatal_pending(reader))
		next = print_mapping(reader, target, *vma, details, text);
	if (target->mm && vdso.start)
		print_mapping(reader, target, vdso, details, text);
}

void mm_print_maps(struct task *reader, struct mm *mm, bool details, struct text *text)
{
	for_each_process(process) {
		for_each_thread(thread, process) {
			if (thread->mm != mm)
				continue;

			scoped_task struct task *target = task_get(thread);

			print_mappings(reader, target, details, text);
			return;
		}
	}
}
