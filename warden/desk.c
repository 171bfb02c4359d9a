#include "warden/desk.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/arena.h"
#include "host/failure.h"
#include "host/files.h"

enum answer answer_from_word(const char *word)
{
	if (!strcmp(word, "once"))
		return ANSWER_ONCE;
	if (!strcmp(word, "always"))
		return ANSWER_ALWAYS;
	return !strcmp(word, "no") ? ANSWER_NO : ANSWER_NONE;
}

const char *desk_directory(void)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (state && state[0] == '/')
		return arena_printf("%s/picket", state);
	if (!home || home[0] != '/') {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? user->pw_dir : NULL;
	}
	if (home)
		return arena_printf("%s/.local/state/picket", home);
	failure_record("cannot tell where to keep Picket's state; set HOME or XDG_STATE_HOME");
	return NULL;
}

int desk_open_approvals(void)
{
	const char *desk = desk_directory(),
		   *path = desk ? arena_printf("%s/approvals", desk) : NULL;

	if (!path)
		return -1;

	int fd = make_directories(path, 0700) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? fail_errno("cannot make %s, or another under XDG_STATE_HOME", path) : fd;
}

struct sockaddr_un desk_address(int approvals, const char *id)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.32s", approvals,
		 id);
	return address;
}
