/* The root, the mounts and the devices of a config.json. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/config/config.h"
#include "runsc-compat/options.h"

#define MOUNTS_MAX 4096

/* The sentry applies a mount's flags to all that is under it, so "ro" and "rro" are the same. */
/* clang-format off */
static const struct named_value setting_options[] = {
	{ "bind", MS_BIND }, { "rbind", MS_BIND | MS_REC },
	{ "ro", MS_RDONLY }, { "rro", MS_RDONLY },
	{ "nosuid", MS_NOSUID }, { "rnosuid", MS_NOSUID },
	{ "nodev", MS_NODEV }, { "rnodev", MS_NODEV },
	{ "noexec", MS_NOEXEC }, { "rnoexec", MS_NOEXEC },
	{ "nosymfollow", MS_NOSYMFOLLOW }, { "rnosymfollow", MS_NOSYMFOLLOW },
	{ "noatime", MS_NOATIME }, { "rnoatime", MS_NOATIME },
	{ "nodiratime", MS_NODIRATIME }, { "rnodiratime", MS_NODIRATIME },
	{ "relatime", MS_RELATIME }, { "rrelatime", MS_RELATIME },
	{ "strictatime", MS_STRICTATIME }, { "rstrictatime", MS_STRICTATIME },
	{ "sync", MS_SYNCHRONOUS }, { "dirsync", MS_DIRSYNC }, { "lazytime", MS_LAZYTIME },
	{ "silent", MS_SILENT }, { "defaults", 0 }, { "tmpcopyup", MOUNT_COPY_UP },
	{ 0 }
};

static const struct named_value clearing_options[] = {
	{ "rw", MS_RDONLY }, { "rrw", MS_RDONLY },
	{ "suid", MS_NOSUID }, { "rsuid", MS_NOSUID },
	{ "dev", MS_NODEV }, { "rdev", MS_NODEV },
	{ "exec", MS_NOEXEC }, { "rexec", MS_NOEXEC },
	{ "symfollow", MS_NOSYMFOLLOW }, { "rsymfollow", MS_NOSYMFOLLOW },
	{ "atime", MS_NOATIME }, { "ratime", MS_NOATIME },
	{ "diratime", MS_NODIRATIME }, { "rdiratime", MS_NODIRATIME },
	{ "norelatime", MS_RELATIME }, { "nostrictatime", MS_STRICTATIME },
	{ "async", MS_SYNCHRONOUS }, { "nolazytime", MS_LAZYTIME }, { "loud", MS_SILENT },
	{ "notmpcopyup", MOUNT_COPY_UP },
	{ 0 }
};

static const struct named_value propagation_options[] = {
	{ "rprivate", MS_PRIVATE | MS_REC }, { "private", MS_PRIVATE },
	{ "rslave", MS_SLAVE | MS_REC }, { "slave", MS_SLAVE },
	{ "rshared", MS_SHARED | MS_REC }, { "shared", MS_SHARED },
	{ "runbindable", MS_UNBINDABLE | MS_REC }, { "unbindable", MS_UNBINDABLE },
	{ 0 }
};

static const struct named_value internal_types[] = {
	{ "tmpfs" }, { "proc" }, { "sysfs" }, { "devpts" }, { "mqueue" }, { "cgroup" },
	{ "cgroup2" }, { 0 }
};

static const struct named_value device_types[] = {
	{ "c", S_IFCHR }, { "u", S_IFCHR }, { "b", S_IFBLK }, { "p", S_IFIFO }, { 0 }
};
/* clang-format on */

json_t *mount_option_list(void)
{
	json_t *names = named_value_list(setting_options);
	json_auto_t *clearing = named_value_list(clearing_options);
	json_auto_t *propagation = named_value_list(propagation_options);

	json_array_extend(names, clearing);
	json_array_extend(names, propagation);
	return names;
}

