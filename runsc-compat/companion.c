#include "runsc-compat/companion.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/stamp.h"
#include "host/arena.h"
#include "host/failure.h"

const char *companion_path(const char *name)
{
	static const char *const places[] = { "", "../libexec/picket/" };
	char directory[PATH_MAX] = "";

	if (readlink("/proc/self/exe", directory, sizeof(directory) - 1) < 0 ||
	    directory[0] != '/') {
		failure_record_errno("cannot read /proc/self/exe (is /proc mounted?)");
		return NULL;
	}
	*strrchr(directory, '/') = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		const char *path = arena_printf("%s/%s%s", directory, places[i], name);

		if (!path || access(path, F_OK) == 0)
			return path;
	}
	failure_record("cannot find %s in %s or in ../libexec/picket from there; install it beside "
		       "picket",
		       name, directory);
	return NULL;
}

const char *companion_program(const char *name)
{
	const char *path = companion_path(name);
	scoped_close int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char head[STAMP_REACH];
	ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));

	/* One that we may run but not read has to be taken on trust. */
	if (size < 0 || memmem(head, size, &build_stamp, sizeof(build_stamp)))
		return path;
	failure_record("%s " STAMP_MISMATCH, path);
	return NULL;
}
