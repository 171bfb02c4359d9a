/*
 * Turns an executable file into a running image, in two steps with exec's point of no return
 * between them:
 *
 *	scoped_program struct program program = { .file = ..., .path = ... };
 *	(fill program.arguments and program.environment)
 *	loader_prepare(task, &program);
 *	(work out credentials from program.file; give the task a fresh thread and an empty mm)
 *	loader_load(task, &program);
 */
#pragma once

#include "base/text.h"

struct file;
struct task;
struct elf_image;

#define LOADER_STRING_MAX (32 * PAGE_SIZE) /* of one argument, with its NUL */

/* Strings end to end, each with its NUL. A zeroed list is empty. */
struct string_list {
	struct text text;
	size_t count;
};

static inline void string_list_add(struct string_list *list, const char *string, size_t length)
{
	text_append(&list->text, string, length);
	text_append(&list->text, "", 1);
	list->count++;
}

struct program {
	/* From loader_open(); the program owns it. Preparing a script puts its interpreter here. */
	struct file *file;
	const char *path;	/* as exec was given it, or /dev/fd/N[/...]; borrowed */
	bool path_inaccessible; /* it goes through a close-on-exec descriptor */
	struct string_list arguments, environment;
	bool secure; /* AT_SECURE; set it before loader_load() */

	/* Private. */
	struct elf_image *image, *interpreter;
	size_t charged; /* to the limit on all execs' strings together */
};

/*
 * May block. Opens a regular file that the task may execute, on a mount that allows it, whether or
 * not it may read it. `at_flags` is AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW. Or an error pointer.
 */
struct file *loader_open(struct task *task, int dirfd, const char *path, int at_flags);

/* The most that arguments, environment and their pointers may take together, for -E2BIG. */
size_t loader_strings_limit(const struct task *task);

/* May block. Follows #! lines, and reads and checks headers. Changes nothing in the task. */
int loader_prepare(struct task *task, struct program *program);

/*
 * May block. Fills the task's empty mm, using its new credentials, limits and personality, and sets
 * all of task->regs (orig_rax to -1) and mm->executable. On -errno the task cannot go on.
 */
int loader_load(struct task *task, struct program *program);

void loader_release(struct program *program);
#define scoped_program __attribute__((cleanup(loader_release)))
