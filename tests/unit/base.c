/* The base library. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/log.h"
#include "base/text.h"

enum {
	ITEMS = 5000
};

static struct item {
	struct list link;
	struct hash_link hash_link;
	bool present;
} items[ITEMS];

static bool table_holds(struct hash_table *table, size_t index)
{
	/* Seven keys share each hash, so chains are tested too. */
	hash_for_each_match(struct item, item, table, hash_link, hash_number(index / 7))
		if (item == &items[index])
			return true;
	return false;
}

static void hash_table_agrees_with_an_array(void **state)
{
	struct hash_table table = { 0 };
	unsigned seed = 1;
	size_t count = 0;

	for (int step = 0; step < 10 * ITEMS; step++) {
		size_t index = rand_r(&seed) % ITEMS;
		struct item *item = &items[index];

		assert_int_equal(table_holds(&table, index), item->present);
		if (item->present)
			hash_remove(&table, &item->hash_link);
		else
			hash_insert(&table, &item->hash_link, hash_number(index / 7));
		item->present = !item->present;
		count += item->present ? 1 : -1;
	}
	hash_for_each(struct item, item, &table, hash_link) {
		assert_true(item->present);
		hash_remove(&table, &item->hash_link);
		count--;
	}
	assert_int_equal(count, 0);
	assert_int_equal(table.count, 0);
	hash_destroy(&table);
}

static void list_keeps_order_through_removal_and_splice(void **state)
{
	DEFINE_LIST(first);
	DEFINE_LIST(second);
	long expected = 0;

	for (int i = 0; i < 10; i++)
		list_append(i < 5 ? &first : &second, &items[i].link);
	list_splice(&first, &second);
	assert_true(list_empty(&second));
	list_for_each_safe(struct item, item, &first, link)
		if ((item - items) % 2)
			list_remove(&item->link);
	list_for_each(struct item, item, &first, link) {
		assert_int_equal(item - items, expected);
		expected += 2;
	}
	assert_int_equal(expected, 10);
}

static void text_grows_and_fails_at_its_limit(void **state)
{
	scoped_text struct text text = { 0 };

	text_printf(&text, "%1000d", 7);
	text_append(&text, "!", 1);
	assert_int_equal(text.length, 1001);
	assert_string_equal(text.bytes + 999, "7!");
	text_append(&text, "", TEXT_MAX);
	assert_true(text.failed);
	assert_int_equal(text.length, 1001);
}

static const char *logged(bool json, const char *message)
{
	static char line[512];
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	log_configure(ends[1], LOG_LEVEL_WARNING, json);
	log_debug("filtered");
	log_error("%s", message);
	memset(line, 0, sizeof(line));
	assert_true(read(ends[0], line, sizeof(line) - 1) > 0);
	close(ends[0]);
	close(ends[1]);
	return line;
}

static void log_escapes_what_a_terminal_would_obey(void **state)
{
	assert_string_equal(logged(false, "a\n\033[2J\xc2\x9b \xc3\xa9\xff"),
			    "picket: a\\x0a\\x1b[2J\\xc2\\x9b \xc3\xa9\\xff\n");
}

static void json_log_is_quoted_and_dated(void **state)
{
	static const char start[] = "{\"level\":\"error\",\"msg\":\"\\\"\\\\\\u000a\",\"time\":\"";
	time_t before = time(NULL);
	const char *line = logged(true, "\"\\\n");
	struct tm date = { 0 };

	assert_memory_equal(line, start, strlen(start));
	assert_string_equal(strptime(line + strlen(start), "%Y-%m-%dT%H:%M:%SZ", &date), "\"}\n");
	assert_in_range(timegm(&date), before, time(NULL));
}

static void distant_times_saturate(void **state)
{
	assert_int_equal(ns_from_timespec((struct timespec){ INT64_MAX, 0 }), INT64_MAX);
	assert_int_equal(deadline_after(INT64_MAX), NO_DEADLINE);
}

static void sizes_saturate(void **state)
{
	struct {
		uint64_t count, values[];
	} * table;

	assert_int_equal(size_with(table, values, 3), 32);
	assert_int_equal(size_with(table, values, SIZE_MAX / 8), SIZE_MAX);
	assert_int_equal(size_with(table, values, SIZE_MAX / 8 + 1), SIZE_MAX);
	assert_int_equal(size_with(table, values, -1), SIZE_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hash_table_agrees_with_an_array),
		cmocka_unit_test(list_keeps_order_through_removal_and_splice),
		cmocka_unit_test(text_grows_and_fails_at_its_limit),
		cmocka_unit_test(log_escapes_what_a_terminal_would_obey),
		cmocka_unit_test(json_log_is_quoted_and_dated),
		cmocka_unit_test(distant_times_saturate),
		cmocka_unit_test(sizes_saturate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
