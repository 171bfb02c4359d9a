/*
 * The guest's tree is put together in the sentry, from exports that need no place on the host. They
 * are attached to a "stage" all the same, because `podman cp` and `podman top` look at a container
 * through its pid's mount namespace. The root's export is a separate copy of the stage, on which
 * nothing is ever mounted, so that no request can lead to the stage's /proc.
 */
#include "runsc-compat/sandbox/rootfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "gofer/server/server.h"
#include "host/failure.h"
#include "host/files.h"

#define LINKS_MAX 40
#define INERT (MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

int detached_filesystem(const char *type, unsigned attributes)
{
	scoped_close int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, attributes | INERT);
}

static bool has_mount_namespace(const struct config *config)
{
	return config->namespaces.created & CLONE_NEWNS;
}

static int clone_tree(const struct mount_config *mount)
{
	unsigned depth = mount->flags & MS_REC ? AT_RECURSIVE : 0;

	return open_tree(AT_FDCWD, mount->source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | depth);
}

/* Before Linux 5.12 this is left to the gofer, which refuses the writes itself. */
static int restrict_tree(int tree, const struct mount_config *mount, unsigned depth)
{
	struct mount_attr attributes = {
		.attr_set = mount->flags & MS_RDONLY ? MOUNT_ATTR_RDONLY : 0,
		.propagation = mount->propagation & MS_PRIVATE,
	};

	if (mount_setattr(tree, "", AT_EMPTY_PATH | depth, &attributes, sizeof(attributes)) &&
	    errno != ENOSYS)
		return fail_errno("cannot apply the options of the mount at %s",
				  mount->destination);
	return 0;
}

static int open_export(const struct config *config, const struct mount_config *mount)
{
	if (mount->memory_file)
		return mount->memory_file;

	scoped_close int tree = has_mount_namespace(config)
					? clone_tree(mount)
					: open(mount->source, O_PATH | O_CLOEXEC);

	if (tree < 0)
		return fail_errno("cannot mount %s at %s", mount->source, mount->destination);
	if (has_mount_namespace(config) && restrict_tree(tree, mount, AT_RECURSIVE))
		return -1;
	return take_fd(&tree);
}

static int open_stage(const struct mount_config *root)
{
	bool exported = root->kind == BOOT_MOUNT_EXPORT;
	scoped_close int stage = exported ? clone_tree(root) : detached_filesystem("tmpfs", 0);

	if (stage < 0 || move_mount(stage, "", AT_FDCWD, exported ? root->source : "/",
				    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS))
		return fail_errno("cannot mount the container's root");
	return take_fd(&stage);
}

int rootfs_open(struct rootfs *rootfs, const struct config *config)
{
	*rootfs = (struct rootfs){ config, arena_array(int, config->mount_count), -1 };
	if (!rootfs->trees)
		return -1;
	/* No mount of ours may show on the host, while the host's may still come and go here. */
	if (has_mount_namespace(config) && mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL))
		return fail_errno("cannot part the container's mounts from the host's");
	for (size_t i = 0; i < config->mount_count; i++)
		if (config->mounts[i].kind == BOOT_MOUNT_EXPORT &&
		    (rootfs->trees[i] = open_export(config, &config->mounts[i])) < 0)
			return -1;
	if (!has_mount_namespace(config))
		return 0;
	if ((rootfs->stage = open_stage(&config->mounts[0])) < 0)
		return -1;
	/*
	 * The gofer keeps a way into /proc. One of its own shows no stranger's process, and has no
	 * part covered or read-only. Where the host refuses one, the host's serves.
	 */
	mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
	return 0;
}

/* The image's links are followed as the guest would follow them, and so cannot lead out of it. */
static int open_in_root(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd;

	/* A mount or a rename anywhere on the host makes a walk through ".." start again. */
	do
		fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return fd;
}

/*
 * Makes the first component of `path` that is missing. If that is a dangling link, rewrites `path`
 * to go by the link's target instead, and returns 1. Else returns 0, or -1 and errno.
 */
static int make_first_missing(int root, char *path, bool directory)
{
	scoped_close int parent = open_in_root(root, "/");
	char prefix[PATH_MAX], target[PATH_MAX] = "";
	size_t start = 0, end = 0;

	for (;;) {
		start = end + strspn(path + end, "/");
		end = start + strcspn(path + start, "/");
		snprintf(prefix, sizeof(prefix), "%.*s", (int)end, path);

		int next = open_in_root(root, prefix);

		if (next < 0)
			break;
		close(parent);
		parent = next;
		if (!path[end])
			return 0;
	}

	const char *name = prefix + start, *rest = path + end;

	if (readlinkat(parent, name, target, sizeof(target) - 1) < 0) {
		mode_t type = directory || rest[strspn(rest, "/")] ? S_IFDIR : S_IFREG;
		int result = type == S_IFDIR ? mkdirat(parent, name, 0755)
					     : mknodat(parent, name, type | 0644, 0);

		return result && errno != EEXIST ? -1 : 0;
	}
	errno = ENAMETOOLONG;
	if (snprintf(prefix, sizeof(prefix), "%.*s%s%s", target[0] == '/' ? 0 : (int)start, path,
		     target, rest) >= PATH_MAX)
		return -1;
	strcpy(path, prefix);
	return 1;
}

