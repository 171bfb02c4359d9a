/* spec: a config.json to start from. */
#include <unistd.h>

#include "host/failure.h"
#include "runsc-compat/commands/commands.h"

static const char *bundle = ".";
static bool rootless;

static json_t *example_process(char **operands)
{
	json_auto_t *capabilities =
		json_pack("[sss]", "CAP_AUDIT_WRITE", "CAP_KILL", "CAP_NET_BIND_SERVICE");
	json_t *arguments = *operands ? json_array() : json_pack("[s]", "sh");
	bool terminal = !*operands;

	for (; *operands; operands++)
		if (json_array_append_new(arguments, json_string(*operands)))
			failure_record("the argument \"%s\" is not UTF-8, which JSON needs",
				       *operands);
	return json_pack("{sb s{si si} so s[ss] ss s{sO sO sO} s[{ss si si}] sb}", "terminal",
			 terminal, "user", "uid", 0, "gid", 0, "args", arguments, "env",
			 "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
			 "TERM=xterm", "cwd", "/", "capabilities", "bounding", capabilities,
			 "effective", capabilities, "permitted", capabilities, "rlimits", "type",
			 "RLIMIT_NOFILE", "hard", 1024, "soft", 1024, "noNewPrivileges", true);
}

static json_t *example_mounts(void)
{
	static const char *const table[][6] = {
		{ "/proc", "proc", "nosuid", "noexec", "nodev" },
		{ "/dev", "tmpfs", "nosuid", "mode=755", "size=65536k" },
		{ "/dev/pts", "devpts", "nosuid", "noexec", "ptmxmode=0666", "mode=0620" },
		{ "/dev/shm", "tmpfs", "nosuid", "nodev", "mode=1777", "size=65536k" },
		{ "/dev/mqueue", "mqueue", "nosuid", "noexec", "nodev" },
		{ "/sys", "sysfs", "nosuid", "noexec", "nodev", "ro" },
		{ "/sys/fs/cgroup", "cgroup", "nosuid", "noexec", "nodev", "ro" },
	};
	json_t *mounts = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		const char *const *row = table[i];

		json_array_append_new(mounts, json_pack("{ss ss ss s[ssss*]}", "destination",
							row[0], "type", row[1], "source", row[1],
							"options", row[2], row[3], row[4], row[5]));
	}
	return mounts;
}

static json_t *example_id_map(unsigned id)
{
	return rootless ? json_pack("[{si sI si}]", "containerID", 0, "hostID", (json_int_t)id,
				    "size", 1)
			: NULL;
}

static json_t *example_platform(void)
{
	static const char *const types[] = { "pid", "network", "ipc", "uts", "mount", "user" };
	json_t *namespaces = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(types) - !rootless; i++)
		json_array_append_new(namespaces, json_pack("{ss}", "type", types[i]));
	return json_pack("{so so* so* s[s]}", "namespaces", namespaces, "uidMappings",
			 example_id_map(geteuid()), "gidMappings", example_id_map(getegid()),
			 "readonlyPaths", "/proc/sys");
}

static int run_spec(char **operands)
{
	const char *path = arena_printf("%s/config.json", bundle);

	if (!path)
		return -1;
	if (!access(path, F_OK))
		return fail("%s exists; remove it first", path);

	json_auto_t *config = json_pack("{ss so s{ss sb} ss so so}", "ociVersion", OCI_VERSION,
					"process", example_process(operands), "root", "path",
					"rootfs", "readonly", true, "hostname", "picket", "mounts",
					example_mounts(), "linux", example_platform());

	return failure_status() ?: document_save(json_incref(config), path, 0644);
}

static const struct flag spec_flags[] = {
	{ "bundle", .text = &bundle, "DIR", "where to write it (default: here)", .letter = 'b' },
	{ "rootless", .on = &rootless, .help = "for a user who is not root" },
	{ 0 },
};

const struct command command_spec = {
	"spec",
	"[[--] COMMAND...]",
	"write a config.json for the root file system in ./rootfs",
	"picket spec -- echo hello",
	0,
	ANY_NUMBER,
	.flags = spec_flags,
	.run = run_spec,
};
