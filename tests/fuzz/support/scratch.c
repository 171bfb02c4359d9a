#include "tests/fuzz/support/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/files.h"

void scratch_require(void)
{
	if (access("/bin.fuzz", F_OK) == 0)
		return;
	log_error("this target writes outside its own directory; start it with tests/fuzz/run");
	exit(EXIT_FAILURE);
}

void scratch_write(const char *path, const void *bytes, size_t size)
{
	scoped_free char *directory = strndup(path, strrchr(path, '/') + 1 - path);

	ensure(directory && !make_directories(directory, 0755));

	scoped_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	ensure(write(fd, bytes, size) == (ssize_t)size);
}

void scratch_write_text(const char *path, const char *text)
{
	scratch_write(path, text, strlen(text));
}

size_t scratch_count_descriptors(void)
{
	scoped_close int fd = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char records[PAGE_SIZE];
	size_t count = 0;

	ensure(fd >= 0);
	for (ssize_t size; (size = getdents64(fd, records, sizeof(records))) > 0;)
		for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(records + at))->d_reclen)
			count++;
	return count;
}
