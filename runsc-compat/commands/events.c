/* events: a container's use of resources, and its out-of-memory kills. */
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"

#define OOM_CHECK_INTERVAL NS_PER_SECOND
#define INTERVAL_MAX (24 * 3600 * NS_PER_SECOND)

static const char *interval_text = "5s";
static bool once;

static nanoseconds parse_interval(const char *text)
{
	static const struct named_value units[] = {
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },
		{ "m", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
		{ 0 },
	};
	char *end;
	double count = strtod(text, &end);
	const struct named_value *unit = named_value_find(units, end);
	double interval = unit ? count * (double)unit->value : 0;

	if (interval >= NS_PER_MS && interval <= INTERVAL_MAX)
		return (nanoseconds)interval;
	return fail("--interval must be a time from 1ms to 24h, such as 5s, not \"%s\"", text);
}

static int print_event(const struct container *container, const char *type, json_t *data)
{
	return document_print(
		json_pack("{ss ss so*}", "type", type, "id", container->id, "data", data), false);
}

static int follow(const struct container *container, nanoseconds interval)
{
	const struct cgroup *cgroup = &container->cgroup;
	uint64_t kills = cgroup_oom_kills(cgroup);
	nanoseconds due = deadline_after(interval);
	bool ended = false;

	while (!ended && !failure_message()) {
		struct timespec pause =
			ns_to_timespec(min(max(due - clock_now(), 0L), OOM_CHECK_INTERVAL));

		ended = ppoll(&(struct pollfd){ container->pidfd, POLLIN }, 1, &pause, NULL) > 0;
		for (uint64_t now = cgroup_oom_kills(cgroup); kills < now; kills++)
			print_event(container, "oom", NULL);
		if (!ended && clock_now() >= due) {
			print_event(container, "stats", cgroup_statistics(cgroup));
			due = deadline_after(interval);
		}
	}
	return failure_status();
}

static int run_events(char **operands)
{
	nanoseconds interval = parse_interval(interval_text);
	struct container container;

	if (interval < 0 || container_load_live(&container, operands[0]))
		return -1;
	if (!container.cgroup.count)
		return fail("container %s has no cgroup, so nothing is counted", container.id);
	return once ? print_event(&container, "stats", cgroup_statistics(&container.cgroup))
		    : follow(&container, interval);
}

static const struct flag events_flags[] = {
	{ "stats", .on = &once, .help = "print the figures once and exit" },
	{ "interval", .text = &interval_text, "TIME", "between figures (default: 5s)" },
	{ 0 },
};

const struct command command_events = {
	"events",
	"ID",
	"print a container's resource use and OOM kills as JSON",
	"picket events --stats web",
	1,
	1,
	.flags = events_flags,
	.run = run_events,
};
