/* A stand-in for the sentry, and a real gofer to talk to: jailed, and short of descriptors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/lock.h"
#include "gofer/client/client.h"
#include "gofer/server/server.h"
#include "jail/jail.h"

#define DESCRIPTOR_LIMIT 96

static char top[] = "/tmp/picket-gofer-XXXXXX";
static pid_t gofer;

static inline struct iovec string(const char *text)
{
	return (struct iovec){ (void *)text, strlen(text) + 1 };
}

static inline void make_file(const char *path, mode_t mode)
{
	scoped_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, mode);

	assert_int_equal(write(fd, "text", 4), 4);
}

static inline long attach(uint64_t export, gofer_handle *handle)
{
	struct gofer_attach request = { export };
	struct gofer_entry entry = { 0 };
	long result = gofer_call(
		&(struct gofer_call){ GOFER_ATTACH, GOFER_BODY(&request), GOFER_REPLY(&entry) });

	*handle = entry.handle;
	return result;
}

/* `names` is a literal with NULs between its components. */
#define WALK(start, names, walked) \
	walk(start, (struct iovec){ (void *)(names), sizeof(names) }, walked)

static inline int walk(gofer_handle start, struct iovec names, struct gofer_walked *walked)
{
	struct gofer_target target = { start };

	assert_int_equal(gofer_call(&(struct gofer_call){ GOFER_WALK, GOFER_BODY(&target),
							  .data = { names }, GOFER_REPLY(walked) }),
			 0);
	return walked->error;
}

static inline int open_name(gofer_handle directory, const char *name, uint64_t flags)
{
	struct gofer_open request = { { directory }, flags };
	int fd;
	int error = gofer_call(&(struct gofer_call){ GOFER_OPEN, GOFER_BODY(&request),
						     .data = { string(name) }, .fd = &fd });

	return error ?: fd;
}

static inline int create(gofer_handle directory, const char *name, mode_t mode,
			 struct gofer_entry *entry)
{
	struct gofer_create request = { directory, 0, mode, getuid(), getgid(), O_RDWR };

	return gofer_call(&(struct gofer_call){ GOFER_CREATE, GOFER_BODY(&request),
						.data = { string(name), string("../secret") },
						GOFER_REPLY(entry) });
}

static inline int move(enum gofer_op op, gofer_handle from, const char *name, gofer_handle to,
		       const char *new_name)
{
	struct gofer_move request = { { from }, to };

	return gofer_call(&(struct gofer_call){ op, GOFER_BODY(&request),
						.data = { string(name), string(new_name) } });
}

static inline int set_attributes(gofer_handle directory, const char *name, uint32_t which)
{
	struct gofer_setattr request = { { directory }, which, 0777, getuid(), getgid() };

	return gofer_call(&(struct gofer_call){ GOFER_SETATTR, GOFER_BODY(&request),
						.data = { string(name) } });
}

static inline int set_xattr(gofer_handle directory, const char *name, const char *key)
{
	struct gofer_xattr request = { { directory } };

	return gofer_call(
		&(struct gofer_call){ GOFER_SETXATTR, GOFER_BODY(&request),
				      .data = { string(name), string(key), string("y") } });
}

static inline int remove_name(gofer_handle directory, const char *name, uint64_t flags,
			      gofer_handle *pin)
{
	struct gofer_remove request = { directory, flags };

	return gofer_call(&(struct gofer_call){ GOFER_REMOVE, GOFER_BODY(&request),
						.data = { string(name) }, GOFER_REPLY(pin) });
}

static struct gofer_lane *shared_lanes;

static inline _Noreturn void serve(const struct gofer_lanes *lanes, void (*configure)(void))
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int i = 0; i < GOFER_LANES; i++)
		close(lanes->sentry[i]);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT });
	configure();
	if (gofer_server_prepare() || gofer_server_start(lanes) || jail_enter(&jail_gofer_filter))
		_exit(1);
	for (;;)
		poll(NULL, 0, -1);
}

/* `configure` runs in the gofer. The caller is left holding the kernel lock. */
static inline void start_gofer(void (*configure)(void))
{
	struct gofer_lanes lanes;

	assert_int_equal(gofer_lanes_create(&lanes), 0);
	gofer = fork();
	if (gofer == 0)
		serve(&lanes, configure);
	for (int i = 0; i < GOFER_LANES; i++) {
		close(lanes.gofer[i]);
		lanes.sentry[i] = fcntl(lanes.sentry[i], F_DUPFD, DESCRIPTOR_LIMIT);
	}
	for (int i = 0; i < GOFER_LANES; i++)
		dup2(lanes.sentry[i], JAIL_GOFER_FD_FIRST + i);
	shared_lanes = gofer_connect();
	assert_non_null(shared_lanes);
	kernel_lock();
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *where)
{
	return remove(path);
}

static inline int stop_gofer(void **state)
{
	kill(gofer, SIGKILL);
	waitpid(gofer, NULL, 0);
	return nftw(top, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
