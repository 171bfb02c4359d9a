#include "runsc-compat/options.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/server/net.h"
#include "host/failure.h"
#include "host/files.h"
#include "host/flags.h"
#include "runsc-compat/document.h"
#include "runsc-compat/workspace/record.h"

struct options options = { .log_fd = -1, .debug_log_fd = -1 };

static const char *log_path, *log_format = "text", *debug_log_path, *platform, *network = "sandbox";
static const char *rootless = "auto", *overlay = "none", *host_sockets = "all", *ignored;
static bool debug, wants_help, wants_version, ignored_switch;

static const struct flag flags[] = {
	{ "root", .text = &options.root, "DIR", "where containers' state is kept" },
	{ "platform", .text = &platform, "NAME", "seccomp (the default), notify or ptrace" },
	{ "no-patch", .on = &options.boot.no_patch, .help = "do not patch guest syscall sites" },
	{ "strace", .on = &options.boot.strace, .help = "print each guest syscall" },
	{ "profile", .on = &options.boot.profile,
	  .help = "at the end, say where the time in syscalls went" },
	{ "network", .text = &network, "MODE", "none leaves a container only a private loopback" },
	{ "host-uds", .text = &host_sockets, "MODE",
	  "Unix sockets on mounts: all, open, create, none" },
	{ "overlay2", .text = &overlay, .argument = "MODE",
	  "root:memory keeps writes to a container's root in memory" },
	{ "policy", .text = &options.policy_file, "FILE", "apply this policy to the sandbox" },
	{ "policy-dir", .text = &options.policy_directory, "DIR",
	  "the policies that an annotation may pick from" },
	{ "log", .text = &log_path, "FILE", "append messages to FILE" },
	{ "log-format", .text = &log_format, "FORMAT", "text or json" },
	{ "debug", .on = &debug, .help = "log more" },
	{ "debug-log", .text = &debug_log_path, "PATH", "the sandbox's own log: a file, or DIR/" },
	{ "systemd-cgroup", .on = &options.systemd_cgroup, .help = "let systemd make the cgroups" },
	{ "ignore-cgroups", .on = &options.ignore_cgroups, .help = "make no cgroups" },
	{ "rootless", .text = &rootless, "BOOL", "do without a cgroup that cannot be made",
	  .implied = "true" },
	{ "version", .on = &wants_version, .help = "print the version", .letter = 'v' },
	{ "help", .on = &wants_help, .help = "print this", .letter = 'h' },
	/* From runsc and runc. Picket always behaves as their most compatible setting does. */
	{ "file-access", .text = &ignored },
	{ "file-access-mounts", .text = &ignored },
	{ "host-fifo", .text = &ignored },
	{ "debug-log-format", .text = &ignored },
	{ "criu", .text = &ignored },
	{ "directfs", .on = &ignored_switch },
	{ "oci-seccomp", .on = &ignored_switch },
	{ 0 },
};

static const struct named_value platforms[] = {
	{ "seccomp", BOOT_PLATFORM_SECCOMP },
	{ "notify", BOOT_PLATFORM_NOTIFY },
	{ "ptrace", BOOT_PLATFORM_PTRACE },
	{ "systrap", BOOT_PLATFORM_DEFAULT },
	{ 0 },
};
static const struct named_value networks[] = { { "sandbox" }, { "host" }, { "none", true }, { 0 } };
static const struct named_value socket_modes[] = {
	{ "all", GOFER_NET_CONNECT_FILES | GOFER_NET_BIND_FILES },
	{ "open", GOFER_NET_CONNECT_FILES },
	{ "none", 0 },
	{ "create", GOFER_NET_BIND_FILES },
	{ 0 },
};
static const struct named_value log_formats[] = { { "text" }, { "json", true }, { 0 } };
static const struct named_value rootless_modes[] = {
	{ "auto" }, { "false" }, { "true", 1 }, { 0 }
};

static unsigned long choose(const char *flag, const char *name, const struct named_value *table)
{
	const struct named_value *entry = named_value_find(table, name);

	if (entry)
		return entry->value;

	const char *names = table->name;

	while ((++table)->name)
		names = arena_printf("%s%s%s", names, table[1].name ? ", " : " or ", table->name)
				?: names;
	failure_record("--%s cannot be \"%s\"; use %s", flag, name, names);
	return 0;
}

/* Root in a user namespace, as under rootless Podman, is not root on the host. */
static bool is_host_root(void)
{
	char map[64];

	return geteuid() == 0 &&
	       (small_file_read(AT_FDCWD, "/proc/self/uid_map", map, sizeof(map)) < 0 ||
		strstr(map, " 4294967295"));
}

static const char *default_root(bool host_root)
{
	const char *runtime_directory = getenv("XDG_RUNTIME_DIR");

	if (!host_root && runtime_directory && runtime_directory[0] == '/')
		return arena_printf("%s/picket", runtime_directory);
	return geteuid() ? workspace_spare_root() ?: "/run/picket" : "/run/picket";
}

static int open_log(const char *path)
{
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0644) : -1;

	return fd < 0 && path ? fail_errno("cannot open the log %s", path) : fd;
}

static int open_debug_log(const char *path)
{
	if (!path || !path[0])
		return -1;
	if (path[strlen(path) - 1] != '/')
		return open_log(path);
	if (make_directories(path, 0755))
		return fail_errno("cannot make the log directory %s", path);
	return open_log(arena_printf("%spicket.log", path));
}

static void configure_logs(void)
{
	options.boot.log_level = debug || debug_log_path ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING;
	options.boot.log_json = choose("log-format", log_format, log_formats);
	options.log_fd = open_log(log_path && log_path[0] ? log_path : NULL);
	options.debug_log_fd = open_debug_log(debug_log_path);
	log_configure(options.log_fd >= 0 ? options.log_fd : STDERR_FILENO,
		      debug ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING, options.boot.log_json);
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* none, or root:MEDIUM[,size=SIZE]. Whichever medium is named, the overlay is in memory. */
static void read_overlay(const char *value)
{
	const char *rest = strchrnul(value, ',');
	const char *medium = arena_printf("%.*s", (int)(rest - value), value) ?: "";

	if (!strcmp(value, "none"))
		return;
	if (starts_with(value, "all:"))
		failure_record(
			"--overlay2=%s would hide writes from volumes, which Picket never does; "
			"mount them read-only instead",
			value);
	else if ((strcmp(medium, "root:memory") != 0 && strcmp(medium, "root:self") != 0 &&
		  !starts_with(medium, "root:dir=/")) ||
		 (rest[0] && (!starts_with(rest, ",size=") || strchr(rest + 1, ','))))
		failure_record(
			"--overlay2=%s is not understood; use none, root:memory or root:memory,size=SIZE",
			value);
	else
		options.root_overlay = rest + (rest[0] == ',');
}

int options_parse(int *argc, char ***argv, bool *help, bool *version)
{
	int status = flags_parse(flags, true, argc, argv);
	bool host_root = is_host_root();

	configure_logs();
	if (status)
		return -1;
	*help = wants_help;
	*version = wants_version;
	options.root = options.root ?: default_root(host_root);
	options.no_network = choose("network", network, networks);
	options.host_sockets = choose("host-uds", host_sockets, socket_modes);
	options.rootless = choose("rootless", rootless, rootless_modes) ||
			   (!strcmp(rootless, "auto") && !host_root);
	if (platform)
		options.boot.platform = choose("platform", platform, platforms);
	read_overlay(overlay);
	return failure_status();
}

void options_print_help(void)
{
	flags_print_help(flags);
}
