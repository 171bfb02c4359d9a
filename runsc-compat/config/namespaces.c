/* The namespaces and id maps of a config.json. */
#include <sched.h>

#include "base/text.h"
#include "host/failure.h"
#include "runsc-compat/config/config.h"

const struct named_value namespace_names[] = {
	{ "pid", CLONE_NEWPID },       { "network", CLONE_NEWNET }, { "mount", CLONE_NEWNS },
	{ "ipc", CLONE_NEWIPC },       { "uts", CLONE_NEWUTS },	    { "user", CLONE_NEWUSER },
	{ "cgroup", CLONE_NEWCGROUP }, { "time", CLONE_NEWTIME },   { 0 },
};

static const char *read_id_map(struct node list)
{
	scoped_text struct text map = { 0 };

	for (size_t i = 0; i < node_length(list); i++) {
		struct node range = node_at(list, i);

		text_printf(&map, "%u %u %u\n", node_u32(node_get(range, "containerID"), 0),
			    node_u32(node_get(range, "hostID"), 0),
			    node_u32(node_get(range, "size"), 0));
	}
	return map.length ? arena_printf("%s", map.bytes) : NULL;
}

static int read_namespace(struct node node, struct namespaces_config *namespaces)
{
	int type = (int)node_choice(node_get(node, "type"), namespace_names);
	const char *path = node_string(node_get(node, "path"), "");

	if ((namespaces->created | namespaces->joined) & type)
		return node_fail(node, "repeats an earlier type");
	if (!path[0]) {
		namespaces->created |= type;
		return failure_status();
	}
	if (type == CLONE_NEWNS || type == CLONE_NEWTIME)
		return node_fail(node,
				 "joins a namespace that a sandbox cannot share; remove its path");
	namespaces->joined |= type;
	namespaces->paths[namespaces->path_count++] = (struct namespace_path){ type, path };
	return failure_status();
}

int config_read_namespaces(struct node platform, struct namespaces_config *namespaces)
{
	struct node list = node_get(platform, "namespaces");

	namespaces->paths = arena_array(struct namespace_path, ARRAY_SIZE(namespace_names));
	if (!namespaces->paths)
		return -1;
	for (size_t i = 0; i < node_length(list); i++)
		if (read_namespace(node_at(list, i), namespaces))
			return -1;
	if (!(namespaces->created & CLONE_NEWPID))
		return node_fail(list,
				 "asks for a shared pid namespace, but each sandbox has its own "
				 "kernel; give the container a pid namespace of its own");

	/* The gofer always has its own mounts. The guest has the host's time, not its cgroups. */
	namespaces->created =
		(namespaces->created | CLONE_NEWNS) & ~(CLONE_NEWCGROUP | CLONE_NEWTIME);

	namespaces->uid_map = read_id_map(node_get(platform, "uidMappings"));
	namespaces->gid_map = read_id_map(node_get(platform, "gidMappings"));
	if (namespaces->created & CLONE_NEWUSER && !(namespaces->uid_map && namespaces->gid_map))
		return node_fail(list,
				 "has a new user namespace; add linux.uidMappings and gidMappings");
	if ((namespaces->uid_map || namespaces->gid_map) &&
	    !((namespaces->created | namespaces->joined) & CLONE_NEWUSER))
		return node_fail(list, "needs a user namespace for the id mappings; add one");
	return failure_status();
}
