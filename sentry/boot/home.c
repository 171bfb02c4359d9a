#include "sentry/boot/home.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define PASSWD_SIZE_MAX (4 << 20)

enum {
	FIELD_UID = 2,
	FIELD_HOME = 5,
	FIELDS
};

/* The file is the image's or the guest's, so it may be anything. Gives its text, or NULL. */
static char *read_passwd(struct task *task)
{
	scoped_path struct path path = { 0 };

	if (path_lookup(task, AT_FDCWD, "/etc/passwd", WALK_FOLLOW, &path) ||
	    !S_ISREG(path_inode(&path)->attr.mode))
		return NULL;

	scoped_file struct file *file = vfs_open_path(task, &path, O_RDONLY | O_NONBLOCK);
	size_t size = min_t(uint64_t, path_inode(&path)->attr.size, PASSWD_SIZE_MAX);
	scoped_free char *text = zalloc(size + 1);

	if (is_err(file) || !text || file_read_buffer(task, file, text, size, 0) < 0)
		return NULL;
	return take(text);
}

static const char *find_home(char *lines, uid_t uid)
{
	char wanted[16], *line, *fields[FIELDS];

	snprintf(wanted, sizeof(wanted), "%u", uid);
	while ((line = strsep(&lines, "\n"))) {
		for (int i = 0; i < FIELDS; i++)
			fields[i] = strsep(&line, ":");
		if (fields[FIELD_HOME] && !strcmp(fields[FIELD_UID], wanted))
			return fields[FIELD_HOME];
	}
	return "/";
}

char *home_variable(struct task *task)
{
	scoped_free char *passwd = read_passwd(task);
	char *variable;

	return asprintf(&variable, "HOME=%s", find_home(passwd, task->cred->uid)) < 0 ? NULL
										      : variable;
}
