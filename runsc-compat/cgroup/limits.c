/* Turns "resources" into writes to cgroup files. A limit that cannot be set is a failure. */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/cgroup/cgroup.h"

/* The gofer's and the sentry's own threads, spare servers, and stubs that are made ahead. */
#define SPARE_HOST_TASKS 128
#define HOST_TASKS_MAX (4U << 20)

/* The ranges of v1's and v2's weights. */
enum {
	SHARES_MIN = 2,
	SHARES_MAX = 262144,
	IO_WEIGHT_MIN = 10,
	IO_WEIGHT_MAX = 1000,
	WEIGHT_MAX = 10000
};

uint64_t cgroup_host_tasks(uint64_t guest_tasks)
{
	return min_t(uint64_t, 2 * min_t(uint64_t, guest_tasks, HOST_TASKS_MAX) + SPARE_HOST_TASKS,
		     HOST_TASKS_MAX);
}

static uint64_t scale_weight(uint64_t value, uint64_t least, uint64_t most)
{
	return 1 + (max(least, min(value, most)) - least) * (WEIGHT_MAX - 1) / (most - least);
}

uint64_t cgroup_cpu_weight(uint64_t shares)
{
	return scale_weight(shares, SHARES_MIN, SHARES_MAX);
}

printf_like(3) static void set(const struct cgroup *cgroup, const char *name, const char *format,
			       ...)
{
	const char *path = cgroup_file(cgroup, name);
	char value[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	if (failure_message())
		return;
	if (!path || access(path, F_OK))
		failure_record(
			"cannot set %s: the container has no cgroup with that file; drop the "
			"limit, or use --ignore-cgroups",
			name);
	else if (small_file_write(AT_FDCWD, path, "%s", value))
		failure_record_errno("cannot set %s to %.100s", name, value);
}

static bool has_file(const struct cgroup *cgroup, const char *name)
{
	return !access(cgroup_file(cgroup, name) ?: "", F_OK);
}

/* Lifting a limit that the host cannot set needs no doing. */
static void set_limit(const struct cgroup *cgroup, const char *name, int64_t limit)
{
	if (limit > 0)
		set(cgroup, name, "%ld", limit);
	else if (limit < 0 && has_file(cgroup, name))
		set(cgroup, name, "%s",
		    cgroup->unified || !strcmp(name, "pids.max") ? "max" : "-1");
}

static void set_if_given(const struct cgroup *cgroup, const char *name, struct node node)
{
	if (node_signed(node, 0))
		set(cgroup, name, "%ld", node_signed(node, 0));
}

static void set_memory_v1(const struct cgroup *cgroup, const struct resources *resources)
{
	static const char both[] = "memory.memsw.limit_in_bytes";
	struct node memory = node_get(resources->all, "memory");
	int64_t swappiness = node_signed(node_get(memory, "swappiness"), -1);
	int64_t total = resources->memory_and_swap ?: resources->memory < 0 ? -1 : 0;

	/* The total may never be below the limit, so lift it while that changes. */
	if (total && resources->memory && has_file(cgroup, both))
		set_limit(cgroup, both, -1);
	set_limit(cgroup, "memory.limit_in_bytes", resources->memory);
	if (total && has_file(cgroup, both))
		set_limit(cgroup, both, total);
	set_limit(cgroup, "memory.soft_limit_in_bytes", resources->memory_reservation);
	set_if_given(cgroup, "memory.kmem.tcp.limit_in_bytes", node_get(memory, "kernelTCP"));
	if (swappiness >= 0 && swappiness != INT64_MAX)
		set(cgroup, "memory.swappiness", "%ld", swappiness);
	if (node_bool(node_get(memory, "disableOOMKiller")))
		set(cgroup, "memory.oom_control", "1");
}

static void set_memory_v2(const struct cgroup *cgroup, const struct resources *resources)
{
	int64_t total = resources->memory_and_swap;

	set_limit(cgroup, "memory.max", resources->memory);
	set_limit(cgroup, "memory.low", resources->memory_reservation);
	if (total < 0)
		set_limit(cgroup, "memory.swap.max", -1);
	else if (total && resources->memory <= 0)
		failure_record("a swap limit needs a memory limit beside it");
	else if (total && has_file(cgroup, "memory.swap.max"))
		set(cgroup, "memory.swap.max", "%ld", total - resources->memory);
}

static void set_cpu_v1(const struct cgroup *cgroup, const struct resources *resources)
{
	struct node cpu = node_get(resources->all, "cpu");

	set_limit(cgroup, "cpu.shares", (int64_t)resources->cpu_shares);
	set_limit(cgroup, "cpu.cfs_period_us", (int64_t)resources->cpu_period);
	set_limit(cgroup, "cpu.cfs_quota_us", resources->cpu_quota);
	set_if_given(cgroup, "cpu.cfs_burst_us", node_get(cpu, "burst"));
	set_if_given(cgroup, "cpu.rt_period_us", node_get(cpu, "realtimePeriod"));
	set_if_given(cgroup, "cpu.rt_runtime_us", node_get(cpu, "realtimeRuntime"));
}

static void set_cpu_v2(const struct cgroup *cgroup, const struct resources *resources)
{
	char quota[64] = "max";

	if (resources->cpu_shares)
		set(cgroup, "cpu.weight", "%lu", cgroup_cpu_weight(resources->cpu_shares));
	if (resources->cpu_quota > 0)
		snprintf(quota, sizeof(quota), "%ld", resources->cpu_quota);
	else if (!resources->cpu_quota && cgroup_read(cgroup, "cpu.max", quota, sizeof(quota)))
		*strchrnul(quota, ' ') = '\0';
	if (resources->cpu_period)
		set(cgroup, "cpu.max", "%s %lu", quota, resources->cpu_period);
	else if (resources->cpu_quota)
		set(cgroup, "cpu.max", "%s", quota);
	set_if_given(cgroup, "cpu.max.burst", node_get(node_get(resources->all, "cpu"), "burst"));
}

/* Writes "MAJOR:MINOR PREFIXVALUE" for each device in the list. */
static void set_per_device(const struct cgroup *cgroup, const char *name, const char *prefix,
			   struct node list, const char *key)
{
	for (size_t i = 0; i < node_length(list); i++) {
		struct node device = node_at(list, i);

		set(cgroup, name, "%u:%u %s%lu", node_u32(node_get(device, "major"), 0),
		    node_u32(node_get(device, "minor"), 0), prefix,
		    node_unsigned(node_get(device, key), 0));
	}
}

static void set_block_io(const struct cgroup *cgroup, struct node io)
{
	static const struct {
		const char *key, *v1_file, *v2_prefix;
	} throttles[] = {
		{ "throttleReadBpsDevice", "blkio.throttle.read_bps_device", "rbps=" },
		{ "throttleWriteBpsDevice", "blkio.throttle.write_bps_device", "wbps=" },
		{ "throttleReadIOPSDevice", "blkio.throttle.read_iops_device", "riops=" },
		{ "throttleWriteIOPSDevice", "blkio.throttle.write_iops_device", "wiops=" },
	};
	const char *bfq_weight = cgroup->unified ? "io.bfq.weight" : "blkio.bfq.weight";
	uint32_t weight = node_u32(node_get(io, "weight"), 0);

	if (weight && cgroup->unified && !has_file(cgroup, bfq_weight))
		set(cgroup, "io.weight", "%lu", scale_weight(weight, IO_WEIGHT_MIN, IO_WEIGHT_MAX));
	else if (weight)
		set(cgroup, bfq_weight, "%u", weight);
	set_per_device(cgroup, cgroup->unified ? bfq_weight : "blkio.bfq.weight_device", "",
		       node_get(io, "weightDevice"), "weight");
	for (size_t i = 0; i < ARRAY_SIZE(throttles); i++)
		set_per_device(cgroup, cgroup->unified ? "io.max" : throttles[i].v1_file,
			       cgroup->unified ? throttles[i].v2_prefix : "",
			       node_get(io, throttles[i].key), "rate");
}

static void set_network(const struct cgroup *cgroup, struct node network)
{
	struct node list = node_get(network, "priorities");

	set_if_given(cgroup, "net_cls.classid", node_get(network, "classID"));
	for (size_t i = 0; i < node_length(list); i++)
		set(cgroup, "net_prio.ifpriomap", "%s %u",
		    node_required_string(node_get(node_at(list, i), "name")),
		    node_u32(node_get(node_at(list, i), "priority"), 0));
}

static void set_unified(const struct cgroup *cgroup, struct node files)
{
	struct strings names = node_keys(files);

	for (size_t i = 0; i < names.count; i++) {
		struct node value = node_get(files, names.items[i]);

		if (!cgroup->unified || strchr(names.items[i], '/'))
			node_complain(value, "is not a cgroup v2 file on this host");
		set(cgroup, names.items[i], "%s", node_required_string(value));
	}
}

/* Devices, huge pages and RDMA need no limit: a guest can reach none of them. */
int cgroup_write_limits(const struct cgroup *cgroup, const struct resources *resources)
{
	(cgroup->unified ? set_memory_v2 : set_memory_v1)(cgroup, resources);
	(cgroup->unified ? set_cpu_v2 : set_cpu_v1)(cgroup, resources);
	set_if_given(cgroup, "cpu.idle", node_get(node_get(resources->all, "cpu"), "idle"));
	/* The sentry enforces this limit exactly, so the cgroup's is only a second line. */
	if (resources->pids && has_file(cgroup, "pids.max"))
		set_limit(cgroup, "pids.max",
			  resources->pids < 0 ? -1 : (int64_t)cgroup_host_tasks(resources->pids));
	if (resources->cpus && resources->cpus[0])
		set(cgroup, "cpuset.cpus", "%s", resources->cpus);
	if (resources->memory_nodes && resources->memory_nodes[0])
		set(cgroup, "cpuset.mems", "%s", resources->memory_nodes);
	set_block_io(cgroup, node_get(resources->all, "blockIO"));
	set_network(cgroup, node_get(resources->all, "network"));
	set_unified(cgroup, node_get(resources->all, "unified"));
	return failure_status();
}
