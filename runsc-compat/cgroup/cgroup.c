#include "runsc-compat/cgroup/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/cgroup/systemd.h"
#include "runsc-compat/options.h"

#define SETTLE_TIME (5 * NS_PER_SECOND)
#define SETTLE_STEP_US 1000

/* True in a child that was made inside its cgroup. */
static bool born_inside;

static bool has_controller(const char *list, const char *name, size_t length)
{
	for (const char *at = list; at; at = strchr(at, ','), at += !!at)
		if (!strncmp(at, name, length) && (at[length] == ',' || !at[length]))
			return true;
	return false;
}

static const char *directory_of(const struct cgroup *cgroup, const char *name)
{
	for (size_t i = 0; i < cgroup->count; i++)
		if (cgroup->unified ||
		    has_controller(cgroup->directories[i].controllers, name, strcspn(name, ".")))
			return cgroup->directories[i].path;
	return NULL;
}

const char *cgroup_file(const struct cgroup *cgroup, const char *name)
{
	const char *directory = directory_of(cgroup, name);

	return directory ? arena_printf("%s/%s", directory, name) : NULL;
}

bool cgroup_read(const struct cgroup *cgroup, const char *name, char *text, size_t size)
{
	scoped_close int directory = open(directory_of(cgroup, name) ?: "", O_PATH | O_CLOEXEC);

	return small_file_read(directory, name, text, size) >= 0;
}

/* Cleaned alone, so that ".." cannot lead out of the hierarchy. */
static int add_directory(struct cgroup *cgroup, const char *controllers, const char *own,
			 const char *wanted)
{
	const char *name = !strncmp(controllers, "name=", 5) ? controllers + 5 : controllers;
	const char *mount = arena_printf(CGROUP_MOUNT "%s%s", name[0] ? "/" : "", name);
	char *inner = arena_printf("/%s/%s", wanted[0] == '/' ? "" : own, wanted);

	if (!mount || !inner)
		return -1;
	pathname_clean(inner);
	if (!inner[1])
		return fail(
			"config.json: linux.cgroupsPath names the root cgroup; give one below it");
	if (!access(mount, F_OK) && cgroup->count < CGROUP_HIERARCHIES_MAX)
		cgroup->directories[cgroup->count++] =
			(struct cgroup_directory){ arena_printf("%s", controllers),
						   arena_printf("%s%s", mount, inner) };
	return failure_status();
}

/* Each line of /proc/self/cgroup is NUMBER:CONTROLLERS:PATH. */
static int add_directories(struct cgroup *cgroup, const char *wanted)
{
	char text[16384], *lines = text, *line;

	if (small_file_read(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text)) < 0)
		return 0;
	while ((line = strsep(&lines, "\n"))) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");

		if (!line || cgroup->unified != !controllers[0])
			continue;
		/* A v2 cgroup that holds a process can pass on no controller, so go beside ours. */
		if (cgroup->unified && strrchr(line, '/'))
			*strrchr(line, '/') = '\0';
		if (add_directory(cgroup, controllers, line, wanted))
			return -1;
	}
	return 0;
}

int cgroup_plan(struct cgroup *cgroup, const struct config *config, const char *id)
{
	const char *wanted = config->cgroups_path;
	struct statfs mounted;

	if (options.ignore_cgroups || statfs(CGROUP_MOUNT, &mounted))
		return 0;
	cgroup->unified = mounted.f_type == CGROUP2_SUPER_MAGIC;
	/* Rootless Podman names no cgroup where it has none to give. */
	if (options.systemd_cgroup && (wanted[0] || !options.rootless))
		wanted = systemd_plan(cgroup, wanted, id);
	else if (!wanted[0])
		wanted = arena_printf("picket-%.200s-%d", id, getpid());
	return wanted ? add_directories(cgroup, wanted) : -1;
}

static void inherit_file(int parent, int child, const char *name)
{
	char text[4096];

	if (small_file_read(child, name, text, sizeof(text)) <= 1 &&
	    small_file_read(parent, name, text, sizeof(text)) > 1)
		small_file_write(child, name, "%s", text);
}

