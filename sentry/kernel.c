#include "sentry/kernel.h"

#include <string.h>
#include <sys/resource.h>

struct kernel kernel;

void kernel_init(void)
{
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	kernel.host_descriptors = descriptors.rlim_cur;
	strcpy(kernel.uts.sysname, "Linux");
	strcpy(kernel.uts.release, KERNEL_RELEASE);
	strcpy(kernel.uts.version, "#1 SMP Picket " PICKET_VERSION);
	strcpy(kernel.uts.machine, "x86_64");
	if (!kernel.uts.domainname[0])
		strcpy(kernel.uts.domainname, "(none)");
	if (sched_getaffinity(0, sizeof(kernel.cpus), &kernel.cpus))
		CPU_SET(0, &kernel.cpus);
	for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &kernel.cpus))
			kernel.cpu_id_limit = cpu + 1;
}

struct sysinfo kernel_figures(void)
{
	struct sysinfo host = { 0 };

	sysinfo(&host);

	struct sysinfo info = {
		.uptime = host.uptime,
		.loads = { host.loads[0], host.loads[1], host.loads[2] },
		.totalram = host.totalram * host.mem_unit,
		.freeram = host.freeram * host.mem_unit,
		.procs = kernel.task_count,
		.mem_unit = 1,
	};

	if (kernel.memory_limit) {
		info.totalram = min(info.totalram, kernel.memory_limit);
		info.freeram = min(info.freeram, info.totalram);
	}
	return info;
}
