/* What a cgroup has counted. A figure that the host does not keep is 0. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "runsc-compat/cgroup/cgroup.h"

#define FILE_SIZE_MAX 8192

/* The number in a file, or that which follows `key` at the start of one of its lines. */
static json_int_t figure(const struct cgroup *cgroup, const char *name, const char *key)
{
	char text[FILE_SIZE_MAX], *lines = text, *line;

	if (!cgroup_read(cgroup, name, text, sizeof(text)))
		return 0;
	while ((line = strsep(&lines, "\n")))
		if (!key || !strcmp(strsep(&line, " "), key))
			return line ? strtoll(line, NULL, 10) : 0;
	return 0;
}

uint64_t cgroup_oom_kills(const struct cgroup *cgroup)
{
	return figure(cgroup, cgroup->unified ? "memory.events" : "memory.oom_control", "oom_kill");
}

static json_t *cpu_statistics(const struct cgroup *cgroup)
{
	json_int_t total, kernel, user, throttled, tick = NS_PER_SECOND / sysconf(_SC_CLK_TCK);

	if (cgroup->unified) {
		total = NS_PER_US * figure(cgroup, "cpu.stat", "usage_usec");
		kernel = NS_PER_US * figure(cgroup, "cpu.stat", "system_usec");
		user = NS_PER_US * figure(cgroup, "cpu.stat", "user_usec");
		throttled = NS_PER_US * figure(cgroup, "cpu.stat", "throttled_usec");
	} else {
		total = figure(cgroup, "cpuacct.usage", NULL);
		kernel = tick * figure(cgroup, "cpuacct.stat", "system");
		user = tick * figure(cgroup, "cpuacct.stat", "user");
		throttled = figure(cgroup, "cpu.stat", "throttled_time");
	}
	return json_pack("{s{sI sI sI} s{sI sI sI}}", "usage", "total", total, "kernel", kernel,
			 "user", user, "throttling", "periods",
			 figure(cgroup, "cpu.stat", "nr_periods"), "throttledPeriods",
			 figure(cgroup, "cpu.stat", "nr_throttled"), "throttledTime", throttled);
}

static json_t *memory_statistics(const struct cgroup *cgroup)
{
	static const struct {
		const char *usage, *peak, *limit, *failures, *failures_key, *cache_key;
	} versions[] = {
		{ "memory.usage_in_bytes", "memory.max_usage_in_bytes", "memory.limit_in_bytes",
		  "memory.failcnt", NULL, "cache" },
		{ "memory.current", "memory.peak", "memory.max", "memory.events", "max", "file" },
	};
	const typeof(*versions) *files = &versions[cgroup->unified];

	return json_pack(
		"{sI s{sI sI sI sI}}", "cache", figure(cgroup, "memory.stat", files->cache_key),
		"usage", "usage", figure(cgroup, files->usage, NULL), "max",
		figure(cgroup, files->peak, NULL), "limit", figure(cgroup, files->limit, NULL),
		"failcnt", figure(cgroup, files->failures, files->failures_key));
}

json_t *cgroup_statistics(const struct cgroup *cgroup)
{
	return json_pack("{so so s{sI sI}}", "cpu", cpu_statistics(cgroup), "memory",
			 memory_statistics(cgroup), "pids", "current",
			 figure(cgroup, "pids.current", NULL), "limit",
			 figure(cgroup, "pids.max", NULL));
}
