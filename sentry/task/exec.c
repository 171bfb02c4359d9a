/*
 * execve() moves the task to a fresh stub, so that nothing of the old program is left within reach
 * of the new one. All that can fail gracefully comes first, the making of that stub included.
 */
#include "sentry/task/exec.h"

#include <string.h>
#include <sys/personality.h>

#include "sentry/fs/fd_table.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/life.h"
#include "sentry/task/limits.h"
#include "sentry/task/pid.h"
#include "sentry/task/run.h"
#include "sentry/trace/ptrace.h"

#define PERSONALITY_UNSAFE \
	(READ_IMPLIES_EXEC | ADDR_NO_RANDOMIZE | ADDR_COMPAT_LAYOUT | MMAP_PAGE_ZERO)

/* The thread takes over the number and the age of the leader, which has exited. */
static void become_leader(struct task *task)
{
	struct process *process = task->process;
	struct task *leader = process->leader;

	ptrace_forget(leader);
	pid_find(task->tid)->task = leader;
	pid_find(process->pid)->task = task;
	leader->tid = task->tid;
	task->tid = process->pid;
	task->start_time = leader->start_time;
	process->leader = task;
	task_release(leader);
}

/* May block. Fails only if the task is being killed. */
static int end_other_threads(struct task *task)
{
	struct process *process = task->process;
	int error = 0;

	if (signal_fatal_pending(task))
		return -EINTR;
	process->exec_task = task;
	for_each_thread(thread, process)
		if (thread != task && !thread->exiting)
			signal_kill_task(thread);
	while (process->thread_count > 1 && !error)
		error = waitq_wait_killable(task, &process->thread_exited);
	process->exec_task = NULL;
	return error;
}

static void name_after_program(struct task *task, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	task_set_name(task, name, strlen(name));
}

static void assume_identity(struct task *task, struct exec_identity *identity,
			    const struct program *program)
{
	struct cred *cred = identity->cred;
	bool readable = !inode_permission(task, program->file->inode, R_OK);
	struct rlimit *stack = &task->process->rlimits[RLIMIT_STACK];

	exec_settle_identity(task, identity);
	task->mm->dumpable = readable && cred->euid == cred->uid && cred->egid == cred->gid;
	task_set_cred(task, cred_get(cred));
	task->personality &=
		~(identity->clears_personality ? PERSONALITY_UNSAFE : READ_IMPLIES_EXEC);
	if (identity->secure) {
		task->parent_death_signal = 0;
		stack->rlim_cur = min(stack->rlim_cur, STACK_LIMIT_DEFAULT);
	}
}

/* May block. The task is alone in its process, and has its new stub. */
static int start_program(struct task *task, struct program *program, struct exec_identity *identity)
{
	struct process *process = task->process;

	if (process->leader != task)
		become_leader(task);
	task->mm = mm_create(platform_thread_space(task->thread));
	if (!task->mm || fd_table_unshare(task) || signal_exec(task))
		return -ENOMEM;
	process->exit_signal = SIGCHLD;
	process->exec_count++;
	process->membarrier_registrations = 0;
	task->futex = (struct task_futex){ 0 };
	timers_exec(process);
	fd_table_close_on_exec(task->files);
	name_after_program(task, program->path);
	platform_set_title(task->thread, program->arguments.text.bytes,
			   program->arguments.text.length);
	assume_identity(task, identity, program);
	program->secure = identity->secure;
	return loader_load(task, program);
}

static int replace_program(struct task *task, struct program *program,
			   struct exec_identity *identity)
{
	struct platform_thread *thread = platform_thread_create(task);

	if (is_err_or_null(thread))
		return -ENOMEM;

	int error = end_other_threads(task);

	if (error) {
		platform_thread_destroy(thread, NULL);
		return error;
	}
	task_leave_memory(task);
	task->thread = thread;

	pid_t old_tid = task->tid;

	error = start_program(task, program, identity);
	platform_prepare_spare();
	if (error)
		process_exit(task, SIGSEGV);
	else
		ptrace_report_exec(task, old_tid);
	return error;
}

