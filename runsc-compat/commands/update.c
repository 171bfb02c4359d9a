/* update: new limits for a container that runs. */
#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"

static const char *resources_file, *memory, *reservation, *swap, *pids;
static const char *quota, *period, *shares, *cpus, *memory_nodes, *io_weight;

/* NULL for a flag that was not given. */
static json_t *number(const char *flag, const char *text)
{
	int64_t value;

	return text && !flags_number(flag, text, -1, INT64_MAX, &value) ? json_integer(value)
									: NULL;
}

static json_t *resources_from_flags(void)
{
	return json_pack("{s{so* so* so*} s{so*} s{so* so* so* ss* ss*} s{so*}}", "memory", "limit",
			 number("--memory", memory), "reservation",
			 number("--memory-reservation", reservation), "swap",
			 number("--memory-swap", swap), "pids", "limit",
			 number("--pids-limit", pids), "cpu", "quota", number("--cpu-quota", quota),
			 "period", number("--cpu-period", period), "shares",
			 number("--cpu-share", shares), "cpus", cpus, "mems", memory_nodes,
			 "blockIO", "weight", number("--blkio-weight", io_weight));
}

static int run_update(char **operands)
{
	json_auto_t *from_flags = resources_from_flags();
	struct node node = { from_flags, "update" };
	struct resources resources;
	struct container container;

	if ((resources_file && document_load(resources_file, &node)) ||
	    config_read_resources(node, &resources) || container_load_live(&container, operands[0]))
		return -1;

	scoped_close int control = container_connect(&container);

	if (control < 0 || cgroup_update(&container.cgroup, &resources))
		return -1;
	resources_to_limits(&resources, &container.limits);
	return control_notify(control, (struct control_request){ .kind = CONTROL_SET_LIMITS,
								 .limits = container.limits })
		       ?: container_save(&container);
}

static const struct flag update_flags[] = {
	{ "resources", .text = &resources_file, "FILE", "all of them as JSON; - is standard input",
	  .letter = 'r' },
	{ "memory", .text = &memory, "BYTES", "the memory limit; -1 lifts this or any other" },
	{ "memory-reservation", .text = &reservation, "BYTES", "the soft limit" },
	{ "memory-swap", .text = &swap, "BYTES", "the limit on memory and swap together" },
	{ "pids-limit", .text = &pids, "N", "the most processes and threads" },
	{ "cpu-quota", .text = &quota, "US", "CPU time in each period" },
	{ "cpu-period", .text = &period, "US", "the period" },
	{ "cpu-share", .text = &shares, "N", "CPU weight against other containers" },
	{ "cpuset-cpus", .text = &cpus, "LIST", "the CPUs to run on" },
	{ "cpuset-mems", .text = &memory_nodes, "LIST", "the memory nodes to use" },
	{ "blkio-weight", .text = &io_weight, "N", "I/O weight, from 10 to 1000" },
	{ 0 },
};

const struct command command_update = {
	"update", "ID", "change a container's limits", "picket update --memory 512m web",
	1,	  1,	.flags = update_flags,	       .run = run_update,
};