/* One at a time, since some may not be ours to pass on. */
static void pass_on_controllers(int parent)
{
	char available[256], enabled[256], *names = available, *name;

	if (small_file_read(parent, "cgroup.controllers", available, sizeof(available)) < 0 ||
	    small_file_read(parent, "cgroup.subtree_control", enabled, sizeof(enabled)) < 0 ||
	    !strcmp(available, enabled))
		return;
	while ((name = strsep(&names, " \n")) && name[0])
		small_file_write(parent, "cgroup.subtree_control", "+%s", name);
}

/* Under v2, and in v1's cpuset, each level needs something from the one above. Sets errno. */
static int make_directory(const struct cgroup_directory *directory, bool unified)
{
	if (!unified && !has_controller(directory->controllers, "cpuset", strlen("cpuset")))
		return make_directories(directory->path, 0755);

	scoped_close int parent = open(CGROUP_MOUNT, O_PATH | O_CLOEXEC);
	scoped_free char *copy = strdup(directory->path + strlen(CGROUP_MOUNT "/"));
	char *rest = copy, *name;

	while (parent >= 0 && (name = strsep(&rest, "/"))) {
		scoped_close int above = take_fd(&parent);

		if (mkdirat(above, name, 0755) && errno != EEXIST)
			return -1;
		parent = openat(above, name, O_PATH | O_CLOEXEC);
		if (unified) {
			pass_on_controllers(above);
		} else {
			inherit_file(above, parent, "cpuset.cpus");
			inherit_file(above, parent, "cpuset.mems");
		}
	}
	return parent < 0 || !copy ? -1 : 0;
}

/* A limit that is left with no directory fails as it is written. */
static int cgroup_create(struct cgroup *cgroup, const struct resources *resources)
{
	for (size_t i = 0; i < cgroup->count;) {
		struct cgroup_directory *directory = &cgroup->directories[i];

		if (!make_directory(directory, cgroup->unified))
			i++;
		else if (options.rootless && (errno == EACCES || errno == EPERM || errno == EROFS))
			*directory = cgroup->directories[--cgroup->count];
		else
			return fail_errno(
				"cannot make the cgroup %s (--ignore-cgroups does without)",
				directory->path);
	}
	return options.ignore_cgroups ? 0 : cgroup_write_limits(cgroup, resources);
}

/* Moving a whole process waits for an RCU grace period, which being born in place does not. */
static pid_t fork_into(const char *path)
{
	scoped_close int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct clone_args arguments = { .flags = CLONE_INTO_CGROUP,
					.exit_signal = SIGCHLD,
					.cgroup = directory };
	pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));

	born_inside = child == 0;
	return child;
}

pid_t cgroup_fork(struct cgroup *cgroup, const struct resources *resources)
{
	pid_t child = -1;

	if (!cgroup->unit && cgroup_create(cgroup, resources))
		return -1;
	if (!cgroup->unit && cgroup->unified && cgroup->count)
		child = fork_into(cgroup->directories[0].path);
	if (child < 0)
		child = fork();
	return child < 0 ? fail_errno("cannot fork") : child;
}

int cgroup_adopt(struct cgroup *cgroup, const struct resources *resources, pid_t child)
{
	if (!cgroup->unit)
		return 0;
	return systemd_start_scope(cgroup, resources, child) ?: cgroup_create(cgroup, resources);
}

/* Under v1, a thread that moves itself alone is spared the grace period too. */
int cgroup_enter(const struct cgroup *cgroup)
{
	if (born_inside || (cgroup->unit && cgroup->unified))
		return 0;
	for (size_t i = 0; i < cgroup->count; i++) {
		const char *path = cgroup->directories[i].path;
		scoped_close int directory = open(path, O_PATH | O_CLOEXEC);

		if (small_file_write(directory, cgroup->unified ? "cgroup.procs" : "tasks", "0"))
			return fail_errno("cannot join the cgroup %s", path);
	}
	return 0;
}

