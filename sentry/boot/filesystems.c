#include "sentry/boot/filesystems.h"

#include <stdio.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "sentry/boot/copy_up.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/host/host.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/fs/tmpfs/tmpfs.h"
#include "sentry/fs/vfs.h"

#define LINKS_MAX 40

static unsigned translate_flags(unsigned given)
{
	unsigned flags = given & (MOUNT_READ_ONLY | MOUNT_NO_SUID | MOUNT_NO_DEVICES |
				  MOUNT_NO_EXEC | MOUNT_NO_ATIME | MOUNT_NO_DIRECTORY_ATIME);

	if (!(given & (MS_NOATIME | MS_STRICTATIME)))
		flags |= MOUNT_RELATIME;
	return flags | (given & MS_NOSYMFOLLOW ? MOUNT_NO_SYMLINKS : 0);
}

static bool is_tmpfs(const struct request *request, const struct boot_mount *mount)
{
	return mount->kind == BOOT_MOUNT_INTERNAL &&
	       !strcmp(request_string(request, mount->type), "tmpfs");
}

static int find(const char *name, struct path *path)
{
	return path_lookup(vfs_boot_task(), AT_FDCWD, name, WALK_FOLLOW, path);
}

/* Makes the directories that lead to `name`, and with `itself` that too, where it can. */
static void make_directories(const char *name, bool itself)
{
	scoped_free char *prefix = strdup(name);

	for (char *slash = prefix; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		vfs_mkdir(vfs_boot_task(), AT_FDCWD, prefix, 0755);
	}
	if (itself)
		vfs_mkdir(vfs_boot_task(), AT_FDCWD, name, 0755);
}

/* If the way to `name` is through a link that dangles, goes by its target instead. */
static bool replace_dangling_link(char *name)
{
	char prefix[PATH_MAX], target[PATH_MAX] = "";
	scoped_path struct path path = { 0 };
	size_t start, end = 0;

	do {
		path_put(&path);
		start = end + strspn(name + end, "/");
		end = start + strcspn(name + start, "/");
		snprintf(prefix, sizeof(prefix), "%.*s", (int)end, name);
	} while (!find(prefix, &path) && name[end]);
	if (path.dentry || path_lookup(vfs_boot_task(), AT_FDCWD, prefix, 0, &path) ||
	    vfs_readlink(vfs_boot_task(), &path, target, sizeof(target) - 1) <= 0 ||
	    snprintf(prefix, sizeof(prefix), "%.*s%s%s", target[0] == '/' ? 0 : (int)start, name,
		     target, name + end) >= PATH_MAX)
		return false;
	strcpy(name, prefix);
	return true;
}

static struct filesystem *create_tmpfs(const struct text *options, size_t number)
{
	struct filesystem *fs =
		options->failed ? err_ptr(-ENOMEM) : tmpfs_type.create(options->bytes ?: "");

	if (!is_err(fs))
		tmpfs_use_pool(fs, number);
	return fs;
}

static struct filesystem *overlay_in_memory(struct filesystem *lower, const char *given,
					    size_t number)
{
	const struct attributes *root = &lower->root->inode->attr;
	scoped_text struct text options = { 0 };

	text_printf(&options, "mode=%o,uid=%u,gid=%u%s%s", root->mode & ALLPERMS, root->uid,
		    root->gid, given[0] ? "," : "", given);

	struct filesystem *upper = create_tmpfs(&options, number);

	return is_err(upper) ? upper : overlay_create(lower, upper, NULL);
}

static struct filesystem *overlay_on_host(struct filesystem *lower, unsigned *exports)
{
	struct filesystem *upper = host_fs_create((*exports)++, "gofer");
	struct filesystem *origins = is_err(upper) ? upper : host_fs_create((*exports)++, "gofer");

	return is_err(origins) ? origins : overlay_create(lower, upper, origins);
}

static int mount_export(const struct request *request, const struct boot_mount *mount,
			size_t number, const char *target, unsigned *exports)
{
	struct filesystem *fs = host_fs_create((*exports)++, "gofer");
	unsigned flags = translate_flags(mount->flags);

	if (!is_err(fs) && mount->flags & (MOUNT_OVERLAY | MOUNT_OVERLAY_IN_MEMORY)) {
		flags &= ~MOUNT_READ_ONLY;
		fs = mount->flags & MOUNT_OVERLAY
			     ? overlay_on_host(fs, exports)
			     : overlay_in_memory(fs, request_string(request, mount->options),
						 number);
	}
	if (is_err(fs))
		return ptr_err(fs);
	return target[1] ? mount_filesystem(fs, "gofer", target, flags)
			 : mount_set_root(fs, "gofer", flags);
}

/* It is writable until all is in place. As under runc, it has the mode of what it covers. */
static int mount_tmpfs(const struct request *request, const struct boot_mount *mount, size_t number,
		       const char *target)
{
	const char *source = request_string(request, mount->source);
	const char *given = request_string(request, mount->options);
	unsigned flags = translate_flags(mount->flags) & ~MOUNT_READ_ONLY;
	scoped_path struct path covered = { 0 };
	scoped_text struct text options = { 0 };

	if (target[1] && !find(target, &covered))
		text_printf(&options, "mode=%o%s", path_inode(&covered)->attr.mode & ALLPERMS,
			    given[0] ? "," : "");
	text_printf(&options, "%s", given);

	struct filesystem *fs = create_tmpfs(&options, number);

	if (is_err(fs))
		return ptr_err(fs);
	if (!target[1])
		return mount_set_root(fs, source, flags);

	scoped_path struct path mounted = { 0 };
	int error = mount_filesystem(fs, source, target, flags);

	if (error || !covered.dentry || !(mount->flags & MOUNT_COPY_UP))
		return error;
	return find(target, &mounted) ?: copy_up(&covered, &mounted);
}

