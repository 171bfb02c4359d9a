#include "sentry/fs/dev/dev.h"
#include "sentry/fs/device.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"

/* What the OCI runtime specification asks for. */
static const struct node {
	const char *path;
	unsigned major, minor;
	const char *link_target;
} nodes[] = {
	{ "/dev/null", MEMORY_MAJOR, NULL_MINOR },
	{ "/dev/zero", MEMORY_MAJOR, ZERO_MINOR },
	{ "/dev/full", MEMORY_MAJOR, FULL_MINOR },
	{ "/dev/random", MEMORY_MAJOR, RANDOM_MINOR },
	{ "/dev/urandom", MEMORY_MAJOR, URANDOM_MINOR },
	{ "/dev/tty", TERMINAL_MAJOR, TTY_MINOR },
	{ "/dev/ptmx", .link_target = "pts/ptmx" },
	{ "/dev/fd", .link_target = "/proc/self/fd" },
	{ "/dev/stdin", .link_target = "/proc/self/fd/0" },
	{ "/dev/stdout", .link_target = "/proc/self/fd/1" },
	{ "/dev/stderr", .link_target = "/proc/self/fd/2" },
};

static int make_node(struct task *task, const struct node *node)
{
	if (node->link_target)
		return vfs_symlink(task, node->link_target, AT_FDCWD, node->path);
	return vfs_mknod(task, AT_FDCWD, node->path, S_IFCHR | 0666,
			 makedev(node->major, node->minor), NULL);
}

int devices_populate(void)
{
	for (size_t index = 0; index < ARRAY_SIZE(nodes); index++) {
		int error = make_node(vfs_boot_task(), &nodes[index]);

		if (error && error != -EEXIST)
			return error;
	}
	return 0;
}
