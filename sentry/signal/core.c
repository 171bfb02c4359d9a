/*
 * A core file is an ELF file: a header, a segment of notes that describe the process and its
 * threads, and a segment for each mapping. The sentry cannot tell which pages of a private file
 * mapping were changed, so it writes all of those that are not code. Threads other than the one
 * that took the signal are shown as they last entered the sentry.
 */
#include "sentry/signal/core.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sentry/fs/vfs.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/frame.h"

#define CORE_NAME "core"
#define NOTE_OWNER "CORE"
#define NOTE_ALIGNMENT 4

/* Nothing can interrupt a dump, and a reserved but untouched mapping may span terabytes. */
#define CORE_SIZE_MAX (4UL << 30)

struct core {
	struct task *task;
	struct file *file;
	size_t limit;
	struct text notes, segments; /* the second is an array of Elf64_Phdr */
};

static void add_note(struct core *core, int type, const void *content, size_t size)
{
	const struct {
		Elf64_Nhdr header;
		char owner[align_up(sizeof(NOTE_OWNER), NOTE_ALIGNMENT)];
	} start = { { sizeof(NOTE_OWNER), size, type }, NOTE_OWNER };

	text_append(&core->notes, &start, sizeof(start));
	text_append(&core->notes, content, size);
}

static void note_thread(struct core *core, const struct task *thread, int signo)
{
	struct elf_prstatus status = {
		.pr_info.si_signo = signo,
		.pr_cursig = signo,
		.pr_sigpend = thread->signals.queue.pending,
		.pr_sighold = thread->signals.blocked,
		.pr_pid = thread->tid,
		.pr_ppid = task_parent_pid(thread),
	};
	struct user_regs_struct regs = thread->regs;

	regs.cs = USER_CS;
	regs.ss = USER_SS;
	memcpy(status.pr_reg, &regs, sizeof(status.pr_reg));
	add_note(core, NT_PRSTATUS, &status, sizeof(status));
}

static void note_process(struct core *core, const siginfo_t *info)
{
	struct task *task = core->task;
	const struct mm_layout *layout = &task->mm->layout;
	struct elf_prpsinfo about = {
		.pr_uid = task->cred->uid,
		.pr_gid = task->cred->gid,
		.pr_pid = task->process->pid,
		.pr_ppid = task_parent_pid(task),
	};
	size_t length = min(layout->args_end - layout->args_start, sizeof(about.pr_psargs) - 1);

	length = mm_read_remote(task->mm, about.pr_psargs, layout->args_start, length);
	for (size_t i = 0; i < length; i++)
		about.pr_psargs[i] = about.pr_psargs[i] ?: ' ';
	memcpy(about.pr_fname, task->name, sizeof(about.pr_fname));
	add_note(core, NT_PRPSINFO, &about, sizeof(about));
	add_note(core, NT_SIGINFO, info, sizeof(*info));
	add_note(core, NT_AUXV, layout->auxv, layout->auxv_words * sizeof(*layout->auxv));
}

/* The thread that took the signal comes first. */
static void make_notes(struct core *core, const siginfo_t *info)
{
	struct task *task = core->task;
	uint8_t vector_state[PLATFORM_FPU_MAX];

	platform_settle(task->thread);
	note_thread(core, task, info->si_signo);
	note_process(core, info);
	if (!platform_get_fpu(task->thread, vector_state))
		add_note(core, NT_PRFPREG, vector_state, sizeof(struct user_fpregs_struct));
	for_each_thread(thread, task->process)
		if (thread != task)
			note_thread(core, thread, info->si_signo);
}

static bool is_worth_dumping(const struct vma *vma)
{
	if (!(vma->prot & PROT_READ) || (vma->flags & (VMA_DONT_DUMP | VMA_INTERNAL)))
		return false;
	return !vma->file || !((vma->flags & VMA_SHARED) || (vma->prot & PROT_EXEC));
}

