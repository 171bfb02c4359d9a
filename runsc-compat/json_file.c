#include "runsc-compat/json_file.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"

/* Parsed, a long list of small values takes twenty times the room of its text. */
#define PARSED_SIZE_MAX (36UL << 20)
/* One byte to show that there is too much, and one for a NUL. */
#define TEXT_ROOM (DOCUMENT_SIZE_MAX + 2)
#define PIECE_MAX 1024UL
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Jansson's allocator is given no context. */
static struct {
	char *text;
	size_t length, offset;
	size_t parsed_size;
	bool over_budget;
} input;

static void release_text(void)
{
	if (input.text)
		munmap(take(input.text), TEXT_ROOM);
}

static size_t room_taken(void *memory)
{
	return memory ? malloc_usable_size(memory) + sizeof(size_t) : 0;
}

/*
 * Jansson aborts if it cannot grow the buffer for a number or a bare word. So the request that goes
 * over the budget is granted, in the room that the text had, and the input ends there. No token in
 * what is left of the last piece can need a large buffer.
 */
static void *budgeted_malloc(size_t size)
{
	if (input.over_budget && size > 2 * PIECE_MAX)
		return NULL;
	if (input.parsed_size + size > PARSED_SIZE_MAX) {
		input.over_budget = true;
		release_text();
	}

	void *memory = malloc(size);

	input.parsed_size += room_taken(memory);
	return memory;
}

static void budgeted_free(void *memory)
{
	input.parsed_size -= room_taken(memory);
	free(memory);
}

static size_t give_piece(void *to, size_t room, void *unused)
{
	if (input.over_budget)
		return 0;

	size_t size = min(min(room, PIECE_MAX), input.length - input.offset);

	memcpy(to, input.text + input.offset, size);
	input.offset += size;
	return size;
}

static json_t *parse(size_t flags, json_error_t *error)
{
	size_t mark = strlen(BYTE_ORDER_MARK);

	input.offset =
		input.length >= mark && !memcmp(input.text, BYTE_ORDER_MARK, mark) ? mark : 0;
	json_set_alloc_funcs(budgeted_malloc, budgeted_free);

	json_t *value = json_load_callback(give_piece, NULL, flags, error);

	json_set_alloc_funcs(malloc, free);
	if (input.over_budget)
		json_decref(take(value));
	return value;
}

static void explain(const char *path, const json_error_t *error)
{
	if (input.over_budget)
		failure_record("%s: holds more values than fit in %lu MiB; remove some", path,
			       PARSED_SIZE_MAX >> 20);
	else if (json_error_code(error) == json_error_stack_overflow)
		failure_record("%s: is nested more than %d levels deep; flatten it", path,
			       JSON_PARSER_MAX_DEPTH);
	else if (json_error_code(error) == json_error_premature_end_of_input)
		failure_record("%s: is cut short at line %d; write it again in full", path,
			       error->line);
	else if (json_error_code(error) == json_error_null_character)
		failure_record("%s: has a NUL in a string at line %d; remove it", path,
			       error->line);
	else
		failure_record("%s: is not valid JSON at line %d, column %d: %s", path, error->line,
			       error->column, error->text);
}

static ssize_t read_start(const char *path, char *buffer, size_t size)
{
	if (strcmp(path, "-") != 0)
		return small_file_read(AT_FDCWD, path, buffer, size);

	size_t length = fread(buffer, 1, size - 1, stdin);

	return ferror(stdin) ? -1 : (ssize_t)length;
}

static int read_input(const char *path)
{
	/* Only the pages that are read into take any memory. */
	char *text =
		mmap(NULL, TEXT_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (text == MAP_FAILED)
		return fail_no_memory();

	ssize_t length = read_start(path, text, TEXT_ROOM);

	input = (typeof(input)){ text, length };
	if (length < 0)
		return fail_errno("cannot read %s", path);
	if (length > DOCUMENT_SIZE_MAX)
		return fail("%s: is larger than the limit of %d MiB", path,
			    DOCUMENT_SIZE_MAX >> 20);
	return 0;
}

json_t *json_file_parse(const char *path)
{
	json_error_t error;

	if (read_input(path)) {
		release_text();
		return NULL;
	}

	json_t *value = parse(0, &error);

	/* Jansson's integers are signed, and "unlimited" is often written as 2^64 - 1. */
	if (!value && !input.over_budget && json_error_code(&error) == json_error_numeric_overflow)
		value = parse(JSON_DECODE_INT_AS_REAL, &error);
	release_text();
	if (!value)
		explain(path, &error);
	return value;
}
