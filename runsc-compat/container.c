#include "runsc-compat/container.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/control.h"
#include "runsc-compat/hooks.h"
#include "runsc-compat/host_process.h"
#include "runsc-compat/options.h"

#define STATE_VERSION 1
#define EXIT_WAIT_MS 10000
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

static bool id_is_valid(const char *id)
{
	return id[0] && id[0] != '.' && strlen(id) <= NAME_MAX && !id[strspn(id, ID_CHARACTERS)];
}

static int container_init(struct container *container, const char *id)
{
	*container = (struct container){
		.id = id, .pidfd = -1, .bundle = "", .rootfs = "", .created = ""
	};
	if (!id_is_valid(id))
		return fail("invalid container ID \"%.64s\"; use up to %d letters, digits and _+-. "
			    "with no dot first",
			    id, NAME_MAX);
	container->directory = arena_printf("%s/%s", options.root, id);
	return container->directory ? 0 : -1;
}

/* Without memory, gives a path that names nothing. */
static const char *record_path(const struct container *container, const char *name)
{
	return arena_printf("%s/%s", container->directory, name) ?: "";
}

const char *container_timestamp(void)
{
	struct timespec now;
	struct tm fields;
	char text[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(text, sizeof(text), "%FT%T", gmtime_r(&now.tv_sec, &fields));
	return arena_printf("%s.%09ldZ", text, now.tv_nsec);
}

int container_save(const struct container *container)
{
	const struct boot_limits *limits = &container->limits;
	json_t *state = json_pack(
		"{si si ss ss ss sO sO* sO* so s{sI sI sI sI}}", "version", STATE_VERSION,
		"protocol", CONTROL_VERSION, "bundle", container->bundle, "rootfs",
		container->rootfs, "created", container->created, "process",
		container->process.value, "hooks", container->hooks.value, "annotations",
		container->annotations.value, "cgroup", cgroup_to_json(&container->cgroup),
		"limits", "memory", (json_int_t)limits->memory, "pids", (json_int_t)limits->pids,
		"quota", (json_int_t)limits->cpu_quota_us, "period",
		(json_int_t)limits->cpu_period_us);

	return document_save(state, record_path(container, "state.json"), 0600);
}

static void remove_record(const struct container *container)
{
	DIR *directory = opendir(container->directory);

	for (struct dirent *entry; directory && (entry = readdir(directory));)
		unlinkat(dirfd(directory), entry->d_name, 0);
	if (directory)
		closedir(directory);
	if (rmdir(container->directory) && errno != ENOENT)
		failure_record_errno("cannot remove %s", container->directory);
}

int container_create(struct container *container, const char *id, const struct config *config)
{
	if (container_init(container, id) || cgroup_plan(&container->cgroup, config, id))
		return -1;
	if (make_directories(options.root, 0700))
		return fail_errno("cannot make the state directory %s (choose another with --root)",
				  options.root);
	if (mkdir(container->directory, 0700))
		return errno == EEXIST
			       ? fail("container with id %s already exists; delete it first", id)
			       : fail_errno("cannot make %s (choose another --root)",
					    container->directory);

	container->bundle = config->bundle;
	container->rootfs = config->mounts[0].source;
	container->created = container_timestamp();
	container->process = config->process_json;
	container->hooks = config->hooks;
	container->annotations = config->annotations;
	resources_to_limits(&config->resources, &container->limits);

	/* Stays open, and so locked, until this process ends. */
	int lock = open(container->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (lock < 0 || flock(lock, LOCK_EX))
		failure_record_errno("cannot lock %s", container->directory);
	else if (!container_save(container))
		return 0;
	remove_record(container);
	return -1;
}

/* The start time tells it from a later process that was given its number. */
static int record_process(const struct container *container, const char *name, pid_t pid)
{
	struct host_process process;
	char text[64];

	if (host_process_read(pid, &process))
		return fail_errno("cannot find the sandbox's process %d", pid);
	snprintf(text, sizeof(text), "%d %llu", pid, process.start_time);
	if (small_file_replace(record_path(container, name), text, 0600))
		return fail_errno("cannot write to %s", container->directory);
	return 0;
}

/* Gives a pidfd, or -1 if it is gone. `pid` is set if there ever was such a process. */
static int find_process(const struct container *container, const char *name, pid_t *pid)
{
	struct host_process process;
	char text[64], *rest;

	if (small_file_read(AT_FDCWD, record_path(container, name), text, sizeof(text)) <= 0)
		return -1;
	*pid = (pid_t)strtol(text, &rest, 10);

	scoped_close int pidfd = pidfd_open(*pid, 0);

	if (pidfd < 0 || host_process_read(*pid, &process) ||
	    process.start_time != strtoull(rest, NULL, 10))
		return -1;
	return take_fd(&pidfd);
}

int container_set_pid(struct container *container, pid_t pid)
{
	container->pid = pid;
	container->pidfd = pidfd_open(pid, 0);
	if (container->pidfd < 0)
		return fail_errno("cannot find the gofer, process %d", pid);
	return record_process(container, "pid", pid);
}

int container_set_overseers(const struct container *container, struct overseers pids)
{
	if (pids.warden > 0 && record_process(container, "warden", pids.warden))
		return -1;
	return pids.clerk > 0 ? record_process(container, "clerk", pids.clerk) : 0;
}

int container_mark_created(const struct container *container)
{
	if (mknod(record_path(container, "created"), S_IFREG | 0600, 0))
		return fail_errno("cannot write to %s", container->directory);
	return 0;
}

int container_open_status(const struct container *container)
{
	int fd = open(record_path(container, "status"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? fail_errno("cannot write to %s", container->directory) : fd;
}

bool container_exists(const char *id)
{
	return id_is_valid(id) && !access(arena_printf("%s/%s", options.root, id) ?: "", F_OK);
}

static int read_state(struct container *container, const char *path)
{
	struct node state;

	if (document_load(path, &state))
		return -1;
	if (node_unsigned(node_get(state, "version"), 0) != STATE_VERSION)
		return fail(
			"%s was written by another version of Picket; use that one to delete it",
			path);

	struct node limits = node_get(state, "limits");

	container->foreign_protocol =
		node_unsigned(node_get(state, "protocol"), 0) != CONTROL_VERSION;
	container->bundle = node_required_string(node_get(state, "bundle"));
	container->rootfs = node_required_string(node_get(state, "rootfs"));
	container->created = node_required_string(node_get(state, "created"));
	container->process = node_get(state, "process");
	container->hooks = node_get(state, "hooks");
	container->annotations = node_get(state, "annotations");
	container->limits = (struct boot_limits){
		.memory = node_unsigned(node_get(limits, "memory"), 0),
		.pids = node_unsigned(node_get(limits, "pids"), 0),
		.cpu_quota_us = node_unsigned(node_get(limits, "quota"), 0),
		.cpu_period_us = node_unsigned(node_get(limits, "period"), 0),
	};
	return cgroup_from_json(&container->cgroup, node_get(state, "cgroup"));
}

int container_load(struct container *container, const char *id)
{
	if (container_init(container, id))
		return -1;
	if (access(container->directory, X_OK))
		return errno == ENOENT
			       ? fail("container %s does not exist; `picket list` shows those that do",
				      id)
			       : fail_errno("cannot read %s", container->directory);

	const char *path = record_path(container, "state.json");

	container->pidfd = find_process(container, "pid", &container->pid);
	/* A `create` that was killed at once leaves only the directory. */
	return access(path, F_OK) ? 0 : read_state(container, path);
}

bool container_is_current(const struct container *container)
{
	char text[64];

	return small_file_read(AT_FDCWD, record_path(container, "pid"), text, sizeof(text)) > 0 &&
	       strtol(text, NULL, 10) == container->pid;
}

void container_close(struct container *container)
{
	if (container->pidfd >= 0)
		close(take_fd(&container->pidfd));
}

static bool has_ended(int pidfd, int wait_ms)
{
	return pidfd < 0 || poll(&(struct pollfd){ pidfd, POLLIN }, 1, wait_ms) > 0;
}

static bool gofer_has_ended(const struct container *container, int wait_ms)
{
	return has_ended(container->pidfd, wait_ms);
}

static bool is_being_created(const struct container *container)
{
	scoped_close int fd = open(container->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB);
}

/* See send_start(). */
static bool has_started(const struct container *container)
{
	scoped_close int mark = open(record_path(container, "created"), O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return mark < 0 || (!fcntl(mark, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK);
}

enum container_status container_status(const struct container *container)
{
	if (!container->pid && is_being_created(container))
		return CONTAINER_CREATING;
	if (gofer_has_ended(container, 0))
		return CONTAINER_STOPPED;
	if (cgroup_is_frozen(&container->cgroup))
		return CONTAINER_PAUSED;
	return has_started(container) ? CONTAINER_RUNNING : CONTAINER_CREATED;
}

int container_load_live(struct container *container, const char *id)
{
	if (container_load(container, id))
		return -1;
	return gofer_has_ended(container, 0) ? fail("container %s is not running", id) : 0;
}

const char *container_status_name(enum container_status status)
{
	static const char *const names[] = { "creating", "created", "running", "paused",
					     "stopped" };

	return names[status];
}

json_t *container_state(const struct container *container, enum container_status status)
{
	return json_pack("{ss ss si ss ss ss ss sO* ss}", "ociVersion", OCI_VERSION, "id",
			 container->id, "pid", status == CONTAINER_STOPPED ? 0 : container->pid,
			 "status", container_status_name(status), "bundle", container->bundle,
			 "rootfs", container->rootfs, "created", container->created, "annotations",
			 container->annotations.value, "owner", "");
}

int container_connect(const struct container *container)
{
	if (container->foreign_protocol)
		return fail(
			"container %s was started by another version of Picket; use that one, or "
			"stop it with `picket kill %s KILL`",
			container->id, container->id);
	return control_connect(container->directory);
}

/*
 * We may be killed between any two calls. A lock on the mark that travels with the request, and
 * that the sentry keeps, outlives us exactly if the request was sent.
 */
static int send_start(int control, int mark)
{
	struct control_request request = { CONTROL_VERSION, CONTROL_START };

	if (fcntl(mark, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }) ||
	    send_with_descriptors(control, &request, sizeof(request), &mark, 1))
		return fail_errno("cannot reach the sandbox");
	return 0;
}

int container_start(const struct container *container)
{
	const char *path = record_path(container, "created");
	scoped_close int control = container_connect(container);
	scoped_close int mark = open(path, O_RDONLY | O_CLOEXEC);

	if (control < 0)
		return -1;
	/* Of two that start it at once, only one gets the lock while the mark is there. */
	if (mark < 0 || flock(mark, LOCK_EX | LOCK_NB) || access(path, F_OK))
		return fail("cannot start an already running container");
	if (hooks_run(container, HOOK_START_CONTAINER) || send_start(control, mark)) {
		container_kill(container);
		return -1;
	}
	unlink(path);
	return hooks_run(container, HOOK_POSTSTART);
}

int container_wait(const struct container *container)
{
	/* Opened first, since whoever ran the container may delete it as soon as it ends. */
	scoped_close int fd = open(record_path(container, "status"), O_RDONLY | O_CLOEXEC);
	uint8_t status;

	while (!gofer_has_ended(container, -1))
		;
	return read(fd, &status, sizeof(status)) > 0 ? status : STATUS_SIGNALLED + SIGKILL;
}

int container_kill(const struct container *container)
{
	/* The gofer is the first of its pid namespace, so the host ends the rest. */
	if (pidfd_send_signal(container->pidfd, SIGKILL, NULL, 0) && errno != ESRCH)
		return fail_errno("cannot kill container %s", container->id);
	/* Under cgroup v1 a frozen process cannot even die. */
	return cgroup_is_frozen(&container->cgroup) ? cgroup_freeze(&container->cgroup, false) : 0;
}

/* It ends by itself after the gofer, once it has sent the last bytes or sealed the audit log. */
static void await_overseer(const struct container *container, const char *name)
{
	pid_t pid;
	scoped_close int pidfd = find_process(container, name, &pid);

	if (!has_ended(pidfd, EXIT_WAIT_MS) && !pidfd_send_signal(pidfd, SIGKILL, NULL, 0))
		has_ended(pidfd, EXIT_WAIT_MS);
}

int container_destroy(struct container *container)
{
	if (!gofer_has_ended(container, 0) &&
	    (container_kill(container) || !gofer_has_ended(container, EXIT_WAIT_MS)))
		return fail("container %s is still running after SIGKILL; try again",
			    container->id);
	await_overseer(container, "warden");
	await_overseer(container, "clerk");
	if (cgroup_remove(&container->cgroup))
		return -1;
	remove_record(container);
	if (container->pid)
		hooks_run(container, HOOK_POSTSTOP);
	return failure_status();
}
