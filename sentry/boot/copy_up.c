#include "sentry/boot/copy_up.h"

#include <dirent.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/context.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define CHUNK_SIZE (64 << 10)

/* A directory that is yet to be copied. The image chooses the depth, so there is no recursion. */
struct job {
	struct list link;
	struct path from, to;
};

struct copier {
	struct task *task;
	struct list jobs;
	_Alignas(struct dirent64) char names[CHUNK_SIZE];
	char bytes[CHUNK_SIZE];
};

static int add_job(struct copier *copier, const struct path *from, const struct path *to)
{
	struct job *job = new_object(struct job);

	if (!job)
		return -ENOMEM;
	job->from = path_get(from);
	job->to = path_get(to);
	list_append(&copier->jobs, &job->link);
	return 0;
}

static int find_in(struct task *task, const struct path *directory, const char *name,
		   struct path *found)
{
	path_set(&task->fs->cwd, directory);
	return path_lookup(task, AT_FDCWD, name, 0, found);
}

static int copy_contents(struct copier *copier, const struct path *from, const struct path *to)
{
	scoped_file struct file *in = vfs_open_path(copier->task, from, O_RDONLY | O_NONBLOCK);
	scoped_file struct file *out = vfs_open_path(copier->task, to, O_WRONLY);

	if (is_err(in) || is_err(out))
		return ptr_err(is_err(in) ? in : out);
	for (off_t offset = 0;;) {
		ssize_t count =
			file_read_buffer(copier->task, in, copier->bytes, CHUNK_SIZE, offset);

		if (count > 0)
			count = file_write_buffer(copier->task, out, copier->bytes, count, offset);
		if (count <= 0)
			return (int)count;
		offset += count;
	}
}

/* Makes an empty one of the same kind in the working directory. */
static int make_like(struct copier *copier, const struct path *original, const char *name)
{
	mode_t mode = path_inode(original)->attr.mode;

	if (S_ISDIR(mode))
		return vfs_mkdir(copier->task, AT_FDCWD, name, mode & ALLPERMS);
	if (!S_ISLNK(mode))
		return vfs_mknod(copier->task, AT_FDCWD, name, mode,
				 path_inode(original)->attr.rdev, NULL);

	ssize_t length = vfs_readlink(copier->task, original, copier->bytes, PATH_MAX);

	if (length < 0)
		return (int)length;
	copier->bytes[length] = '\0';
	return vfs_symlink(copier->task, copier->bytes, AT_FDCWD, name);
}

static int copy_entry(struct copier *copier, const struct job *job, const char *name)
{
	scoped_path struct path from = { 0 };
	scoped_path struct path to = { 0 };
	struct task *task = copier->task;
	int error = find_in(task, &job->from, name, &from);

	if (error)
		return error;

	const typeof(path_inode(&from)->attr) attr = path_inode(&from)->attr;

	path_set(&task->fs->cwd, &job->to);
	error = make_like(copier, &from, name) ?: find_in(task, &job->to, name, &to);
	if (!error && S_ISREG(attr.mode))
		error = copy_contents(copier, &from, &to);
	error = error ?: vfs_chown(task, &to, attr.uid, attr.gid);
	if (!error && !S_ISLNK(attr.mode))
		error = vfs_chmod(task, &to, attr.mode & ALLPERMS);
	return error || !S_ISDIR(attr.mode) ? error : add_job(copier, &from, &to);
}

static int copy_directory(struct copier *copier, const struct job *job)
{
	scoped_file struct file *directory =
		vfs_open_path(copier->task, &job->from, O_RDONLY | O_DIRECTORY);
	struct listing listing = { .buffer = copier->names, .size = CHUNK_SIZE };
	int error = is_err(directory) ? ptr_err(directory) : 0;

	for (bool more = true; more && !error; more = listing.used) {
		listing.used = 0;
		listing.full = false;
		error = directory->ops->list(copier->task, directory, &listing);
		for (size_t at = 0; at < listing.used && !error;) {
			const char *name = copier->names + at + offsetof(struct dirent64, d_name);
			unsigned short size;

			memcpy(&size, copier->names + at + offsetof(struct dirent64, d_reclen),
			       sizeof(size));
			if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
				error = copy_entry(copier, job, name);
			at += size;
		}
	}
	return error;
}

int copy_up(const struct path *from, const struct path *to)
{
	scoped_free struct copier *copier = new_object(struct copier);

	if (!copier)
		return -ENOMEM;
	copier->task = vfs_boot_task();
	list_init(&copier->jobs);

	int error = add_job(copier, from, to);

	for (struct job *job; (job = list_first(&copier->jobs, struct job, link)); free(job)) {
		error = error ?: copy_directory(copier, job);
		list_remove(&job->link);
		path_put(&job->from);
		path_put(&job->to);
	}
	path_set(&copier->task->fs->cwd, mount_root());
	return error;
}
