/* do: a sandbox made of the host's own files, with no image, daemon or root. */
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"
#include "runsc-compat/failure.h"
#include "runsc-compat/files.h"
#include "runsc-compat/options.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define FALLBACK_HOME "/home/sandbox"
#define ROOT_CAPABILITIES                                                             \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) | \
	 BIT(CAP_KILL) | BIT(CAP_SETGID) | BIT(CAP_SETUID) | BIT(CAP_NET_BIND_SERVICE))

static const char *const system_directories[] = {
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt",
};

/* An ordinary user cannot read these anyway, but root could. */
static const char *const system_secrets[] = {
	"/etc/shadow",	 "/etc/shadow-", "/etc/gshadow",
	"/etc/gshadow-", "/etc/ssh",	 "/etc/ssl/private",
};

static const char *const passed_variables[] = { "TERM", "LANG", "LC_ALL", "TZ", "USER" };

static const struct mount_config internal_mounts[] = {
	{ BOOT_MOUNT_INTERNAL, "/", "tmpfs", "tmpfs", "mode=755", MS_RDONLY | MS_NOSUID },
	{ BOOT_MOUNT_INTERNAL, "/proc", "proc", "proc", "", MS_NOSUID | MS_NOEXEC },
	{ BOOT_MOUNT_INTERNAL, "/sys", "sysfs", "sysfs", "", MS_RDONLY | MS_NOSUID | MS_NOEXEC },
	{ BOOT_MOUNT_INTERNAL, "/dev", "tmpfs", "tmpfs", "mode=755", MS_NOSUID },
	{ BOOT_MOUNT_INTERNAL, "/dev/pts", "devpts", "devpts", "ptmxmode=0666,mode=0620",
	  MS_NOSUID },
	{ BOOT_MOUNT_INTERNAL, "/dev/shm", "tmpfs", "shm", "mode=1777", MS_NOSUID | MS_NODEV },
	{ BOOT_MOUNT_INTERNAL, "/tmp", "tmpfs", "tmpfs", "mode=1777", MS_NOSUID | MS_NODEV },
	{ BOOT_MOUNT_INTERNAL, "/var/tmp", "tmpfs", "tmpfs", "mode=1777", MS_NOSUID | MS_NODEV },
};

static struct strings read_only_paths, writable_paths, variables;

static const char *resolve(const char *path)
{
	scoped_free char *resolved = realpath(path, NULL);

	return resolved ? arena_printf("%s", resolved) : NULL;
}

/* Keeps the table in order of depth, so that no mount hides one that lies within it. */
static void add_mount(struct config *config, struct mount_config mount)
{
	size_t at = config->mount_count++;

	for (; at && strlen(config->mounts[at - 1].destination) > strlen(mount.destination); at--)
		config->mounts[at] = config->mounts[at - 1];
	config->mounts[at] = mount;
}

static void add_export(struct config *config, const char *path, unsigned long flags)
{
	add_mount(config, (struct mount_config){ BOOT_MOUNT_EXPORT, path, .source = path,
						 .flags = flags | MS_REC | MS_NOSUID | MS_NODEV });
}

static void add_system_directory(struct config *config, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlink(path, target, sizeof(target) - 1) > 0)
		add_mount(config, (struct mount_config){ BOOT_MOUNT_SYMLINK, path,
							 .source = arena_printf("%s", target) });
	else if (!access(path, X_OK))
		add_export(config, path, MS_RDONLY);
}

static bool is_kernel_directory(const char *path)
{
	return !strcmp(path, "/") || pathname_is_within(path, "/proc") ||
	       pathname_is_within(path, "/sys") || !strcmp(path, "/dev");
}

static int add_shares(struct config *config, const struct strings *paths, unsigned long flags)
{
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = resolve(paths->items[i]);

		if (!path)
			return fail_errno("cannot share %s", paths->items[i]);
		if (is_kernel_directory(path))
			return fail("cannot share %s, which the sandbox has its own of; name a "
				    "directory within it",
				    path);
		add_export(config, path, flags);
	}
	return 0;
}

static bool is_shared(const struct config *config, const char *path)
{
	for (size_t i = 0; i < config->mount_count; i++)
		if (config->mounts[i].kind == BOOT_MOUNT_EXPORT &&
		    !strcmp(path, config->mounts[i].destination))
			return true;
	return false;
}

static const char *find_home(void)
{
	const char *home = resolve(getenv("HOME") ?: "");

	if (!home) {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? resolve(user->pw_dir) : NULL;
	}
	return home && !is_kernel_directory(home) ? home : FALLBACK_HOME;
}

/* Gives the directory to start in. Sharing one that holds the home would give that away. */
static const char *add_working_directory(struct config *config, const char *home)
{
	const char *here = resolve(".");

	if (!here) {
		failure_record_errno("cannot find the current directory");
		return NULL;
	}
	if (is_shared(config, here))
		return here;
	if (is_kernel_directory(here) || pathname_is_within(home, here)) {
		log_warning("%s is not shared, since it holds your home or the system; run from a "
			    "project's directory, or name what to share with --ro or --rw",
			    here);
		return home;
	}
	add_export(config, here, 0);
	return here;
}

