/*
 * libsystemd is loaded only when it is needed: with the libraries that it brings, it would double
 * the time that every command takes to start, and stay in each gofer's memory.
 */
#include "runsc-compat/cgroup/systemd.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <systemd/sd-bus.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/options.h"

#define SERVICE "org.freedesktop.systemd1"
#define OBJECT "/org/freedesktop/systemd1"
#define MANAGER SERVICE ".Manager"
#define SLICE_SUFFIX ".slice"
#define JOB_WAIT_US 30000000
#define US_PER_SECOND 1000000
#define QUOTA_STEP_US 10000 /* systemd keeps whole per cents of a CPU */

/* clang-format off */
#define SD_BUS_FUNCTIONS(each) \
	each(new) each(set_address) each(set_bus_client) each(start) \
	each(flush_close_unref) each(call) each(process) each(wait) each(match_signal) \
	each(get_property_string) each(error_free) each(message_new_method_call) \
	each(message_append) each(message_open_container) each(message_close_container) \
	each(message_read) each(message_unref)
/* clang-format on */

static struct {
#define DECLARE(name) typeof(sd_bus_##name) *name;
	SD_BUS_FUNCTIONS(DECLARE)
} sd;

static int load_library(void)
{
	void *library = dlopen("libsystemd.so.0", RTLD_NOW);
	bool complete = library;

#define LOAD(name) complete = complete && (sd.name = dlsym(library, "sd_bus_" #name));
	SD_BUS_FUNCTIONS(LOAD)
	return complete ? 0 : fail("--systemd-cgroup needs libsystemd: %s", dlerror());
}

static void close_bus(sd_bus *bus)
{
	sd.flush_close_unref(bus);
}

static void drop_message(sd_bus_message *message)
{
	sd.message_unref(message);
}

DEFINE_CLEANUP(sd_bus, close_bus)
DEFINE_CLEANUP(sd_bus_message, drop_message)

static const char *bus_address(void)
{
	const char *directory = getenv("XDG_RUNTIME_DIR");

	if (!options.rootless)
		return getenv("DBUS_SYSTEM_BUS_ADDRESS") ?: "unix:path=/run/dbus/system_bus_socket";
	return getenv("DBUS_SESSION_BUS_ADDRESS")
		       ?: arena_printf("unix:path=%s/bus", directory ?: "");
}

static sd_bus *open_bus(void)
{
	scoped(close_bus) sd_bus *bus = NULL;
	const char *address = bus_address();
	int error;

	if (!address || load_library())
		return NULL;
	if ((error = sd.new(&bus)) < 0 || (error = sd.set_address(bus, address)) < 0 ||
	    (error = sd.set_bus_client(bus, true)) < 0 || (error = sd.start(bus)) < 0) {
		errno = -error;
		failure_record_errno("--systemd-cgroup: cannot reach systemd at %s", address);
		return NULL;
	}
	return take(bus);
}

/* "a-b.slice" is at /a.slice/a-b.slice, and "-.slice" is the root. */
static bool append_slice_path(struct text *path, const char *slice)
{
	size_t length = strlen(slice) - strlen(SLICE_SUFFIX);

	if (!strcmp(slice, "-" SLICE_SUFFIX))
		return true;
	if (strlen(slice) <= strlen(SLICE_SUFFIX) || strcmp(slice + length, SLICE_SUFFIX) != 0 ||
	    slice[0] == '-' || slice[length - 1] == '-' || strstr(slice, "--"))
		return false;
	for (size_t end = 1; end <= length; end++)
		if (end == length || slice[end] == '-')
			text_printf(path, "/%.*s" SLICE_SUFFIX, (int)end, slice);
	return true;
}

/* Where the user's own systemd keeps its units. */
static int append_manager_path(struct text *path)
{
	scoped(close_bus) sd_bus *bus = open_bus();
	scoped_free char *root = NULL;

	if (!bus ||
	    sd.get_property_string(bus, SERVICE, OBJECT, MANAGER, "ControlGroup", NULL, &root) < 0)
		return fail(
			"--systemd-cgroup: the user's systemd does not answer; log in through it");
	text_printf(path, "%s", root);
	return 0;
}

const char *systemd_plan(struct cgroup *cgroup, const char *wanted, const char *id)
{
	char *name = wanted[0] ? arena_printf("%s", wanted) : arena_printf(":picket:%s", id);
	const char *slice = strsep(&name, ":"), *prefix = strsep(&name, ":");
	scoped_text struct text path = { 0 };

	if (options.rootless && append_manager_path(&path))
		return NULL;
	cgroup->slice = slice && slice[0]  ? slice
			: options.rootless ? "user.slice"
					   : "system.slice";
	if (!name || strchr(name, ':') || strchr(wanted, '/') ||
	    !append_slice_path(&path, cgroup->slice)) {
		failure_record("config.json: linux.cgroupsPath \"%.200s\" must have the form "
			       "NAME.slice:PREFIX:NAME with --systemd-cgroup",
			       wanted);
		return NULL;
	}
	cgroup->unit = arena_printf("%s-%s.scope", prefix, name);
	return cgroup->unit ? arena_printf("%s/%s", path.bytes ?: "", cgroup->unit) : NULL;
}

static void add_number(sd_bus_message *message, const char *name, int64_t value)
{
	/* -1 is also systemd's infinity. */
	if (value)
		sd.message_append(message, "(sv)", name, "t", (uint64_t)value);
}