int task_exec_program(struct task *task, struct program *program)
{
	struct exec_identity identity = { 0 };

	/* Linux spares programs an empty argv, which too many mistake for something else. */
	if (!program->arguments.count)
		string_list_add(&program->arguments, "", 0);
	if (program->arguments.text.failed || program->environment.text.failed)
		return -ENOMEM;

	int error = loader_prepare(task, program);

	if (!error)
		error = exec_prepare_identity(task, program->file, &identity);
	if (!error)
		error = replace_program(task, program, &identity);
	cred_put(identity.cred);
	return error;
}

/* Pointers are fetched up to the end of a page at a time, since each fetch may be a host call. */
struct vector_reader {
	guest_addr next;
	size_t count, index;
	guest_addr pointers[64];
};

static int vector_next(struct task *task, struct vector_reader *reader, guest_addr *pointer)
{
	if (reader->index == reader->count) {
		size_t on_page = (PAGE_SIZE - reader->next % PAGE_SIZE) / sizeof(*pointer);

		reader->count = min(max(on_page, 1UL), ARRAY_SIZE(reader->pointers));
		reader->index = 0;
		if (copy_from_guest(task, reader->pointers, reader->next,
				    reader->count * sizeof(*pointer)))
			return -EFAULT;
		reader->next += reader->count * sizeof(*pointer);
	}
	*pointer = reader->pointers[reader->index++];
	return 0;
}

/* Strings mostly lie close together, so the page that holds one is kept for the next. */
struct page_window {
	guest_addr start;
	bool filled;
	char bytes[PAGE_SIZE];
};

static int import_string(struct task *task, struct page_window *window, guest_addr from,
			 struct string_list *list, size_t *room)
{
	size_t limit = min(*room, LOADER_STRING_MAX), length = 0;
	const char *end = NULL;

	while (!end) {
		guest_addr page = align_down(from + length, PAGE_SIZE);
		size_t offset = from + length - page;

		if (!window->filled || window->start != page) {
			if (copy_from_guest(task, window->bytes, page, PAGE_SIZE))
				return -EFAULT;
			window->start = page;
			window->filled = true;
		}

		const char *start = window->bytes + offset;

		end = memchr(start, '\0', PAGE_SIZE - offset);

		size_t size = end ? (size_t)(end - start) + 1 : PAGE_SIZE - offset;

		length += size;
		if (length > limit)
			return -E2BIG;
		text_append(&list->text, start, size);
	}
	list->count++;
	*room -= length;
	return 0;
}

static int import_vector(struct task *task, struct page_window *window, guest_addr vector,
			 struct string_list *list, size_t *room)
{
	struct vector_reader reader = { .next = vector };
	guest_addr string = 0;

	if (!vector)
		return 0;
	for (;;) {
		int error = vector_next(task, &reader, &string);

		if (error || !string)
			return error;
		if (*room < sizeof(string))
			return -E2BIG;
		*room -= sizeof(string);
		error = import_string(task, window, string, list, room);
		if (error)
			return error;
	}
}

static int import_strings(struct task *task, const struct exec_request *request,
			  struct program *program)
{
	size_t room = loader_strings_limit(task);
	struct page_window window = { 0 };

	return import_vector(task, &window, request->arguments, &program->arguments, &room)
		       ?: import_vector(task, &window, request->environment, &program->environment,
					&room);
}

static bool still_over_process_limit(struct task *task)
{
	if (task->over_process_limit)
		task->over_process_limit =
			tasks_exceed_limit(task->cred->uid, task_rlimit(task, RLIMIT_NPROC));
	return task->over_process_limit;
}

int task_exec(struct task *task, const struct exec_request *request)
{
	scoped_text struct text alias = { 0 };
	scoped_program struct program program = { .path = request->path };

	if (still_over_process_limit(task))
		return -EAGAIN;
	if (request->dirfd != AT_FDCWD && request->path[0] != '/' &&
	    fd_peek(task->files, request->dirfd)) {
		text_printf(&alias, "/dev/fd/%d%s%s", request->dirfd, request->path[0] ? "/" : "",
			    request->path);
		if (alias.failed)
			return -ENOMEM;
		program.path = alias.bytes;
		program.path_inaccessible = task->files->slots[request->dirfd].close_on_exec;
	}

	struct file *file = loader_open(task, request->dirfd, request->path, request->flags);

	if (is_err(file))
		return ptr_err(file);
	program.file = file;
	return import_strings(task, request, &program) ?: task_exec_program(task, &program);
}
