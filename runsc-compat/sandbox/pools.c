#include "runsc-compat/sandbox/pools.h"

#include <string.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/server/server.h"

static bool is_in_memory(const struct mount_config *mount)
{
	return mount->kind == BOOT_MOUNT_INTERNAL ? !strcmp(mount->type, "tmpfs")
						  : mount->flags & MOUNT_OVERLAY_IN_MEMORY;
}

/* Finds the option that counts, which is the last. Cuts `options` up. */
static bool find_size(char *options, const char **name, const char **value)
{
	*name = NULL;
	for (char *option; (option = strsep(&options, ","));) {
		const char *key = strsep(&option, "=");

		if (option && (!strcmp(key, "size") || !strcmp(key, "nr_blocks"))) {
			*name = key;
			*value = option;
		}
	}
	return *name;
}

/* Gives its root, attached nowhere, or -1 and errno. */
static int make_pool(const char *name, const char *value)
{
	scoped_close int context = fsopen("tmpfs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, name, value, 0) ||
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID);
}

void pools_create(const struct config *config)
{
	for (size_t i = 0; i < config->mount_count; i++) {
		const struct mount_config *mount = &config->mounts[i];
		scoped_free char *options = is_in_memory(mount) ? strdup(mount->data ?: "") : NULL;
		const char *name, *value;

		if (!find_size(options, &name, &value))
			continue;

		int pool = make_pool(name, value);

		if (pool < 0 || gofer_pool_add(pool, i))
			log_debug("a mapping can take %s past its size: %s", mount->destination,
				  strerror(errno));
	}
}
