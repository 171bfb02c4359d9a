/*
 * Joins a target to libFuzzer, which ignores arguments that start with two dashes. As the first:
 *   --write-seeds   writes the target's seeds into the current directory, and exits
 *   --brief         tries a fixed number of inputs from a fixed seed
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_add_seed(const void *data, size_t size)
{
	static unsigned count;
	char name[32];

	snprintf(name, sizeof(name), "seed-%04u", count++);

	FILE *file = fopen(name, "w");

	ensure(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static char **arguments, max_len[32], runs[32];
	const char *mode = *argc > 1 ? (*argv)[1] : "";
	int count = 0;

	if (strcmp(mode, "--write-seeds") == 0) {
		fuzz_target.seed();
		exit(0);
	}
	snprintf(max_len, sizeof(max_len), "-max_len=%zu", fuzz_target.max_size);
	snprintf(runs, sizeof(runs), "-runs=%u", fuzz_target.brief_runs);
	arguments = calloc(*argc + 6, sizeof(*arguments));
	ensure(arguments);
	arguments[count++] = (*argv)[0];
	arguments[count++] = max_len;
	/* With much code to cover, weighing rare features takes longer than running the input. */
	arguments[count++] = "-entropic=0";
	if (fuzz_target.checks_leaks)
		arguments[count++] = "-detect_leaks=0";
	if (strcmp(mode, "--brief") == 0) {
		arguments[count++] = runs;
		arguments[count++] = "-seed=1";
	}
	for (int i = 1; i < *argc; i++)
		arguments[count++] = (*argv)[i];
	*argc = count;
	*argv = arguments;
	if (fuzz_target.set_up)
		fuzz_target.set_up();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_target.run(data, size);
	return 0;
}
