/* The table of mappings against a plain array of pages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "sentry/fs/file.h"
#include "sentry/mm/table.h"

enum {
	PAGES = 600,
	ROUNDS = 20000,
	FREE = -1
};

static int protections[PAGES];
static unsigned seed = 1;

/* No mapping here has a file. This keeps the rest of the sentry out of the link. */
void file_put(struct file *file)
{
	fail();
}

static unsigned below(unsigned limit)
{
	return rand_r(&seed) % limit;
}

static void replace_range(struct mm *mm, unsigned first, unsigned count, int prot)
{
	struct vma shape = { first * PAGE_SIZE, (first + count) * PAGE_SIZE, prot };

	assert_int_equal(table_isolate(mm, shape.start, shape.end), 0);
	table_remove(mm, shape.start, shape.end);
	if (prot != FREE)
		table_insert(mm, vma_new(&shape));
	table_merge(mm, shape.start, shape.end);
	while (count--)
		protections[first + count] = prot;
}

static guest_addr expected_gap(unsigned count, unsigned low, unsigned high)
{
	for (unsigned run = 0; high-- > low;) {
		run = protections[high] == FREE ? run + 1 : 0;
		if (run == count)
			return high * PAGE_SIZE;
	}
	return 0;
}

static void check_pages(struct mm *mm)
{
	size_t runs = 0, bytes = 0;

	for (unsigned page = 0; page < PAGES; page++) {
		const struct vma *vma = mm_find(mm, page * PAGE_SIZE);

		assert_int_equal(vma ? vma->prot : FREE, protections[page]);
		runs += vma && (!page || protections[page - 1] != protections[page]);
		bytes += vma ? PAGE_SIZE : 0;
	}
	assert_int_equal(mm->vma_count, runs);
	assert_int_equal(mm->usage.total, bytes);
}

static void table_agrees_with_the_array(void **state)
{
	struct mm mm = { 0 };

	replace_range(&mm, 0, PAGES, FREE);
	for (int round = 0; round < ROUNDS; round++) {
		unsigned count = 1 + below(8), low = below(PAGES / 2),
			 high = low + below(PAGES / 2);

		replace_range(&mm, below(PAGES - count), count, (int)below(4) + FREE);
		count = 1 + below(12);
		assert_int_equal(
			table_find_gap(&mm, count * PAGE_SIZE, low * PAGE_SIZE, high * PAGE_SIZE),
			expected_gap(count, low, high));
		if (round % 16 == 0)
			check_pages(&mm);
	}
	replace_range(&mm, 0, PAGES, FREE);
	check_pages(&mm);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(table_agrees_with_the_array) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
