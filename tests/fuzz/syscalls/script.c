#include "tests/fuzz/syscalls/script.h"

extern void (*const __start_scenarios[])(void), (*const __stop_scenarios[])(void);

static uint8_t program[PROGRAM_SIZE_MAX];
static size_t length;
static void (*add_program)(const void *program, size_t size);

struct value script_number(uint64_t number)
{
	if ((int64_t)number == (int8_t)number)
		return (struct value){ FORM_8, number };
	return (struct value){ (int64_t)number == (int32_t)number ? FORM_32 : FORM_64, number };
}

struct value script_string(const char *string)
{
	int index = values_find_path(string);

	return index < 0 ? (struct value){ FORM_BYTES, strlen(string), string }
			 : (struct value){ FORM_PATH, index };
}

struct value script_same(struct value value)
{
	return value;
}

static void put(const void *bytes, size_t size)
{
	ensure(length + size <= sizeof(program));
	memcpy(program + length, bytes, size);
	length += size;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a scenario's source. */
static void put_values(const struct value *values, size_t count)
{
	for (const struct value *value = values; value < values + count; value++) {
		put(&value->form, 1);
		put(&value->number, value->form == FORM_64 ? 8 : value->form == FORM_32 ? 4 : 1);
		if (value->form == FORM_BYTES)
			put(value->contents, value->number);
		else if (value->form >= FORM_SHORTS)
			put_values(value->contents, value->number);
	}
}

void script_add(unsigned code, const struct value *values, size_t count)
{
	size_t start = length;

	put("", 1);
	put(&code, sizeof(uint16_t));
	put_values(values, count);
	ensure(length - start <= OPERATION_SIZE_MAX);
	program[start] = length - start - 1;
}

void script_next(void)
{
	if (length)
		add_program(program, length);
	length = 0;
}

void scenarios_write(void (*add)(const void *program, size_t size))
{
	add_program = add;
	for (typeof(&*__start_scenarios) write = __start_scenarios; write < __stop_scenarios;
	     write++) {
		(*write)();
		script_next();
	}
}
