/* Finding out what to run: everything that can fail while exec may still return. */
#include <string.h>

#include "sentry/fs/host/terms.h"
#include "sentry/fs/vfs.h"
#include "sentry/loader/elf.h"
#include "sentry/loader/loader.h"
#include "sentry/task/task.h"

#define SCRIPT_LINE_MAX 256
#define SCRIPT_DEPTH_MAX 5
#define BLANKS " \t"
#define STRINGS_LIMIT_MIN (32 * PAGE_SIZE)
#define STRINGS_LIMIT_MAX (6UL << 20)
/* An exec may wait while it holds its strings. A small one is never refused because of others. */
#define STRINGS_TOTAL_MAX (128UL << 20)
#define STRINGS_ASSURED (16UL << 10)

static size_t strings_total;

struct file *loader_open(struct task *task, int dirfd, const char *path, int at_flags)
{
	scoped_file struct file *file =
		vfs_open_exec(task, dirfd, path, walk_flags_from_at(at_flags));

	if (is_err(file))
		return file;

	int error = inode_deny_write(file->inode);

	if (error)
		return err_ptr(error);
	inode_allow_write(file->inode);
	return take(file);
}

size_t loader_strings_limit(const struct task *task)
{
	return max(min(task_rlimit(task, RLIMIT_STACK) / 4, STRINGS_LIMIT_MAX), STRINGS_LIMIT_MIN);
}

static int read_head(struct task *task, struct file *file, struct file_head *head)
{
	ssize_t length = file_read_buffer(task, file, head->bytes, sizeof(head->bytes), 0);

	if (length < 0)
		return length;
	head->length = length;
	memset(head->bytes + length, 0, sizeof(head->bytes) - length);
	return 0;
}

/* Splits a #! line in place into an interpreter, which it returns, and one optional argument. */
static char *parse_script_line(char *line, char **argument)
{
	char *name = line + strlen("#!");
	char *end = memchr(line, '\n', SCRIPT_LINE_MAX);

	if (!end) {
		/* An argument may be cut short, but not the interpreter's name. */
		line[SCRIPT_LINE_MAX] = '\0';
		end = name + strspn(name, BLANKS);
		if (end + strcspn(end, BLANKS) == line + SCRIPT_LINE_MAX)
			return NULL;
		end = line + SCRIPT_LINE_MAX - 1;
	}
	while (end[-1] == ' ' || end[-1] == '\t')
		end--;
	*end = '\0';
	name += strspn(name, BLANKS);
	end = name + strcspn(name, BLANKS);
	*argument = *end ? end + strspn(end, BLANKS) : NULL;
	*end = '\0';
	return *name ? name : NULL;
}

static void add_string(struct string_list *list, const char *string)
{
	if (string)
		string_list_add(list, string, strlen(string));
}

static void add_all_but_first(struct string_list *list, const struct string_list *from)
{
	if (!from->count)
		return;

	size_t skipped = strlen(from->text.bytes) + 1;

	text_append(&list->text, from->text.bytes + skipped, from->text.length - skipped);
	list->count += from->count - 1;
}

/* Makes the script's interpreter the program. `script` is the name by which it was found. */
static int follow_script(struct task *task, struct program *program, char *line, const char *script)
{
	struct string_list arguments = { 0 };
	char *argument, *interpreter = parse_script_line(line, &argument);

	if (!interpreter)
		return -ENOEXEC;
	if (program->path_inaccessible)
		return -ENOENT;
	add_string(&arguments, interpreter);
	add_string(&arguments, argument);
	add_string(&arguments, script);
	add_all_but_first(&arguments, &program->arguments);
	text_release(&program->arguments.text);
	program->arguments = arguments;
	if (arguments.text.failed)
		return -ENOMEM;

	struct file *file = loader_open(task, AT_FDCWD, interpreter, 0);

	if (is_err(file))
		return ptr_err(file);
	file_put(program->file);
	program->file = file;
	return 0;
}

static int prepare_interpreter(struct task *task, struct program *program, const char *path)
{
	scoped_file struct file *file = loader_open(task, AT_FDCWD, path, 0);
	struct file_head head;
	int error = is_err(file) ? ptr_err(file) : host_exec_permitted(file, NULL);

	error = error ?: read_head(task, file, &head);
	if (error)
		return error;
	if (head.length < sizeof(Elf64_Ehdr))
		return -EIO;

	struct elf_image *image = elf_read(task, file, &head);

	if (is_err(image))
		return ptr_err(image) == -ENOEXEC ? -ELIBBAD : ptr_err(image);
	program->interpreter = image;
	return 0;
}

static int prepare_elf(struct task *task, struct program *program, const struct file_head *head)
{
	struct elf_image *image = elf_read(task, program->file, head);
	PATH_BUFFER(path);

	if (is_err(image))
		return ptr_err(image);
	program->image = image;

	int error = elf_interpreter_path(task, image, head, path);

	return error || !path[0] ? error : prepare_interpreter(task, program, path);
}

static int check_strings(const struct task *task, const struct program *program)
{
	const struct string_list *arguments = &program->arguments,
				 *environment = &program->environment;
	size_t size = strlen(program->path) + 1 + arguments->text.length +
		      environment->text.length +
		      (arguments->count + environment->count) * sizeof(guest_addr);

	if (arguments->text.failed || environment->text.failed)
		return -ENOMEM;
	return size > loader_strings_limit(task) ? -E2BIG : 0;
}

static int charge_strings(struct program *program)
{
	size_t size = program->arguments.text.length + program->environment.text.length;

	if (size > STRINGS_ASSURED && strings_total + size > STRINGS_TOTAL_MAX)
		return -ENOMEM;
	program->charged = size;
	strings_total += size;
	return 0;
}

int loader_prepare(struct task *task, struct program *program)
{
	struct file_head head;

	if (charge_strings(program))
		return -ENOMEM;
	for (int depth = 0; depth <= SCRIPT_DEPTH_MAX; depth++) {
		int error = check_strings(task, program)
				    ?: host_exec_permitted(program->file, &program->arguments.text);

		error = error ?: read_head(task, program->file, &head);
		if (error)
			return error;
		if (head.bytes[0] != '#' || head.bytes[1] != '!')
			return prepare_elf(task, program, &head);
		error = follow_script(task, program, head.bytes,
				      depth ? program->arguments.text.bytes : program->path);
		if (error)
			return error;
	}
	return -ELOOP;
}

void loader_release(struct program *program)
{
	strings_total -= program->charged;
	elf_free(program->image);
	elf_free(program->interpreter);
	if (!is_err(program->file))
		file_put(program->file);
	text_release(&program->arguments.text);
	text_release(&program->environment.text);
}
