/* The list of supported syscalls, from the table that dispatches them. */
#include <stdio.h>

#include "sentry/task/run.h"
#include "syscalls/table.h"

enum level {
	FULL,
	PARTIAL,
	ABSENT,
	LEVELS
};

static enum level level_of(int number)
{
	const struct syscall_entry *entry = syscall_lookup(number);

	return !entry ? ABSENT : entry->missing ? PARTIAL : FULL;
}

void syscalls_print_support(bool as_markdown)
{
	static const char *const words[] = { "full", "partial", "absent" };
	unsigned counts[LEVELS] = { 0 };

	syscalls_init(false);
	for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
		counts[level_of(number)] += syscall_name(number) != NULL;
	if (as_markdown)
		printf("# Syscalls\n\n`make docs` generates this page from the dispatch table, as `picket syscalls` does.\n");
	printf("%u full, %u partial, %u absent. An absent call gives ENOSYS.\n", counts[FULL],
	       counts[PARTIAL], counts[ABSENT]);
	if (as_markdown)
		printf("\n| Number | Call | Support | What is missing |\n|---|---|---|---|\n");
	for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		enum level level = level_of(number);
		const char *missing = level == PARTIAL ? syscall_lookup(number)->missing : "";

		if (syscall_name(number))
			printf(as_markdown	  ? "| %d | `%s` | %s | %s |\n"
			       : level == PARTIAL ? "%3d  %-24s %s: %s\n"
						  : "%3d  %-24s %s%s\n",
			       number, syscall_name(number), words[level], missing);
	}
}
