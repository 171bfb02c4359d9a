#include "runsc-compat/overlay/store.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/workspace/record.h"

#define JOURNAL_SIZE_MAX (256L << 20)
#define VERSION_SIZE 32

struct origin {
	struct stamp stamp;
	struct hash_link link;
	char path[];
};

int open_beneath(int tree, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, tree, path[0] ? path : ".", &how, sizeof(how));
}

int open_parent_beneath(int tree, const char *path)
{
	scoped_free char *parent = strndup(path, basename(path) - path);

	return parent ? open_beneath(tree, parent, O_PATH | O_DIRECTORY) : -1;
}

int open_file_beneath(int tree, const char *path)
{
	/* A running guest may have put a FIFO in its place. */
	scoped_close int fd = open_beneath(tree, path, O_RDONLY | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	errno = ESTALE;
	return S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

int read_link_beneath(int tree, const char *path, char *target)
{
	scoped_close int link = open_beneath(tree, path, O_PATH | O_NOFOLLOW);
	ssize_t length = link < 0 ? -1 : readlinkat(link, "", target, PATH_MAX - 1);

	target[max(length, 0L)] = '\0';
	return length < 0 ? -1 : 0;
}

int stamp_of(int directory, const char *name, struct stamp *stamp)
{
	struct stat status;

	*stamp = (struct stamp){ 0 };
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? 0 : -1;
	*stamp = (struct stamp){ status.st_mode, status.st_ino, status.st_size,
				 overlay_time(status.st_mtim), overlay_time(status.st_ctim) };
	return 0;
}

bool stamp_equal(struct stamp a, struct stamp b)
{
	if (S_ISDIR(a.mode) && S_ISDIR(b.mode))
		return true;
	return a.mode == b.mode && a.number == b.number && a.size == b.size &&
	       a.modified == b.modified && a.changed == b.changed;
}

static uint64_t hash_path(const char *path)
{
	return hash_bytes(path, strlen(path), 0);
}

static struct origin *find_origin(struct store *store, const char *path)
{
	hash_for_each_match(struct origin, origin, &store->origins, link, hash_path(path)) {
		if (!strcmp(origin->path, path))
			return origin;
	}
	return NULL;
}

struct stamp store_origin(struct store *store, const char *path)
{
	const struct origin *origin = find_origin(store, path);

	return origin ? origin->stamp : (struct stamp){ 0 };
}

int store_set_origin(struct store *store, const char *path, struct stamp stamp)
{
	if (dprintf(store->journal, "%c" OVERLAY_ORIGIN_FORMAT "%c", 0, stamp.mode, stamp.number,
		    stamp.size, stamp.modified, stamp.changed, path, 0) < 0)
		return fail_errno("cannot write to %s/origins", store->directory);
	return 0;
}

/* A record that was cut short is passed over, which makes its file count as changed on the host. */
static int take_record(struct store *store, const char *record)
{
	struct stamp stamp;
	int end = 0;

	if (sscanf(record, "%o %" SCNu64 " %" SCNd64 " %" SCNd64 " %" SCNd64 "%n", &stamp.mode,
		   &stamp.number, &stamp.size, &stamp.modified, &stamp.changed, &end) <= 0 ||
	    !end || record[end] != ' ')
		return 0;

	const char *path = record + end + 1;
	struct origin *origin = find_origin(store, path);

	if (!origin) {
		origin = malloc(sizeof(*origin) + strlen(path) + 1);
		if (!origin)
			return -1;
		strcpy(origin->path, path);
		hash_insert(&store->origins, &origin->link, hash_path(path));
	}
	origin->stamp = stamp;
	return 0;
}

static int read_origins(struct store *store)
{
	struct stat status;
	scoped_free char *bytes = NULL;
	ssize_t size;

	if (fstat(store->journal, &status))
		return fail_errno("cannot read %s/origins", store->directory);
	if (status.st_size > JOURNAL_SIZE_MAX)
		return fail(
			"%s/origins is over %ld MiB; copy what you need from upper/ beside it, and discard the overlay",
			store->directory, JOURNAL_SIZE_MAX >> 20);
	bytes = calloc(status.st_size + 1, 1);
	size = bytes ? pread(store->journal, bytes, status.st_size, 0) : -1;
	if (size < 0)
		return fail_errno("cannot read %s/origins", store->directory);
	for (const char *record = bytes; record < bytes + size; record += strlen(record) + 1) {
		if (record[0] && take_record(store, record))
			return fail_no_memory();
	}
	return 0;
}

/* Gives 1, 0 if the directory has not been made yet, or -1. */
static int check_version(const char *directory)
{
	const char *path = arena_printf("%s/version", directory);
	char text[VERSION_SIZE];

	if (!path)
		return -1;
	if (small_file_read(AT_FDCWD, path, text, sizeof(text)) < 0)
		return errno == ENOENT ? 0 : fail_errno("cannot read %s", path);
	if (strtol(text, NULL, 10) != OVERLAY_VERSION)
		return fail(
			"%s is not version %d of the overlay's format; use the Picket that made it",
			directory, OVERLAY_VERSION);
	return 1;
}

int store_open(struct store *store, const char *directory, const char *project)
{
	*store = (struct store){ directory, project, -1, -1, -1 };

	int made = check_version(directory);

	if (made <= 0)
		return made;

	scoped_close int top = open(directory, O_PATH | O_CLOEXEC);

	if (top < 0 || (store->upper = open_beneath(top, "upper", O_PATH | O_DIRECTORY)) < 0 ||
	    (store->journal = open_beneath(top, "origins", O_RDWR | O_APPEND)) < 0)
		return fail_errno("cannot open the overlay in %s", directory);
	store->lower = open(project, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->lower < 0)
		return fail_errno("cannot open the project %s", project);
	return read_origins(store);
}

void store_close(struct store *store)
{
	if (!store->directory)
		return;
	close_at_exit(&store->upper);
	close_at_exit(&store->lower);
	close_at_exit(&store->journal);
	hash_for_each(struct origin, origin, &store->origins, link)
		free(origin);
	hash_destroy(&store->origins);
}

int overlay_discard(const char *directory)
{
	const char *version = arena_printf("%s/version", directory);

	/* Without its version it counts as empty, so a removal that is cut short shows nothing. */
	if (!version || (unlink(version) && errno != ENOENT))
		return fail_errno("cannot discard %s", directory);
	return access(directory, F_OK) ? 0 : remove_tree(directory);
}

static int store_create(const char *directory, const char *project)
{
	const char *version = arena_printf("%s/version", directory);
	const char *number = arena_printf("%d\n", OVERLAY_VERSION);
	struct stat status;

	if (!version || !number || overlay_discard(directory))
		return -1;

	scoped_close int top =
		make_directories(directory, S_IRWXU) ? -1 : open(directory, O_PATH | O_CLOEXEC);

	if (top < 0 || stat(project, &status) || mkdirat(top, "upper", S_IRWXU) ||
	    (!geteuid() && fchownat(top, "upper", status.st_uid, status.st_gid, 0)) ||
	    fchmodat(top, "upper", (status.st_mode & ALLPERMS) | S_IRWXU, 0) ||
	    mknodat(top, "origins", S_IFREG | S_IRUSR | S_IWUSR, 0) ||
	    small_file_replace(version, number, S_IRUSR | S_IWUSR))
		return fail_errno("cannot make an overlay in %s", directory);
	return 0;
}

/* Gives the index of the project's export, or -1 if the guest could write around an overlay. */
static ssize_t find_project(const struct config *config, const char *project, const char *directory)
{
	ssize_t found = -1;

	for (size_t i = 0; i < config->mount_count; i++) {
		const struct mount_config *mount = &config->mounts[i];

		if (mount->kind != BOOT_MOUNT_EXPORT || mount->flags & MS_RDONLY)
			continue;
		if (pathname_is_within(directory, mount->source))
			return fail(
				"--overlay would be kept in %s, inside the shared %s; set XDG_STATE_HOME to somewhere else",
				directory, mount->source);
		if (found < 0 && !strcmp(mount->source, project))
			found = i;
		else if (pathname_is_within(project, mount->source))
			return fail(
				"--overlay cannot keep writes out of %s while %s is shared writable too; share that with --read",
				project, mount->source);
	}
	if (found < 0)
		return fail("--overlay needs a writable project, and %s is not shared as one",
			    project);
	return found;
}

int overlay_configure(struct config *config, const char *project, const char *directory)
{
	ssize_t index = find_project(config, project, directory);
	struct mount_config *mounts = arena_array(struct mount_config, config->mount_count + 2);
	int made = index < 0 || !mounts ? -1 : check_version(directory);

	if (made < 0 || (!made && store_create(directory, project)))
		return -1;
	memcpy(mounts, config->mounts, (index + 1) * sizeof(*mounts));
	memcpy(mounts + index + 2, config->mounts + index,
	       (config->mount_count - index) * sizeof(*mounts));
	config->mounts = mounts;
	config->mount_count += 2;

	struct mount_config *lower = &mounts[index], *upper = lower + 1, *origins = lower + 2;

	*upper = *lower;
	upper->source = arena_printf("%s/upper", directory);
	upper->flags |= MOUNT_OVERLAY_PART;
	*origins = *upper;
	origins->source = arena_printf("%s/origins", directory);
	origins->destination = arena_printf("%s/" OVERLAY_PREFIX "origins", lower->destination);
	lower->flags |= MS_RDONLY | MOUNT_OVERLAY;
	return failure_status();
}
