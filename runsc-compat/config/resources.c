/* The "resources" object, of a config.json or of `picket update`. */
#include "host/failure.h"
#include "runsc-compat/config/config.h"

#define DEFAULT_CPU_PERIOD_US 100000

static int64_t read_limit(struct node node)
{
	int64_t limit = node_signed(node, 0);

	return limit < 0 || limit == INT64_MAX ? -1 : limit;
}

int config_read_resources(struct node node, struct resources *resources)
{
	struct node memory = node_get(node, "memory"), cpu = node_get(node, "cpu");

	*resources = (struct resources){
		.memory = read_limit(node_get(memory, "limit")),
		.memory_reservation = read_limit(node_get(memory, "reservation")),
		.memory_and_swap = read_limit(node_get(memory, "swap")),
		.pids = read_limit(node_get(node_get(node, "pids"), "limit")),
		.cpu_quota = read_limit(node_get(cpu, "quota")),
		.cpu_period = node_unsigned(node_get(cpu, "period"), 0),
		.cpu_shares = node_unsigned(node_get(cpu, "shares"), 0),
		.cpus = node_string(node_get(cpu, "cpus"), ""),
		.memory_nodes = node_string(node_get(cpu, "mems"), ""),
		.all = node,
	};
	if (resources->memory_and_swap > 0 && resources->memory_and_swap < resources->memory)
		return node_fail(node_get(memory, "swap"),
				 "counts memory too, so it cannot be below the limit");
	return failure_status();
}

static void lay_over(uint64_t *limit, int64_t setting)
{
	if (setting)
		*limit = setting < 0 ? 0 : setting;
}

void resources_to_limits(const struct resources *resources, struct boot_limits *limits)
{
	lay_over(&limits->memory, resources->memory);
	lay_over(&limits->pids, resources->pids);
	lay_over(&limits->cpu_quota_us, resources->cpu_quota);
	limits->cpu_period_us = resources->cpu_period ?: limits->cpu_period_us ?: DEFAULT_CPU_PERIOD_US;
}
