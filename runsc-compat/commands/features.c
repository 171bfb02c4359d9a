/* features: what a config.json may ask for, as the OCI specification lays it out. */
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/hooks.h"

static json_t *seccomp_features(void)
{
	return json_pack("{sb so so s[s] so so}", "enabled", true, "actions",
			 named_value_list(seccomp_actions), "operators",
			 named_value_list(seccomp_operators), "archs", "SCMP_ARCH_X86_64",
			 "knownFlags", named_value_list(seccomp_flags), "supportedFlags",
			 named_value_list(seccomp_flags));
}

static json_t *linux_features(void)
{
	return json_pack("{so so s{sb sb sb sb} so s{sb} s{sb} s{sb} s{s{sb}}}", "namespaces",
			 named_value_list(namespace_names), "capabilities",
			 named_value_list(capability_names), "cgroup", "v1", true, "v2", true,
			 "systemd", true, "systemdUser", true, "seccomp", seccomp_features(),
			 "apparmor", "enabled", false, "selinux", "enabled", false, "intelRdt",
			 "enabled", false, "mountExtensions", "idmap", "enabled", false);
}

static int run_features(char **operands)
{
	return document_print(json_pack("{ss ss so so so}", "ociVersionMin", "1.0.0",
					"ociVersionMax", OCI_VERSION, "hooks",
					named_value_list(hook_names), "mountOptions",
					mount_option_list(), "linux", linux_features()),
			      true);
}

const struct command command_features = {
	"features",	     "", "print what a config.json may ask for", "picket features", 0, 0,
	.run = run_features,
};
