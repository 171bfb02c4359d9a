/* bench: hands over to the benchmark's driver, which is bench/driver in the source tree. */
#include <limits.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/companion.h"

static bool containers;
static struct strings runtimes, targets;
static const char *load, *repeats, *json_path, *svg_path;

static const struct flag bench_flags[] = {
	{ "containers", .on = &containers,
	  .help = "use OCI containers, and other runtimes (root)" },
	{ "runtime", .list = &runtimes, .argument = "[NAME=]COMMAND",
	  .help = "also compare with this OCI runtime" },
	{ "target", .list = &targets, .argument = "NAME", .help = "keep only this column" },
	{ "load", .text = &load, .argument = "LOAD", .help = "idle (the default), busy or both" },
	{ "repeats", .text = &repeats, .argument = "N", .help = "runs of each case (default: 5)" },
	{ "json", .text = &json_path, .argument = "FILE", .help = "write every sample to FILE" },
	{ "svg", .text = &svg_path, .argument = "FILE", .help = "draw a chart in FILE" },
	{ NULL },
};

static int pass_value(struct strings *arguments, const struct flag *flag, const char *value)
{
	return strings_add(arguments, arena_printf("--%s=%s", flag->name, value));
}

static int pass_flag(struct strings *arguments, const struct flag *flag)
{
	if (flag->on)
		return *flag->on ? strings_add(arguments, arena_printf("--%s", flag->name)) : 0;
	if (flag->text)
		return *flag->text ? pass_value(arguments, flag, *flag->text) : 0;
	for (size_t i = 0; i < flag->list->count; i++)
		if (pass_value(arguments, flag, flag->list->items[i]))
			return -1;
	return 0;
}

static int run_bench(char **operands)
{
	scoped_free char *picket = realpath("/proc/self/exe", NULL);
	/* Isolated from the user's Python settings, and leaving no bytecode behind. */
	const char *start[] = { "python3", "-IB", companion_path("picket-bench"), picket };
	struct strings arguments = { 0 };

	if (!picket)
		return fail_errno("cannot read /proc/self/exe (is /proc mounted?)");
	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		if (strings_add(&arguments, start[i]))
			return -1;
	for (const struct flag *flag = bench_flags; flag->name; flag++)
		if (pass_flag(&arguments, flag))
			return -1;
	for (; *operands; operands++)
		if (strings_add(&arguments, *operands))
			return -1;
	execvp(arguments.items[0], (char **)arguments.items);
	return fail_errno("the benchmark needs python3, 3.9 or later; install it");
}

const struct command command_bench = {
	.name = "bench",
	.operands = "[CASE|GROUP|all|cliffs]...",
	.summary = "time syscalls natively and on each platform",
	.example = "picket bench --svg chart.svg syscalls files",
	.most = INT_MAX,
	.flags = bench_flags,
	.run = run_bench,
};