static void read_options(struct node list, struct mount_config *mount)
{
	struct strings options = node_strings(list);
	const struct named_value *known;
	size_t room = 1;

	for (size_t i = 0; i < options.count; i++)
		room += strlen(options.items[i]) + 1;

	char *data = arena_array(char, room), *end = data;

	mount->data = data;
	for (size_t i = 0; i < options.count && !failure_message(); i++) {
		const char *option = options.items[i];

		if ((known = named_value_find(setting_options, option)))
			mount->flags |= known->value;
		else if ((known = named_value_find(clearing_options, option)))
			mount->flags &= ~known->value;
		else if ((known = named_value_find(propagation_options, option)))
			mount->propagation = known->value;
		else if (!strcmp(option, "idmap") || !strcmp(option, "ridmap"))
			node_complain(node_at(list, i),
				      "asks for an id-mapped mount, which Picket lacks");
		else
			end = stpcpy(stpcpy(end, end > data ? "," : ""), option);
	}
}

/* A host path, which may be relative to the bundle. */
static const char *read_source(struct node node, const char *bundle, struct stat *status)
{
	const char *given = node_required_string(node);
	const char *path = given[0] == '/' ? given : arena_printf("%s/%s", bundle, given);

	if (!given[0])
		node_complain(node, "must not be empty");
	if (!path || !stat(path, status))
		return path;
	if (errno == ENOENT)
		node_complain(node, "\"%.300s\" does not exist; create it or correct the path",
			      path);
	else
		failure_record_errno("%s: %s \"%.300s\"", node.file, node.place, path);
	return path;
}

