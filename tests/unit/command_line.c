/* The parts of the command line that stand alone: flags, paths and reading JSON. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* the command line has its own */

#include "host/failure.h"
#include "host/files.h"
#include "host/flags.h"
#include "runsc-compat/cgroup/cgroup.h"

static void assert_failed_with(const char *message)
{
	assert_non_null(failure_message());
	assert_string_equal(failure_message(), message);
	failure_clear();
}

static void cleaning_a_path_never_leads_above_the_root(void **state)
{
	static const char *const cases[][2] = {
		{ "/", "/" },	      { "//a//b/", "/a/b" }, { "/a/./b/../c", "/a/c" },
		{ "/../../a", "/a" }, { "/a/..", "/" },	     { "/..a/...", "/..a/..." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *path = arena_printf("%s", cases[i][0]);

		pathname_clean(path);
		assert_string_equal(path, cases[i][1]);
	}
}

static void a_shared_prefix_is_not_a_parent(void **state)
{
	assert_true(pathname_is_within("/home/a", "/home/a"));
	assert_true(pathname_is_within("/home/a/b", "/home/a"));
	assert_true(pathname_is_within("/home", "/"));
	assert_false(pathname_is_within("/home/ab", "/home/a"));
}

static void numbers_take_units_and_refuse_overflow(void **state)
{
	static const char *const bad[] = {
		"", "k", "1kb", "1x", "-2", "9000000000t", "99999999999999999999"
	};
	int64_t number;

	assert_int_equal(flags_number("size", "3M", 0, INT64_MAX, &number), 0);
	assert_int_equal(number, 3 << 20);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(flags_number("size", bad[i], -1, INT64_MAX, &number), -1);
		failure_clear();
	}
}

static void flags_may_follow_operands_unless_a_command_does(void **state)
{
	const char *name = NULL;
	bool force = true;
	const struct flag flags[] = { { "name", .text = &name }, { "force", .on = &force }, { 0 } };
	char *words[] = { "command", "-force=false", "id", "--name", "x", NULL }, **argv = words;
	int argc = ARRAY_SIZE(words) - 1;

	assert_int_equal(flags_parse(flags, true, &argc, &argv), 0);
	assert_int_equal(argc, 3);
	assert_false(force);
	assert_null(name);

	argv = words;
	argc = ARRAY_SIZE(words) - 1;
	assert_int_equal(flags_parse(flags, false, &argc, &argv), 0);
	assert_int_equal(argc, 1);
	assert_string_equal(argv[0], "id");
	assert_string_equal(name, "x");
}

static void a_wrong_type_is_named_by_its_place(void **state)
{
	json_auto_t *value = json_pack("{s[{sb}] sn}", "list", "id", true, "nothing");
	struct node root = { value, "file" };

	assert_int_equal(node_u32(node_get(node_get(root, "nothing"), "absent"), 7), 7);
	assert_null(failure_message());
	assert_int_equal(node_u32(node_get(node_at(node_get(root, "list"), 0), "id"), 7), 7);
	node_length(root);
	assert_failed_with("file: list[0].id must be a whole number, not true or false");
}

static void an_update_keeps_the_limits_that_it_does_not_name(void **state)
{
	json_auto_t *value =
		json_pack("{s{si} s{si}}", "memory", "limit", -1, "cpu", "quota", 5000);
	struct boot_limits limits = { .memory = 1, .pids = 2, .cpu_period_us = 3 };
	struct resources resources;

	assert_int_equal(config_read_resources((struct node){ value, "file" }, &resources), 0);
	resources_to_limits(&resources, &limits);
	assert_memory_equal(&limits, (&(struct boot_limits){ 0, 2, 5000, 3 }), sizeof(limits));
}

static void cpu_shares_span_the_whole_range_of_weights(void **state)
{
	assert_int_equal(cgroup_cpu_weight(1), 1);
	assert_int_equal(cgroup_cpu_weight(1024), 39);
	assert_int_equal(cgroup_cpu_weight(UINT64_MAX), 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cleaning_a_path_never_leads_above_the_root),
		cmocka_unit_test(a_shared_prefix_is_not_a_parent),
		cmocka_unit_test(numbers_take_units_and_refuse_overflow),
		cmocka_unit_test(flags_may_follow_operands_unless_a_command_does),
		cmocka_unit_test(a_wrong_type_is_named_by_its_place),
		cmocka_unit_test(an_update_keeps_the_limits_that_it_does_not_name),
		cmocka_unit_test(cpu_shares_span_the_whole_range_of_weights),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
