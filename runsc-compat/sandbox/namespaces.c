/* The host namespaces that a gofer lives in. */
#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/control.h"
#include "runsc-compat/host_process.h"
#include "runsc-compat/sandbox/launch.h"

static int join_namespaces(const struct namespaces_config *namespaces, int types)
{
	for (size_t i = 0; i < namespaces->path_count; i++) {
		const struct namespace_path *entry = &namespaces->paths[i];
		scoped_close int fd =
			entry->type & types ? open(entry->path, O_RDONLY | O_CLOEXEC) : -1;

		if (entry->type & types && (fd < 0 || setns(fd, entry->type)))
			return fail_errno("cannot join the namespace %s", entry->path);
	}
	return 0;
}

int namespaces_enter(const struct namespaces_config *namespaces, int channel)
{
	/* Root can join anything from where it is. Anyone else needs the user namespace first. */
	int first = geteuid() ? CLONE_NEWUSER : ~CLONE_NEWUSER;

	if (join_namespaces(namespaces, first) || join_namespaces(namespaces, ~first))
		return -1;
	if (namespaces->created & CLONE_NEWUSER) {
		if (unshare(CLONE_NEWUSER))
			return fail_errno("cannot make a user namespace (the host may forbid them; "
					  "run as root, or use `picket do`)");
		reply_ready(channel, 0);
		if (reply_await(channel, "the command line") < 0)
			return -1;
	}
	if (namespaces->created & ~CLONE_NEWUSER && unshare(namespaces->created & ~CLONE_NEWUSER))
		return fail_errno("cannot make the container's namespaces (without root it needs a "
				  "user namespace; see `picket spec --rootless`)");
	return 0;
}

/* The set-uid helpers grant the ranges that /etc/subuid and /etc/subgid give a user. */
static int run_map_helper(const char *helper, pid_t usher, const char *map)
{
	struct strings arguments = { 0 };
	char *rest = arena_printf("%s %d %s", helper, usher, map), *word;

	while ((word = strsep(&rest, " \n")) && word[0])
		strings_add(&arguments, word);
	if (failure_message())
		return -1;
	return host_command_run(&(struct host_command){
		.what = "cannot map the container's ids",
		.path = helper,
		.arguments = arguments.items,
		.environment = (const char *const *)environ,
		.input = -1,
		.output = -1,
	});
}

static bool maps_only(const char *map, unsigned own_id)
{
	char ending[32];

	snprintf(ending, sizeof(ending), " %u 1\n", own_id);
	return !strcmp(strchrnul(map, ' '), ending);
}

int namespaces_map_ids(const struct namespaces_config *namespaces, pid_t usher, int channel)
{
	if (!(namespaces->created & CLONE_NEWUSER))
		return 0;
	if (reply_await(channel, "the sandbox's set-up") < 0)
		return -1;

	scoped_close int directory =
		open(arena_printf("/proc/%d", usher) ?: "", O_PATH | O_CLOEXEC);

	if (geteuid() && !maps_only(namespaces->uid_map, geteuid()))
		run_map_helper("newuidmap", usher, namespaces->uid_map);
	else if (small_file_write(directory, "uid_map", "%s", namespaces->uid_map))
		failure_record_errno("cannot apply linux.uidMappings");
	if (geteuid() && !maps_only(namespaces->gid_map, getegid()))
		run_map_helper("newgidmap", usher, namespaces->gid_map);
	else if ((geteuid() && small_file_write(directory, "setgroups", "deny")) ||
		 small_file_write(directory, "gid_map", "%s", namespaces->gid_map))
		failure_record_errno("cannot apply linux.gidMappings");
	if (!failure_message())
		reply_ready(channel, 0);
	return failure_status();
}

int namespaces_become_root(const struct namespaces_config *namespaces)
{
	if (namespaces->single_id || !((namespaces->created | namespaces->joined) & CLONE_NEWUSER))
		return 0;
	if ((setgroups(0, NULL) && errno != EPERM) || setresgid(0, 0, 0) || setresuid(0, 0, 0))
		return fail_errno("cannot become root of the user namespace (map ids 0:0)");
	/* A change of user gives our files in /proc to the host's root. */
	prctl(PR_SET_DUMPABLE, 1);
	return 0;
}

static int raise_loopback(void)
{
	scoped_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };

	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request))
		return fail_errno("cannot bring up the loopback interface");
	return 0;
}

/* A name with slashes is a path already, and its dots are those of an interface's name. */
static int set_network_sysctl(const char *name, const char *value)
{
	char *path = arena_printf("/proc/sys/%s", name);

	for (char *dot = path; dot && !strchr(name, '/') && (dot = strchr(dot, '.'));)
		*dot = '/';
	if (!path || small_file_write(AT_FDCWD, path, "%s", value))
		return fail_errno("cannot set the sysctl %s to \"%s\"", name, value);
	return 0;
}

int namespaces_configure(const struct config *config)
{
	const struct strings *sysctls = &config->sysctls;

	if ((config->hostname && sethostname(config->hostname, strlen(config->hostname))) ||
	    (config->domainname && setdomainname(config->domainname, strlen(config->domainname))))
		return fail_errno("cannot set the container's host name");
	if (config->namespaces.created & CLONE_NEWNET && raise_loopback())
		return -1;
	for (size_t i = 0; i < sysctls->count; i += 2)
		if (sysctl_is_network(sysctls->items[i]) &&
		    set_network_sysctl(sysctls->items[i], sysctls->items[i + 1]))
			return -1;
	return 0;
}