static int add_mounts(struct config *config, const char *home)
{
	config->mounts = arena_array(struct mount_config,
				     ARRAY_SIZE(internal_mounts) + ARRAY_SIZE(system_directories) +
					     read_only_paths.count + writable_paths.count + 2);
	if (!config->mounts)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(internal_mounts); i++)
		add_mount(config, internal_mounts[i]);
	for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
		add_system_directory(config, system_directories[i]);
	if (add_shares(config, &read_only_paths, MS_RDONLY) ||
	    add_shares(config, &writable_paths, 0))
		return -1;
	if (!is_shared(config, home))
		add_mount(config,
			  (struct mount_config){
				  BOOT_MOUNT_INTERNAL, home, "tmpfs", "tmpfs",
				  arena_printf("mode=700,uid=%u,gid=%u", geteuid(), getegid()),
				  MS_NOSUID | MS_NODEV });
	config->process.directory = add_working_directory(config, home);
	for (size_t i = 0; !geteuid() && i < ARRAY_SIZE(system_secrets); i++)
		strings_add(&config->masked_paths, system_secrets[i]);
	return failure_status();
}

/* `entry` is NAME=VALUE, or a NAME whose value is ours. */
static void add_variable(struct process_config *process, const char *entry)
{
	if (strchr(entry, '='))
		environment_set(&process->environment, entry);
	else if (getenv(entry))
		environment_set(&process->environment, arena_printf("%s=%s", entry, getenv(entry)));
}

static int describe_command(struct process_config *process, char **operands, const char *home)
{
	struct boot_identity *identity = &process->identity;
	int group_count = max(getgroups(0, NULL), 0);

	for (; *operands; operands++)
		strings_add(&process->arguments, *operands);
	add_variable(process, "PATH=" SYSTEM_PATH);
	environment_set(&process->environment, arena_printf("HOME=%s", home));
	for (size_t i = 0; i < ARRAY_SIZE(passed_variables); i++)
		add_variable(process, passed_variables[i]);
	for (size_t i = 0; i < variables.count; i++)
		add_variable(process, variables.items[i]);

	*identity =
		(struct boot_identity){ geteuid(), getegid(), umask(0), .no_new_privileges = true };
	umask(identity->umask);
	if (!identity->uid)
		identity->bounding = identity->permitted = identity->effective = ROOT_CAPABILITIES;
	process->groups = arena_array(gid_t, group_count);
	if (process->groups)
		process->group_count = max(getgroups(group_count, process->groups), 0);
	return failure_status();
}

static int describe_namespaces(struct namespaces_config *namespaces)
{
	/* The gofer refuses to make sockets, so a network namespace would add only its cost. */
	namespaces->created = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
	if (!geteuid())
		return 0;
	namespaces->created |= CLONE_NEWUSER;
	namespaces->single_id = true;
	namespaces->uid_map = arena_printf("%u %u 1\n", geteuid(), geteuid());
	namespaces->gid_map = arena_printf("%u %u 1\n", getegid(), getegid());
	return failure_status();
}

/* Hosts forbid namespaces in many ways, some of which show only at the first mount. */
static int launch_with_what_works(struct launch *launch, struct config *config)
{
	if (!sandbox_launch(launch))
		return 0;
	if (launch->reached_sandbox)
		return -1;
	log_debug("going on without namespaces: %s", failure_message());
	failure_clear();
	config->namespaces = (struct namespaces_config){ 0 };
	return sandbox_launch(launch);
}

/* As env(1) and shells do. */
static int status_for_failure(void)
{
	enum {
		CANNOT_RUN = 126,
		NOT_FOUND = 127
	};
	const char *message = failure_message();

	if (strncmp(message, "exec: ", strlen("exec: ")) != 0)
		return -1;
	return strstr(message, "not found") || strstr(message, "no such file") ? NOT_FOUND
									       : CANNOT_RUN;
}

static int run_do(char **operands)
{
	struct config config = { .ordinary_init = true };
	const char *home = find_home();
	struct stdio stdio;
	struct launch launch = { &config, &stdio };
	int signals = foreground_prepare();

	if (signals < 0 || add_mounts(&config, home) ||
	    describe_command(&config.process, operands, home) ||
	    describe_namespaces(&config.namespaces) ||
	    stdio_prepare(&stdio, &config.process, &(struct stdio_request){ 0 }))
		return -1;
	if (launch_with_what_works(&launch, &config))
		return status_for_failure();
	if (control_notify(launch.control, (struct control_request){ .kind = CONTROL_START }))
		return -1;
	return foreground_wait(signals, &launch, &stdio);
}

static const struct flag do_flags[] = {
	{ "ro", .list = &read_only_paths, .argument = "PATH", "also share PATH, read-only" },
	{ "rw", .list = &writable_paths, .argument = "PATH", "also share PATH, writable" },
	{ "env", .list = &variables, .argument = "NAME[=VALUE]", "set a variable, or pass ours on",
	  .letter = 'e' },
	{ "strace", .on = &options.boot.strace, .help = "print each guest syscall" },
	{ 0 },
};

const struct command command_do = {
	"do",
	"[--] COMMAND...",
	"run a command from the host's files, with only this directory writable",
	"picket do -- sh -c 'cc hello.c && ./a.out'",
	1,
	ANY_NUMBER,
	.failure_status = 125,
	.flags = do_flags,
	.run = run_do,
};