int cgroup_update(const struct cgroup *cgroup, const struct resources *resources)
{
	if (cgroup->unit && systemd_set_limits(cgroup, resources))
		return -1;
	return cgroup_write_limits(cgroup, resources);
}

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
	char text[128];

	if (cgroup->unified)
		return cgroup_read(cgroup, "cgroup.events", text, sizeof(text)) &&
		       strstr(text, "frozen 1");
	return cgroup_read(cgroup, "freezer.state", text, sizeof(text)) && strstr(text, "FROZEN");
}

static int write_freezer(const struct cgroup *cgroup, bool frozen)
{
	const char *path = cgroup_file(cgroup, cgroup->unified ? "cgroup.freeze" : "freezer.state");
	const char *state = cgroup->unified ? (frozen ? "1" : "0") : (frozen ? "FROZEN" : "THAWED");

	if (!path)
		return fail("the container has no freezer cgroup, so it cannot be paused");
	return small_file_write(AT_FDCWD, path, "%s", state) ? fail_errno("cannot write %s", path)
							     : 0;
}

/*
 * Returns -ETIMEDOUT if the state is not reached in time. The v1 freezer has no event to wait for,
 * and catches a new process only if it is told again.
 */
static int try_freezer(const struct cgroup *cgroup, bool frozen, nanoseconds deadline)
{
	while (!write_freezer(cgroup, frozen)) {
		if (cgroup_is_frozen(cgroup) == frozen)
			return 0;
		if (clock_now() > deadline)
			return -ETIMEDOUT;
		usleep(SETTLE_STEP_US);
	}
	return -1;
}

/*
 * A stub cannot freeze while it waits for the answer to a notification, so if the sentry freezes
 * first, the only way on is to thaw and try again. That calls for many short tries and a large
 * container for a long one, so their lengths go 1, 2, 1, 4, 1, 2, 1, 8...
 */
int cgroup_freeze(const struct cgroup *cgroup, bool frozen)
{
	nanoseconds deadline = deadline_after(SETTLE_TIME);

	for (unsigned try = 1; clock_now() < deadline; try++) {
		int error = try_freezer(cgroup, frozen, deadline_after((try & -try) * NS_PER_MS));

		if (error != -ETIMEDOUT)
			return error;
		write_freezer(cgroup, false);
		usleep(SETTLE_STEP_US);
	}
	return fail("the container would not %s; try again", frozen ? "pause" : "resume");
}

int cgroup_remove(const struct cgroup *cgroup)
{
	nanoseconds deadline = deadline_after(SETTLE_TIME);

	if (cgroup->unit)
		systemd_stop_scope(cgroup);
	for (size_t i = 0; i < cgroup->count; i++) {
		const char *path = cgroup->directories[i].path;

		/* It is busy while what a killed `create` began is on its way out. */
		while (rmdir(path) && errno == EBUSY) {
			if (clock_now() > deadline)
				return fail("cannot remove the cgroup %s: it still holds a process",
					    path);
			usleep(SETTLE_STEP_US);
		}
	}
	return 0;
}

json_t *cgroup_to_json(const struct cgroup *cgroup)
{
	json_t *paths = json_object();

	for (size_t i = 0; i < cgroup->count; i++)
		json_object_set_new(paths, cgroup->directories[i].controllers,
				    json_string(cgroup->directories[i].path));
	return json_pack("{sb ss* so}", "unified", cgroup->unified, "unit", cgroup->unit, "paths",
			 paths);
}

int cgroup_from_json(struct cgroup *cgroup, struct node node)
{
	struct node paths = node_get(node, "paths");
	struct strings names = node_keys(paths);

	cgroup->unified = node_bool(node_get(node, "unified"));
	cgroup->unit = node_string(node_get(node, "unit"), NULL);
	cgroup->count = min_t(size_t, names.count, CGROUP_HIERARCHIES_MAX);
	for (size_t i = 0; i < cgroup->count; i++)
		cgroup->directories[i] = (struct cgroup_directory){
			names.items[i], node_required_string(node_get(paths, names.items[i]))
		};
	return failure_status();
}
