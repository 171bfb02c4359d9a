/* A build tool: prints the filters as C, or with --describe their tables as Markdown. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/rules.h"

enum {
	TABLES_MAX = 3,
	OPTIMIZE_AS_TREE = 2,
	API_WITH_NOTIFY = 5
};

static const struct filter {
	const char *name, *title;
	const struct jail_rule *tables[TABLES_MAX + 1];
	bool notifies; /* in place of allowing */
} filters[] = {
	{ "sentry_seccomp",
	  "Sentry, on the seccomp and notify platforms",
	  { jail_sentry_rules, jail_sentry_seccomp_rules, jail_sanitizer_rules } },
	{ "sentry_ptrace",
	  "Sentry, on the ptrace platform",
	  { jail_sentry_rules, jail_sentry_ptrace_rules, jail_sanitizer_rules } },
	{ "gofer", "Gofer", { jail_gofer_rules, jail_sanitizer_rules } },
	{ "warden", "Warden", { jail_warden_rules, jail_sanitizer_rules } },
	{ "stub", "Stubs", { jail_stub_rules } },
	{ "notify",
	  "Guest calls that arrive as notifications, on the notify platform",
	  { jail_notify_rules },
	  .notifies = true },
};

#define for_each_rule(rule, filter)                                                    \
	for (const struct jail_rule *const *table = (filter)->tables; *table; table++) \
		for (const struct jail_rule *rule = *table; rule->call; rule++)

static unsigned condition_count(const struct jail_rule *rule)
{
	unsigned count = 0;

	while (count < JAIL_CONDITIONS_MAX && rule->conditions[count].op)
		count++;
	return count;
}

static bool allows(const struct filter *filter, const char *call, bool always)
{
	for_each_rule(rule, filter)
		if (!rule->error && !strcmp(rule->call, call) && !(always && condition_count(rule)))
			return true;
	return false;
}

static void add_rule(scmp_filter_ctx context, const struct jail_rule *rule, uint32_t action)
{
	int number = seccomp_syscall_resolve_name(rule->call);
	int error = seccomp_rule_add_exact_array(context,
						 rule->error ? SCMP_ACT_ERRNO(rule->error) : action,
						 number, condition_count(rule), rule->conditions);

	if (number < 0 || error)
		errx(1, "libseccomp refuses the rule for %s: %s", rule->call, strerror(-error));
}

static void print_program(const struct filter *filter)
{
	scmp_filter_ctx context = seccomp_init(SCMP_ACT_TRAP);
	FILE *exported = tmpfile();
	struct sock_filter instruction;

	if (!context || !exported ||
	    seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRAP) ||
	    seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, OPTIMIZE_AS_TREE))
		errx(1, "cannot set up libseccomp");
	for_each_rule(rule, filter)
		if (!rule->error || !allows(filter, rule->call, true))
			add_rule(context, rule,
				 filter->notifies ? SCMP_ACT_NOTIFY : SCMP_ACT_ALLOW);
	if (seccomp_export_bpf(context, fileno(exported)))
		errx(1, "cannot compile the %s filter", filter->name);
	seccomp_release(context);

	rewind(exported);
	printf("\nstatic const struct sock_filter %s[] = {\n", filter->name);
	while (fread(&instruction, sizeof(instruction), 1, exported) == 1)
		printf("\t{ %#x, %u, %u, %#x },\n", instruction.code, instruction.jt,
		       instruction.jf, instruction.k);
	printf("};\nconst struct sock_fprog jail_%s_filter = { ARRAY_SIZE(%s), (void *)%s };\n",
	       filter->name, filter->name, filter->name);
	fclose(exported);
}

static bool is_first_for_its_call(const struct filter *filter, const struct jail_rule *wanted)
{
	for_each_rule(rule, filter)
		if (!rule->error && !strcmp(rule->call, wanted->call))
			return rule == wanted;
	return false;
}

static void print_reasons(const struct filter *filter, const char *call)
{
	const char *last = NULL;

	for_each_rule(rule, filter) {
		if (rule->error || strcmp(rule->call, call) != 0 ||
		    (last && !strcmp(last, rule->why)))
			continue;
		printf("%s%s", last ? "; " : "", rule->why);
		last = rule->why;
	}
}

static void describe(const struct filter *filter)
{
	unsigned count = 0;

	for_each_rule(rule, filter)
		count += is_first_for_its_call(filter, rule);
	printf("\n## %s: %u calls\n\n| Call | Arguments | Why |\n|---|---|---|\n", filter->title,
	       count);
	for_each_rule(rule, filter) {
		if (!is_first_for_its_call(filter, rule))
			continue;
		printf("| `%s` | %s | ", rule->call,
		       allows(filter, rule->call, true) ? "any" : "bounded");
		print_reasons(filter, rule->call);
		printf(" |\n");
	}
}

int main(int argc, char **argv)
{
	bool as_markdown = argc > 1 && !strcmp(argv[1], "--describe");

	/* The filters are for the host that runs Picket, whatever this one supports. */
	seccomp_api_set(API_WITH_NOTIFY);
	if (as_markdown)
		printf("# Host syscalls\n\nWhat each of Picket's processes may ask of the host. `make docs` generates this page from the tables\nin `jail/` that the filters are compiled from.\n");
	else
		printf("#include \"base/compiler.h\"\n#include \"jail/jail.h\"\n");
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		(as_markdown ? describe : print_program)(&filters[i]);
	return fflush(stdout) != 0;
}