static int64_t quota_per_second(const struct resources *resources)
{
	struct boot_limits limits = { 0 };
	int64_t scaled;

	resources_to_limits(resources, &limits);
	if (resources->cpu_quota <= 0)
		return resources->cpu_quota;
	if (mul_overflows(resources->cpu_quota, US_PER_SECOND, &scaled))
		return -1;
	scaled /= (int64_t)limits.cpu_period_us;
	return (scaled + QUOTA_STEP_US - 1) / QUOTA_STEP_US * QUOTA_STEP_US;
}

/* The files are written too. systemd is told so that a reload does not undo that. */
static void add_limits(sd_bus_message *message, bool unified, const struct resources *resources)
{
	int64_t shares = (int64_t)resources->cpu_shares, total = resources->memory_and_swap;

	add_number(message, unified ? "MemoryMax" : "MemoryLimit", resources->memory);
	add_number(message, "TasksMax",
		   resources->pids > 0 ? (int64_t)cgroup_host_tasks(resources->pids)
				       : resources->pids);
	add_number(message, "CPUQuotaPerSecUSec", quota_per_second(resources));
	add_number(message, "CPUQuotaPeriodUSec", (int64_t)resources->cpu_period);
	if (!unified) {
		add_number(message, "CPUShares", shares);
		return;
	}
	add_number(message, "CPUWeight", shares ? (int64_t)cgroup_cpu_weight(shares) : 0);
	add_number(message, "MemoryLow", resources->memory_reservation);
	if (total > 0 && resources->memory > 0)
		sd.message_append(message, "(sv)", "MemorySwapMax", "t", total - resources->memory);
}

/* A call whose first argument is the unit. */
static sd_bus_message *begin_call(sd_bus *bus, const char *method, const struct cgroup *cgroup)
{
	sd_bus_message *message = NULL;

	if (bus && sd.message_new_method_call(bus, &message, SERVICE, OBJECT, MANAGER, method) >= 0)
		sd.message_append(message, "s", cgroup->unit);
	return message;
}

static int finish_call(sd_bus *bus, sd_bus_message *message, const struct cgroup *cgroup)
{
	sd_bus_error error = SD_BUS_ERROR_NULL;

	if (sd.call(bus, message, 0, &error, NULL) >= 0)
		return 0;
	failure_record("systemd refused the scope %s: %s", cgroup->unit, error.message);
	sd.error_free(&error);
	return -1;
}

struct job {
	const char *unit;
	bool finished, succeeded;
};

static int job_removed(sd_bus_message *message, void *argument, sd_bus_error *error)
{
	const char *path, *unit, *result;
	struct job *job = argument;
	uint32_t id;

	if (sd.message_read(message, "uoss", &id, &path, &unit, &result) >= 0 &&
	    !strcmp(unit, job->unit)) {
		job->finished = true;
		job->succeeded = !strcmp(result, "done");
	}
	return 0;
}

static int await_job(sd_bus *bus, const struct job *job)
{
	while (!job->finished) {
		int progress = sd.process(bus, NULL);

		if (progress < 0 || (!progress && sd.wait(bus, JOB_WAIT_US) <= 0))
			break;
	}
	return job->succeeded ? 0 : fail("systemd could not start %s; see its journal", job->unit);
}

int systemd_start_scope(const struct cgroup *cgroup, const struct resources *resources, pid_t pid)
{
	static const char *const switches[] = { "Delegate", "MemoryAccounting", "CPUAccounting",
						"TasksAccounting" };
	scoped(close_bus) sd_bus *bus = open_bus();
	scoped(drop_message) sd_bus_message *message =
		begin_call(bus, "StartTransientUnit", cgroup);
	struct job job = { .unit = cgroup->unit };

	if (!message || sd.match_signal(bus, NULL, SERVICE, OBJECT, MANAGER, "JobRemoved",
					job_removed, &job) < 0)
		return fail("--systemd-cgroup: systemd does not answer");
	sd.message_append(message, "s", "fail");
	sd.message_open_container(message, 'a', "(sv)");
	sd.message_append(message, "(sv)", "Slice", "s", cgroup->slice);
	sd.message_append(message, "(sv)", "PIDs", "au", 1, (uint32_t)pid);
	sd.message_append(message, "(sv)", "DefaultDependencies", "b", false);
	sd.message_append(message, "(sv)", "CollectMode", "s", "inactive-or-failed");
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		sd.message_append(message, "(sv)", switches[i], "b", true);
	add_number(message, "TasksMax", -1);
	add_limits(message, cgroup->unified, resources);
	sd.message_close_container(message);
	sd.message_append(message, "a(sa(sv))", 0);
	return finish_call(bus, message, cgroup) ?: await_job(bus, &job);
}

int systemd_set_limits(const struct cgroup *cgroup, const struct resources *resources)
{
	scoped(close_bus) sd_bus *bus = open_bus();
	scoped(drop_message) sd_bus_message *message = begin_call(bus, "SetUnitProperties", cgroup);

	if (!message)
		return fail_no_memory();
	sd.message_append(message, "b", true);
	sd.message_open_container(message, 'a', "(sv)");
	add_limits(message, cgroup->unified, resources);
	sd.message_close_container(message);
	return finish_call(bus, message, cgroup);
}

void systemd_stop_scope(const struct cgroup *cgroup)
{
	bool failed_before = failure_message();
	scoped(close_bus) sd_bus *bus = open_bus();
	scoped(drop_message) sd_bus_message *message = begin_call(bus, "StopUnit", cgroup);

	if (message && sd.message_append(message, "s", "replace") >= 0)
		sd.call(bus, message, 0, NULL, NULL);
	if (!failed_before)
		failure_clear();
}
