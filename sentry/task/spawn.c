#include "sentry/task/spawn.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/vfs.h"
#include "sentry/signal/signal.h"
#include "sentry/task/exec.h"
#include "sentry/task/life.h"
#include "sentry/task/run.h"
#include "sentry/task/scheduling.h"

#define COREDUMP_FILTER_DEFAULT 0x33

struct launch {
	char *path;
	struct program program;
};

static int set_up_process(struct task *task, const struct spawn_spec *spec)
{
	int error = process_create(task);

	if (error)
		return error;

	struct process *process = task->process;

	process->origin = process->pid;
	process->exit_signal = SIGCHLD;
	process->on_exit = spec->on_exit;
	process->on_exit_argument = spec->argument;
	process->oom_score_adjustment = spec->oom_score_adjustment;
	process->oom_score_floor = min(spec->oom_score_adjustment, 0);
	process->coredump_filter = COREDUMP_FILTER_DEFAULT;
	memcpy(process->rlimits, spec->rlimits, sizeof(process->rlimits));
	return signal_process_init(process, NULL, 0) ?: process_start_session(process);
}

struct task *process_spawn(const struct spawn_spec *spec, struct fs_context *fs)
{
	scoped_task struct task *task = task_create(spec->cred);

	if (is_err(task)) {
		fs_context_put(fs);
		return task;
	}
	task->files = fd_table_new();
	if (!task->files || !fs || set_up_process(task, spec)) {
		fs_context_put(fs);
		fd_table_put(task->files);
		task_release(task);
		return err_ptr(-ENOMEM);
	}
	task->fs = fs;
	task->no_new_privileges = spec->no_new_privileges;
	task->memory_failure_policy = PR_MCE_KILL_DEFAULT;
	task->scheduling = scheduling_default();
	task->regs.orig_rax = -1;
	signal_task_init(task, NULL, 0);
	task_publish(task, NULL);
	timers_cpu_limit_changed(task->process);
	return take(task);
}

/* Engines match runc's wording, which is Go's: the C library's, with a small first letter. */
static void print_error(struct text *text, int error)
{
	const char *description = strerrordesc_np(-error) ?: "Unknown error";

	text_printf(text, "%c%s", description[0] | ('a' - 'A'), description + 1);
}

static int enter_directory(struct task *task, const char *name, struct text *problem)
{
	scoped_path struct path directory = { 0 };
	int error = path_lookup(task, AT_FDCWD, name, WALK_FOLLOW | WALK_DIRECTORY, &directory);

	if (!error)
		error = fs_context_chdir(task, &directory);
	if (error) {
		text_printf(problem, "chdir to cwd (\"%s\") set in config.json failed: ", name);
		print_error(problem, error);
	}
	return error;
}

static int check_program(struct task *task, const char *path)
{
	scoped_file struct file *file = loader_open(task, AT_FDCWD, path, 0);

	return is_err(file) ? ptr_err(file) : 0;
}

static const char *find_search_path(char *const *environment)
{
	static const char prefix[] = "PATH=";
	const char *value = NULL;

	for (; *environment; environment++)
		if (!strncmp(*environment, prefix, strlen(prefix)))
			value = *environment + strlen(prefix);
	return value;
}

static char *search_for_program(struct task *task, const char *name, const char *directories)
{
	while (directories && *directories) {
		size_t length = strcspn(directories, ":");
		scoped_text struct text path = { 0 };

		text_printf(&path, "%.*s%s%s", (int)length, directories, length ? "/" : "", name);
		if (!path.failed && path.bytes && !check_program(task, path.bytes))
			return take(path.bytes);
		directories += length + (directories[length] == ':');
	}
	return NULL;
}

char *process_find_program(struct task *task, const struct spawn_spec *spec, struct text *problem)
{
	const char *name = spec->arguments[0];
	int error = enter_directory(task, spec->directory, problem);

	if (error)
		return err_ptr(error);
	if (!strchr(name, '/')) {
		char *path = search_for_program(task, name, find_search_path(spec->environment));

		if (!path)
			text_printf(problem, "exec: \"%s\": executable file not found in $PATH",
				    name);
		return path ?: err_ptr(-ENOENT);
	}
	error = check_program(task, name);
	if (!error)
		return strdup(name) ?: err_ptr(-ENOMEM);
	text_printf(problem, "exec: \"%s\": ", name);
	if (error != -EACCES)
		text_printf(problem, "stat %s: ", name);
	print_error(problem, error);
	return err_ptr(error);
}

static void launch_free(struct launch *launch)
{
	loader_release(&launch->program);
	free(launch->path);
	free(launch);
}

static void add_strings(struct string_list *list, char *const *strings)
{
	for (; *strings; strings++)
		string_list_add(list, *strings, strlen(*strings));
}

int process_launch(struct task *task, const struct spawn_spec *spec, const char *path)
{
	struct launch *launch = new_object(struct launch);

	if (!launch)
		return -ENOMEM;
	launch->program.path = launch->path = strdup(path);
	add_strings(&launch->program.arguments, spec->arguments);
	add_strings(&launch->program.environment, spec->environment);

	int error = launch->path ? task_start(task) : -ENOMEM;

	if (error)
		launch_free(launch);
	else
		task->launch = launch;
	return error;
}

static void report_failure(struct task *task, const char *path, int error)
{
	scoped_file struct file *standard_error = fd_get(task->files, STDERR_FILENO);
	scoped_text struct text line = { 0 };

	text_printf(&line, "exec %s: ", path);
	print_error(&line, error);
	for (size_t i = 0; i < line.length; i++)
		if ((unsigned char)line.bytes[i] < ' ')
			line.bytes[i] = '?';
	text_append(&line, "\n", 1);
	if (standard_error)
		file_write_buffer(task, standard_error, line.bytes, line.length, AT_POSITION);
}

void task_run_launch(struct task *task)
{
	struct launch *launch = take(task->launch);
	struct file *file = loader_open(task, AT_FDCWD, launch->path, 0);
	int error = ptr_err(file);

	if (!is_err(file)) {
		launch->program.file = file;
		error = task_exec_program(task, &launch->program);
	}
	if (error) {
		if (!signal_fatal_pending(task))
			report_failure(task, launch->path, error);
		process_exit(task, W_EXITCODE(EXIT_FAILURE, 0));
	}
	launch_free(launch);
}

void process_discard(struct task *task)
{
	process_exit(task, W_EXITCODE(0, SIGKILL));
	task_finish(task);
}