/* Gives the file at `destination`, making it and its parents as needed, or -1 and errno. */
static int open_mount_point(int root, const char *destination, bool directory)
{
	char path[PATH_MAX];
	int links = 0;

	snprintf(path, sizeof(path), "%s", destination);
	for (int steps = 0; steps < PATH_MAX && links <= LINKS_MAX; steps++) {
		int fd = open_in_root(root, path);

		if (fd >= 0 || errno != ENOENT)
			return fd;

		int followed = make_first_missing(root, path, directory);

		if (followed < 0)
			return -1;
		links += followed;
	}
	errno = ELOOP;
	return -1;
}

/* True if, after the first `count` mounts, `path` is in a file system of the sentry's own. */
static bool is_inside_sentry(const struct config *config, size_t count, const char *path)
{
	while (count--)
		if (config->mounts[count].kind != BOOT_MOUNT_EXPORT &&
		    pathname_is_within(path, config->mounts[count].destination))
			return true;
	return false;
}

static bool is_directory(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISDIR(status.st_mode);
}

static int attach(int tree, int point)
{
	return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/*
 * Only `podman top` needs it, so a host that refuses loses nothing else. No link is followed, since
 * one could put it inside an export.
 */
static void attach_proc(int stage)
{
	scoped_close int point =
		openat(stage, "proc", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	scoped_close int proc = detached_filesystem("proc", MOUNT_ATTR_RDONLY);

	attach(proc, point);
}

static int place_mount(struct rootfs *rootfs, size_t index)
{
	const struct mount_config *mount = &rootfs->config->mounts[index];
	bool exported = mount->kind == BOOT_MOUNT_EXPORT;
	bool directory = !exported || is_directory(rootfs->trees[index]);
	scoped_close int point = open_mount_point(rootfs->stage, mount->destination, directory);

	if (point < 0)
		return fail_errno("cannot make the mount point %s in the container",
				  mount->destination);
	if (directory != is_directory(point))
		return fail("cannot mount a %s at %s, which is %s directory; correct the mount",
			    directory ? "directory" : "file", mount->destination,
			    directory ? "not a" : "a");
	if (exported && !mount->memory_file && attach(rootfs->trees[index], point))
		return fail_errno("cannot mount %s at %s", mount->source, mount->destination);
	if (!exported && !strcmp(mount->destination, "/proc"))
		attach_proc(rootfs->stage);
	return 0;
}

int rootfs_assemble(struct rootfs *rootfs)
{
	const struct config *config = rootfs->config;
	const char *directory = config->process.directory;

	for (size_t i = 1; i < config->mount_count; i++)
		if (!(config->mounts[i].flags & MOUNT_OVERLAY_PART) &&
		    !is_inside_sentry(config, i, config->mounts[i].destination) &&
		    place_mount(rootfs, i))
			return -1;
	/* As runc does. If it cannot be made, the sentry says so when it goes there. */
	if (!is_inside_sentry(config, config->mount_count, directory))
		close_at_exit(&(int){ open_mount_point(rootfs->stage, directory, true) });

	for (size_t i = 0; i < config->mount_count; i++) {
		const struct mount_config *mount = &config->mounts[i];
		int number = mount->kind != BOOT_MOUNT_EXPORT
				     ? 0
				     : gofer_export_add(rootfs->trees[i], mount->flags & MS_RDONLY,
							mount->destination);

		errno = -number;
		if (number < 0)
			return fail_errno("cannot share %s", mount->source);
	}
	return 0;
}

int rootfs_enter(struct rootfs *rootfs)
{
	scoped_close int stage = take_fd(&rootfs->stage);

	if (stage < 0)
		return 0;
	if (restrict_tree(stage, &rootfs->config->mounts[0], 0))
		return -1;
	/*
	 * The old root lands on top of the new one, from where it can be taken off. A host that
	 * runs from its initial RAM disk cannot pivot, and the gofer will have no way to undo a
	 * chroot.
	 */
	if (fchdir(stage) ||
	    (syscall(SYS_pivot_root, ".", ".") ? chroot(".") : umount2(".", MNT_DETACH)))
		return fail_errno("cannot enter the container's root");
	return 0;
}
