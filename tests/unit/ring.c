#include "base/ring.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void zeroed_ring_is_empty(void **state)
{
	struct ring ring = { 0 };
	char byte;

	assert_int_equal(ring_take(&ring, &byte, 1), 0);
	assert_int_equal(ring_data(&ring, 0).length, 0);
	assert_int_equal(ring_room(&ring).length, 0);
}

static void order_survives_wrapping_and_growth(void **state)
{
	struct ring ring = { 0 };
	uint8_t next_in = 0, next_out = 0, bytes[101];

	for (int round = 0; round < 500; round++) {
		for (size_t index = 0; index < sizeof(bytes); index++)
			bytes[index] = next_in++;
		assert_true(ring_append(&ring, bytes, sizeof(bytes)));
		assert_int_equal(ring_take(&ring, bytes, 97), 97);
		for (size_t index = 0; index < 97; index++)
			assert_int_equal(bytes[index], next_out++);
	}
	assert_int_equal(ring.length, 500 * 4);
	ring_release(&ring);
}

static void peek_stops_at_the_newest_byte(void **state)
{
	struct ring ring = { 0 };
	char bytes[8] = "";

	assert_true(ring_append(&ring, "abcdef", 6));
	ring_truncate(&ring, 5);
	assert_int_equal(ring_peek(&ring, 2, bytes, sizeof(bytes)), 3);
	assert_string_equal(bytes, "cde");
	assert_int_equal(ring_peek(&ring, 9, bytes, sizeof(bytes)), 0);
	assert_int_equal(ring.length, 5);
	ring_release(&ring);
}

static void bytes_written_in_place_are_queued_on_commit(void **state)
{
	struct ring ring = { 0 };

	assert_true(ring_reserve(&ring, 3));
	memcpy(ring_room(&ring).bytes, "abc", 3);
	ring_commit(&ring, 2);
	assert_int_equal(ring_data(&ring, 0).length, 2);
	assert_memory_equal(ring_data(&ring, 0).bytes, "ab", 2);
	ring_release(&ring);
}

static void absurd_reservation_fails_and_keeps_the_bytes(void **state)
{
	struct ring ring = { 0 };

	assert_true(ring_append(&ring, "a", 1));
	assert_false(ring_reserve(&ring, SIZE_MAX));
	assert_int_equal(ring.length, 1);
	ring_release(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(zeroed_ring_is_empty),
		cmocka_unit_test(order_survives_wrapping_and_growth),
		cmocka_unit_test(peek_stops_at_the_newest_byte),
		cmocka_unit_test(bytes_written_in_place_are_queued_on_commit),
		cmocka_unit_test(absurd_reservation_fails_and_keeps_the_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
