#include "runsc-compat/workspace/settings.h"

#include <string.h>

#include "host/failure.h"
#include "runsc-compat/policy/flags.h"

#define MEMORY_MIN (16L << 20)
#define PIDS_MAX (1L << 20)
#define CPU_PERIOD_US 100000
#define CPUS_MIN 0.01
#define CPUS_MAX 4096
#define SECONDS_MIN 0.001
#define SECONDS_MAX (366 * 86400)

struct settings settings;

static const struct flag own_flags[] = { SETTINGS_FLAGS };

static int parse_decimal(const char *flag, const char *text, double least, double most,
			 double *number)
{
	char *end;

	*number = strtod(text, &end);
	if (*end || !(*number >= least && *number <= most))
		return fail("%s must be a number from %g to %.0f, not \"%s\"", flag, least, most,
			    text);
	return 0;
}

int parse_seconds(const char *flag, const char *text, nanoseconds *time)
{
	double seconds;

	if (parse_decimal(flag, text, SECONDS_MIN, SECONDS_MAX, &seconds))
		return -1;
	*time = (nanoseconds)(seconds * NS_PER_SECOND);
	return 0;
}

int settings_apply(struct config *config)
{
	struct resources *resources = &config->resources;
	int64_t idle = 0;
	double cpus = 0;

	if ((settings.memory && flags_number("--memory", settings.memory, MEMORY_MIN, INT64_MAX,
					     &resources->memory)) ||
	    (settings.pids &&
	     flags_number("--pids", settings.pids, 1, PIDS_MAX, &resources->pids)) ||
	    (settings.cpus && parse_decimal("--cpus", settings.cpus, CPUS_MIN, CPUS_MAX, &cpus)) ||
	    (settings.idle_timeout &&
	     flags_number("--idle-timeout", settings.idle_timeout, 1, SECONDS_MAX, &idle)))
		return -1;
	resources->memory_and_swap = resources->memory;
	/* The idle pid 1 is not the user's. */
	resources->pids += !!resources->pids;
	resources->cpu_quota = (int64_t)(cpus * CPU_PERIOD_US);
	resources->cpu_period = settings.cpus ? CPU_PERIOD_US : 0;
	config->idle_seconds = idle;
	return 0;
}

static bool is_given(const struct flag *flag)
{
	if (flag->list)
		return flag->list->count;
	return flag->on ? *flag->on : *flag->text != NULL;
}

bool settings_need_idle_init(void)
{
	return settings.name || settings.overlay || settings.persist || settings.idle_timeout ||
	       settings.memory || settings.cpus || settings.pids;
}

static const struct flag *fixed_flags(void)
{
	static struct flag flags[FLAGS_MAX];

	memcpy(flags, own_flags, sizeof(own_flags));
	policy_flags(flags + ARRAY_SIZE(own_flags));
	return flags;
}

/* NULL if it is not UTF-8. */
static json_t *value_of(const struct flag *flag)
{
	if (!flag->list)
		return flag->on ? json_true() : json_string(*flag->text);

	json_auto_t *array = json_array();

	for (size_t i = 0; i < flag->list->count; i++)
		if (json_array_append_new(array, json_string(flag->list->items[i])))
			return NULL;
	return json_incref(array);
}

json_t *settings_record(void)
{
	json_t *record = json_keep(json_object());

	for (const struct flag *flag = fixed_flags(); flag->name; flag++)
		if (is_given(flag) && json_object_set_new(record, flag->name, value_of(flag)))
			failure_record("--%s is not UTF-8, so it cannot be recorded", flag->name);
	return record;
}

static void restore_flag(const struct flag *flag, struct node value)
{
	if (flag->list)
		*flag->list = node_strings(value);
	else if (flag->on)
		*flag->on = node_bool(value);
	else
		*flag->text = node_string(value, NULL);
}

int settings_restore(const struct workspace *workspace)
{
	struct node record = { workspace->flags, workspace->directory };
	size_t known = 0;

	for (const struct flag *flag = fixed_flags(); flag->name; flag++) {
		struct node recorded = node_get(record, flag->name);
		json_auto_t *given = is_given(flag) ? value_of(flag) : NULL;

		if (is_given(flag) && !json_equal(given, recorded.value))
			return fail(
				"sandbox %s was not made with this --%s, and its flags are fixed; leave that out, or delete the sandbox first",
				workspace->name, flag->name);
		restore_flag(flag, recorded);
		known += !!recorded.value;
	}
	/* It might be one that restricts the sandbox. */
	if (known != json_object_size(workspace->flags))
		return fail(
			"sandbox %s was made with a flag that this version of Picket lacks; use a newer one",
			workspace->name);
	return failure_status();
}