/* Those that the sentry has of its own: null, zero, full, random, urandom, tty and ptmx. */
static bool is_standard_device(mode_t mode, unsigned major, unsigned minor)
{
	static const unsigned char numbers[][2] = { { 1, 3 }, { 1, 5 }, { 1, 7 }, { 1, 8 },
						    { 1, 9 }, { 5, 0 }, { 5, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (S_ISCHR(mode) && major == numbers[i][0] && minor == numbers[i][1])
			return true;
	return false;
}

static void check_device(struct node node, const char *path, mode_t mode, dev_t number)
{
	if ((S_ISCHR(mode) || S_ISBLK(mode)) &&
	    !is_standard_device(mode, major(number), minor(number)))
		node_complain(node,
			      "\"%.200s\" is a host device, which a sandbox cannot use; run "
			      "without --device or --privileged",
			      path);
}

static void read_bind(struct node node, const char *bundle, struct mount_config *mount)
{
	struct node source = node_get(node, "source");
	struct stat status = { 0 };

	mount->kind = BOOT_MOUNT_EXPORT;
	mount->source = read_source(source, bundle, &status);
	check_device(source, mount->source, status.st_mode, status.st_rdev);
}

/*
 * Where an engine may not mount these afresh (rootless, or in a shared namespace), it binds the
 * host's. The sentry's own take their place, since the host's would describe the wrong kernel.
 */
static const char *internal_type_for_bind(const char *destination)
{
	static const char *const places[][2] = {
		{ "/proc", "proc" },
		{ "/sys", "sysfs" },
		{ "/sys/fs/cgroup", "cgroup" },
		{ "/dev/pts", "devpts" },
		{ "/dev/mqueue", "mqueue" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (!strcmp(destination, places[i][0]))
			return places[i][1];
	return NULL;
}

static int read_mount(struct node node, const char *bundle, struct mount_config *mount)
{
	struct node place = node_get(node, "destination"), type = node_get(node, "type");
	char *destination = arena_printf("/%s", node_required_string(place));

	if (!destination)
		return -1;
	pathname_clean(destination);
	if (!destination[1] || strlen(destination) >= PATH_MAX)
		return node_fail(place, "must be a path below the root, of under %d bytes",
				 PATH_MAX);
	if (node_length(node_get(node, "uidMappings")) ||
	    node_length(node_get(node, "gidMappings")))
		return node_fail(node, "asks for an id-mapped mount, which Picket lacks");

	mount->destination = destination;
	mount->kind = BOOT_MOUNT_INTERNAL;
	mount->type = node_string(type, "");
	mount->source = node_string(node_get(node, "source"), "none");
	read_options(node_get(node, "options"), mount);
	if (!(mount->flags & MS_BIND) && strcmp(mount->type, "bind") != 0) {
		if (!named_value_find(internal_types, mount->type))
			return node_fail(type,
					 "\"%.64s\" is not a file system that Picket has; mount it "
					 "on the host and bind it",
					 mount->type);
	} else if (internal_type_for_bind(destination)) {
		mount->source = mount->type = internal_type_for_bind(destination);
		mount->data = "";
	} else {
		read_bind(node, bundle, mount);
	}
	return failure_status();
}

static int read_root(struct node node, const char *bundle, struct mount_config *root)
{
	struct node path = node_get(node, "path");
	struct stat status = { 0 };

	*root = (struct mount_config){
		.kind = BOOT_MOUNT_EXPORT,
		.destination = "/",
		.source = read_source(path, bundle, &status),
		.flags = MS_REC | (node_bool(node_get(node, "readonly")) ? MS_RDONLY : 0),
	};
	if (options.root_overlay && !(root->flags & MS_RDONLY)) {
		root->flags |= MS_RDONLY | MOUNT_OVERLAY_IN_MEMORY;
		root->data = options.root_overlay;
	}
	if (!S_ISDIR(status.st_mode))
		return node_fail(path, "must name a directory");
	return failure_status();
}

/* The standard devices need somewhere to be that is not the host's. */
static void ensure_dev(struct config *config)
{
	struct mount_config *rest = config->mounts + 1;

	for (size_t i = 1; i < config->mount_count; i++)
		if (!strcmp(config->mounts[i].destination, "/dev"))
			return;
	memmove(rest + 1, rest, (config->mount_count++ - 1) * sizeof(*rest));
	*rest = (struct mount_config){ BOOT_MOUNT_INTERNAL, "/dev",   "tmpfs", "tmpfs",
				       "mode=755",	    MS_NOSUID };
}

int config_read_mounts(struct node root, struct config *config)
{
	struct node list = node_get(root, "mounts");
	struct node propagation = node_get(node_get(root, "linux"), "rootfsPropagation");
	size_t count = node_length(list);

	if (count > MOUNTS_MAX)
		return node_fail(list, "has more than the limit of %d entries", MOUNTS_MAX);
	config->mounts = arena_array(struct mount_config, count + 2);
	if (!config->mounts || read_root(node_get(root, "root"), config->bundle, config->mounts))
		return -1;
	for (size_t i = 0; i < count; i++)
		if (read_mount(node_at(list, i), config->bundle, &config->mounts[i + 1]))
			return -1;
	config->mount_count = count + 1;
	ensure_dev(config);
	if (node_string(propagation, "")[0])
		config->mounts->propagation = node_choice(propagation, propagation_options);
	return failure_status();
}

int config_read_devices(struct node list, struct config *config)
{
	config->device_count = node_length(list);
	if (config->device_count > MOUNTS_MAX)
		return node_fail(list, "has more than the limit of %d entries", MOUNTS_MAX);
	config->devices = arena_array(struct device_config, config->device_count);
	for (size_t i = 0; i < config->device_count && !failure_message(); i++) {
		struct device_config *device = &config->devices[i];
		struct node node = node_at(list, i);

		device->path = node_required_string(node_get(node, "path"));
		device->mode = node_choice(node_get(node, "type"), device_types) |
			       (node_u32(node_get(node, "fileMode"), 0666) & 0777);
		device->major = node_u32(node_get(node, "major"), 0);
		device->minor = node_u32(node_get(node, "minor"), 0);
		device->uid = node_u32(node_get(node, "uid"), 0);
		device->gid = node_u32(node_get(node, "gid"), 0);
		if (device->path[0] != '/')
			node_complain(node_get(node, "path"), "must be an absolute path");
		check_device(node, device->path, device->mode,
			     makedev(device->major, device->minor));
	}
	return failure_status();
}