static Elf64_Phdr describe_mapping(const struct vma *vma, size_t offset)
{
	return (Elf64_Phdr){
		.p_type = PT_LOAD,
		.p_flags = (vma->prot & PROT_READ ? PF_R : 0) |
			   (vma->prot & PROT_WRITE ? PF_W : 0) | (vma->prot & PROT_EXEC ? PF_X : 0),
		.p_offset = offset,
		.p_vaddr = vma->start,
		.p_filesz = is_worth_dumping(vma) ? vma->end - vma->start : 0,
		.p_memsz = vma->end - vma->start,
		.p_align = PAGE_SIZE,
	};
}

static void lay_out(struct core *core)
{
	struct mm *mm = core->task->mm;
	Elf64_Phdr segment = {
		.p_type = PT_NOTE,
		.p_offset = sizeof(Elf64_Ehdr) + (1 + mm->vma_count) * sizeof(segment),
		.p_filesz = core->notes.length,
		.p_align = NOTE_ALIGNMENT,
	};

	text_append(&core->segments, &segment, sizeof(segment));
	mm_for_each(vma, mm) {
		segment = describe_mapping(
			vma, align_up(segment.p_offset + segment.p_filesz, PAGE_SIZE));
		text_append(&core->segments, &segment, sizeof(segment));
	}
}

static bool write_at(struct core *core, size_t offset, const void *bytes, size_t size)
{
	return offset + size <= core->limit &&
	       file_write_buffer(core->task, core->file, bytes, size, offset) == (ssize_t)size;
}

/* Zeros, and what cannot be read, are left as holes. */
static bool write_memory(struct core *core, const Elf64_Phdr *segment, char *buffer)
{
	for (size_t done = 0; done < segment->p_filesz; done += BOUNCE_SIZE) {
		size_t offset = segment->p_offset + done;
		size_t size = mm_read_remote(core->task->mm, buffer, segment->p_vaddr + done,
					     min(segment->p_filesz - done, BOUNCE_SIZE));
		bool blank = !size || (!buffer[0] && !memcmp(buffer, buffer + 1, size - 1));

		if (offset >= core->limit || (!blank && !write_at(core, offset, buffer, size)))
			return false;
	}
	return true;
}

/* True if the headers fitted: a core whose memory is cut short is still of use. */
static bool write_core(struct core *core)
{
	const Elf64_Phdr *segments = (Elf64_Phdr *)core->segments.bytes;
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(*segments),
		.e_phnum = core->segments.length / sizeof(*segments),
	};
	scoped_free char *buffer = malloc(BOUNCE_SIZE);
	size_t end = 0;

	if (!buffer || !write_at(core, 0, &header, sizeof(header)) ||
	    !write_at(core, header.e_phoff, segments, core->segments.length) ||
	    !write_at(core, segments[0].p_offset, core->notes.bytes, core->notes.length))
		return false;
	for (size_t i = 1; i < header.e_phnum; i++) {
		if (!write_memory(core, &segments[i], buffer))
			return true;
		end = segments[i].p_offset + segments[i].p_filesz;
	}
	vfs_ftruncate(core->task, core->file, min(end, core->limit));
	return true;
}

static bool dump(struct core *core)
{
	struct task *task = core->task;

	lay_out(core);
	if (core->notes.failed || core->segments.failed)
		return false;
	/* A file of its own, so that nobody else's link or permissions expose its memory. */
	vfs_unlink(task, AT_FDCWD, CORE_NAME);

	scoped_file struct file *file = vfs_open(task, AT_FDCWD, CORE_NAME,
						 O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR, 0);

	core->file = file;
	return !is_err(file) && write_core(core);
}

void core_dump_and_exit(struct task *task, const siginfo_t *info)
{
	struct process *process = task->process;
	struct core core = { task, .limit = min(task_rlimit(task, RLIMIT_CORE), CORE_SIZE_MAX) };
	bool wanted = core.limit >= PAGE_SIZE && task->mm && task->mm->dumpable == DUMPABLE_YES;

	if (wanted)
		make_notes(&core, info);
	/* Another thread may have begun to end the process first. */
	wanted = wanted && !signal_fatal_pending(task);
	process_exit(task, info->si_signo);
	if (wanted && dump(&core))
		task->exit_status = process->exit_status |= WCOREFLAG;
	text_release(&core.notes);
	text_release(&core.segments);
}
