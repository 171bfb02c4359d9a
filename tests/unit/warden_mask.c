/* Masking secrets in replies, however the bytes are divided. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "warden/proxy/websocket.h"

#include <cmocka.h>

#define SECRET "sk-0123456789abcdef"
#define STARS "*******************"

static void check_every_division(const char *const *patterns, const char *input, const char *wanted)
{
	for (size_t step = 1, size = strlen(input); step <= size; step++) {
		scoped_text struct text output = { 0 };
		struct mask mask = { 0 };

		for (const char *const *pattern = patterns; *pattern; pattern++)
			mask_add(&mask, *pattern);
		for (size_t at = 0; at < size; at += step)
			mask_feed(&mask, input + at, min(step, size - at), &output);
		mask_flush(&mask, &output);
		assert_string_equal(output.bytes, wanted);
		mask_release(&mask);
	}
}

static void secret_is_hidden_wherever_it_is_split(void **state)
{
	check_every_division((const char *[]){ SECRET, NULL }, "sk-sk-0\n" SECRET SECRET " sk-01",
			     "sk-sk-0\n" STARS STARS " sk-01");
}

static void overlapping_secrets_are_both_hidden(void **state)
{
	check_every_division((const char *[]){ "abcd", "cdef", "xx", NULL }, "-abcdef-abcde-xxx-",
			     "-******-****e-***-");
}

static size_t passed_at_once(const char *input)
{
	scoped_text struct text output = { 0 };
	struct mask mask = { 0 };

	mask_add(&mask, SECRET);
	mask_feed(&mask, input, strlen(input), &output);
	mask_release(&mask);
	return output.length;
}

static void finished_lines_and_unlike_text_are_not_delayed(void **state)
{
	assert_int_equal(passed_at_once("data: sk-01\n"), 12);
	assert_int_equal(passed_at_once("first"), 5);
}

static void delay_does_not_tell_a_right_guess_from_a_wrong_one(void **state)
{
	assert_int_equal(passed_at_once("> sk-0"), 2);
	assert_int_equal(passed_at_once("> sk-9"), 2);
}

static void websocket_frames_keep_their_shape(void **state)
{
	static const char frames[] = "\x89\x00\x81\x7e\x00\x13" SECRET "\x81\x01s";
	scoped_text struct text output = { 0 };
	struct websocket_reader reader = { 0 };
	struct mask mask = { 0 };

	mask_add(&mask, SECRET);
	for (size_t i = 0; i < sizeof(frames) - 1; i++)
		assert_true(websocket_mask(&reader, &mask, frames + i, 1, &output));
	assert_int_equal(output.length, sizeof(frames) - 1);
	assert_memory_equal(output.bytes, "\x89\x00\x81\x7e\x00\x13" STARS "\x81\x01s",
			    output.length);
	assert_false(websocket_mask(&reader, &mask, "\xc1\x01", 2, &output));
	mask_release(&mask);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secret_is_hidden_wherever_it_is_split),
		cmocka_unit_test(overlapping_secrets_are_both_hidden),
		cmocka_unit_test(finished_lines_and_unlike_text_are_not_delayed),
		cmocka_unit_test(delay_does_not_tell_a_right_guess_from_a_wrong_one),
		cmocka_unit_test(websocket_frames_keep_their_shape),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
