#include "base/host_fd.h"

#include "base/alloc.h"

struct host_fd *host_fd_adopt(int number)
{
	struct host_fd *fd = new_object(struct host_fd);

	if (!fd) {
		close(number);
		return NULL;
	}
	ref_init(&fd->ref);
	fd->number = number;
	return fd;
}

void host_fd_put(struct host_fd *fd)
{
	if (!fd || !ref_put(&fd->ref))
		return;
	close(fd->number);
	free(fd);
}