static int mount_one(const struct request *request, const struct boot_mount *mount, size_t number,
		     unsigned *exports)
{
	const char *source = request_string(request, mount->source);
	unsigned flags = translate_flags(mount->flags);
	char target[PATH_MAX];

	if (mount->flags & MOUNT_OVERLAY_PART)
		return 0;
	/* Such as /etc/resolv.conf, when it points into a /run that is now an empty tmpfs. */
	snprintf(target, sizeof(target), "%s", request_string(request, mount->destination));
	for (int links = 0; target[1] && links < LINKS_MAX && replace_dangling_link(target);
	     links++)
		;

	if (mount->kind == BOOT_MOUNT_EXPORT)
		return mount_export(request, mount, number, target, exports);
	if (mount->kind == BOOT_MOUNT_SYMLINK)
		return vfs_symlink(vfs_boot_task(), source, AT_FDCWD, target);
	if (is_tmpfs(request, mount))
		return mount_tmpfs(request, mount, number, target);
	return mount_new(request_string(request, mount->type), source, target, flags,
			 request_string(request, mount->options));
}

static int make_device(const char *name, const struct boot_device *device)
{
	scoped_path struct path path = { 0 };

	make_directories(name, false);

	int error = vfs_mknod(vfs_boot_task(), AT_FDCWD, name, device->mode,
			      makedev(device->major, device->minor), &path);

	if (error)
		return error == -EEXIST ? 0 : error;
	return vfs_chown(vfs_boot_task(), &path, device->uid, device->gid);
}

static int make_devices(const struct request *request, struct boot_span span)
{
	const struct boot_device *devices = request_bytes(request, span);
	int error;

	for (size_t i = 0; i < span.size / sizeof(*devices); i++) {
		const char *name = request_string(request, devices[i].path);

		if ((error = make_device(name, &devices[i])))
			return request_fail(request, error, "cannot make the device %s", name);
	}
	error = devices_populate();
	return error ? request_fail(request, error, "cannot fill /dev") : 0;
}

static int set_sysctls(const struct request *request, struct boot_span span)
{
	scoped_free char **list = request_strings(request, span);

	if (!list)
		return request_fail(request, -ENOMEM, "cannot set sysctls");
	for (char **pair = list; *pair; pair += 2) {
		int error = sysctl_is_network(pair[0])
				    ? 0
				    : proc_set_sysctl(vfs_boot_task(), pair[0], pair[1]);

		if (error)
			return request_fail(request, error,
					    "config.json: linux.sysctl: Picket cannot "
					    "set %s to \"%s\"",
					    pair[0], pair[1]);
	}
	return 0;
}

static int restrict_paths(const struct request *request, struct boot_span span,
			  int (*restrict_path)(const char *target), const char *verb)
{
	scoped_free char **list = request_strings(request, span);

	if (!list)
		return request_fail(request, -ENOMEM, "cannot %s paths", verb);
	for (char **path = list; *path; path++) {
		int error = restrict_path(*path);

		if (error)
			return request_fail(request, error, "cannot %s %s", verb, *path);
	}
	return 0;
}

static void ensure_directory(const char *name)
{
	scoped_path struct path path = { 0 };

	if (find(name, &path) == -ENOENT)
		make_directories(name, true);
}

int boot_filesystems(const struct request *request, const struct boot_sandbox *sandbox)
{
	const struct boot_mount *mounts = request_bytes(request, sandbox->mounts);
	size_t count = sandbox->mounts.size / sizeof(*mounts), pending = 0;
	scoped_free struct mount **to_seal = new_array(struct mount *, count);
	unsigned exports = 0;

	if (!to_seal)
		return request_fail(request, -ENOMEM, "cannot mount");
	for (size_t i = 0; i < count; i++) {
		const char *target = request_string(request, mounts[i].destination);
		scoped_path struct path mounted = { 0 };
		int error = mount_one(request, &mounts[i], i, &exports);

		if (!error && mounts[i].flags & MS_RDONLY && is_tmpfs(request, &mounts[i]) &&
		    !(error = find(target, &mounted)))
			to_seal[pending++] = mounted.mount;
		if (error)
			return request_fail(request, error,
					    "cannot mount %s with the options \"%s\"", target,
					    request_string(request, mounts[i].options));
	}
	if (make_devices(request, sandbox->devices) || set_sysctls(request, sandbox->sysctls))
		return -1;
	ensure_directory(request_string(request, sandbox->process.directory));
	while (pending--)
		to_seal[pending]->flags |= MOUNT_READ_ONLY;
	return restrict_paths(request, sandbox->read_only_paths, mount_make_read_only, "protect")
		       ?: restrict_paths(request, sandbox->masked_paths, mount_mask, "mask");
}
