#include "runsc-compat/config/config.h"

#include <limits.h>
#include <sched.h>
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/hooks.h"

static void check_version(struct node node)
{
	const char *version = node_string(node, "1.");

	if (version[0] && strncmp(version, "1.", 2) != 0)
		node_complain(node, "\"%.32s\" is not supported; Picket reads version 1", version);
}

static const char *read_name(struct node node, const struct config *config)
{
	const char *name = node_string(node, "");

	if (!name[0])
		return NULL;
	if (strlen(name) > HOST_NAME_MAX)
		node_complain(node, "is longer than %d bytes", HOST_NAME_MAX);
	if (!((config->namespaces.created | config->namespaces.joined) & CLONE_NEWUTS))
		node_complain(node, "needs a uts namespace; add one to linux.namespaces");
	return name;
}

static struct strings read_paths(struct node list)
{
	struct strings paths = node_strings(list);

	for (size_t i = 0; i < paths.count; i++)
		if (paths.items[i][0] != '/')
			node_complain(node_at(list, i), "must be an absolute path");
	return paths;
}

static void read_sysctls(struct node object, struct config *config)
{
	struct strings names = node_keys(object);
	int namespaces = config->namespaces.created | config->namespaces.joined;

	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		struct node value = node_get(object, name);

		if (strstr(name, "..") || strstr(name, "//"))
			node_complain(value, "is not the name of a sysctl");
		if (sysctl_is_network(name) && !(namespaces & CLONE_NEWNET))
			node_complain(value, "is not allowed in the host's network namespace");
		strings_add(&config->sysctls, name);
		strings_add(&config->sysctls, node_required_string(value));
	}
}

/* Whatever restricts a container is honoured or refused, never skipped. */
static void refuse_unsupported(struct node platform)
{
	static const char *const fields[] = { "intelRdt", "timeOffsets", "netDevices",
					      "memoryPolicy" };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct node field = node_get(platform, fields[i]);

		if (node_keys(field).count)
			node_complain(field, "is not supported by Picket; remove it");
	}

	struct node domain = node_get(node_get(platform, "personality"), "domain");

	if (strcmp(node_string(domain, "LINUX"), "LINUX") != 0)
		node_complain(domain, "must be \"LINUX\": Picket runs only 64-bit programs");
}

static void check_annotations(struct node object)
{
	struct strings names = node_keys(object);

	for (size_t i = 0; i < names.count; i++)
		node_string(node_get(object, names.items[i]), NULL);
}

static int load_document(const char *bundle, struct config *config, struct node *root)
{
	scoped_free char *directory = realpath(bundle, NULL);

	if (!directory)
		return fail_errno("cannot find the bundle %s", bundle);
	config->bundle = arena_printf("%s", directory);

	const char *path = arena_printf("%s/config.json", directory);

	if (!path || !config->bundle)
		return -1;
	if (access(path, F_OK) && errno == ENOENT)
		return fail("%s does not exist; name the bundle with --bundle, or make one with "
			    "`picket spec`",
			    path);
	if (document_load(path, root))
		return -1;
	root->file = "config.json";
	return 0;
}

int config_load(const char *bundle, struct config *config)
{
	struct node root;

	if (load_document(bundle, config, &root))
		return -1;

	struct node platform = node_get(root, "linux");

	check_version(node_get(root, "ociVersion"));
	if (config_read_process(node_get(root, "process"), &config->process) ||
	    config_read_mounts(root, config) ||
	    config_read_devices(node_get(platform, "devices"), config) ||
	    config_read_namespaces(platform, &config->namespaces) ||
	    config_read_resources(node_get(platform, "resources"), &config->resources))
		return -1;

	config->hostname = read_name(node_get(root, "hostname"), config);
	config->domainname = read_name(node_get(root, "domainname"), config);
	config->masked_paths = read_paths(node_get(platform, "maskedPaths"));
	config->read_only_paths = read_paths(node_get(platform, "readonlyPaths"));
	config->cgroups_path = node_string(node_get(platform, "cgroupsPath"), "");
	config->process_json = node_get(root, "process");
	config->hooks = node_get(root, "hooks");
	config->annotations = node_get(root, "annotations");
	read_sysctls(node_get(platform, "sysctl"), config);
	refuse_unsupported(platform);
	check_annotations(config->annotations);
	/* Compiling takes the longest, so every other fault is found first. */
	if (hooks_check(config->hooks) ||
	    config_read_seccomp(node_get(platform, "seccomp"), &config->seccomp))
		return -1;
	config_warn_of_process(config->process_json);
	return 0;
}
