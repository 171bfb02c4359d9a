#include "host/flags.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "host/failure.h"

enum {
	FIRST_CODE = 256, /* what getopt returns for flags[0], clear of every letter */
	HELP_COLUMN = 28,
};

static int flag_set(const struct flag *flag, const char *value)
{
	if (flag->list)
		return strings_add(flag->list, value);
	if (flag->text) {
		*flag->text = value ?: flag->implied;
		return 0;
	}
	*flag->on = !value || !strcmp(value, "true");
	if (!*flag->on && strcmp(value, "false") != 0)
		return fail("--%s takes true or false, not \"%s\"", flag->name, value);
	return 0;
}

static void describe_to_getopt(const struct flag *flags, struct option *names, char *letters)
{
	for (int i = 0; flags[i].name; i++) {
		bool needs_value = !flags[i].on && !flags[i].implied;

		ensure(i < FLAGS_MAX);
		names[i] = (struct option){ flags[i].name,
					    needs_value ? required_argument : optional_argument,
					    NULL, FIRST_CODE + i };
		if (flags[i].letter)
			*letters++ = flags[i].letter;
		if (flags[i].letter && needs_value)
			*letters++ = ':';
	}
}

static const struct flag *flag_for_code(const struct flag *flags, int code)
{
	if (code >= FIRST_CODE)
		return &flags[code - FIRST_CODE];
	while (flags->name && flags->letter != code)
		flags++;
	return flags->name ? flags : NULL;
}

int flags_parse(const struct flag *flags, bool stop_at_operand, int *argc, char ***argv)
{
	struct option names[FLAGS_MAX + 1] = { 0 };
	char letters[2 * FLAGS_MAX + 3] = "+:";
	int code;

	describe_to_getopt(flags, names, letters + strlen(letters));
	optind = 0;
	while ((code = getopt_long_only(*argc, *argv, letters + !stop_at_operand, names, NULL)) >=
	       0) {
		const struct flag *flag = flag_for_code(flags, code);

		if (code == ':')
			return fail("%s needs a value", (*argv)[optind - 1]);
		if (!flag)
			return fail("unknown flag %s; see --help", (*argv)[optind - 1]);
		if (flag_set(flag, optarg))
			return -1;
	}
	*argc -= optind;
	*argv += optind;
	return 0;
}

void flags_print_help(const struct flag *flags)
{
	for (; flags->name; flags++) {
		if (!flags->help)
			continue;

		int width = flags->letter ? printf("  -%c, ", flags->letter) : printf("      ");

		width += printf("--%s", flags->name);
		if (flags->argument)
			width += printf(flags->implied ? "[=%s]" : " %s", flags->argument);
		printf("%*s %s\n", max(HELP_COLUMN - width, 1), "", flags->help);
	}
}

int flags_number(const char *what, const char *text, int64_t least, int64_t most, int64_t *number)
{
	static const char units[] = "kmgt";
	char *end;

	errno = 0;
	*number = strtoll(text, &end, 10);

	const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	bool valid = end != text && !errno && (!*end || (unit && !end[1]));

	if (valid && unit)
		valid = !mul_overflows(*number, (int64_t)BIT(10 * (unit - units + 1)), number);
	if (!valid || *number < least || *number > most)
		return fail("%s must be a number from %ld to %ld, not \"%s\"", what, least, most,
			    text);
	return 0;
}
