/* inotify and dnotify. */
#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "tests/guest/files.h"

static int watch(const char *path, unsigned mask)
{
	int fd = OK(inotify_init1(IN_NONBLOCK));

	OK(inotify_add_watch(fd, path, mask));
	return fd;
}

/* Drains the queue into text such as "100:file 2:", with each mask in hexadecimal. */
static const char *events(int fd)
{
	static char text[1024];
	char buffer[1024] __attribute__((aligned(8)));
	ssize_t size = read(fd, buffer, sizeof(buffer));
	char *end = text;

	*end = '\0';
	for (ssize_t at = 0; at < size;) {
		struct inotify_event *event = (void *)(buffer + at);

		end += sprintf(end, "%s%x:%s", at ? " " : "", event->mask,
			       event->len ? event->name : "");
		at += sizeof(*event) + event->len;
	}
	return text;
}

FILE_TEST(directory_watch_sees_a_files_life_once)
{
	int fd = watch(".", IN_ALL_EVENTS);
	int file = OK(open("f", O_WRONLY | O_CREAT | O_TRUNC, 0644));

	CHECK_EQ(write(file, "a", 1), 1);
	CHECK_EQ(write(file, "b", 1), 1);
	OK(fchmod(file, 0600));
	OK(close(file));
	OK(rename("f", "g"));
	OK(unlink("g"));
	OK(mkdir("d", 0755));
	CHECK_STR(events(fd), "100:f 20:f 2:f 4:f 8:f 40:f 80:g 200:g 40000100:d");
	CHECK_STR(events(fd), "");
}

FILE_TEST(deletion_is_reported_when_the_last_user_goes)
{
	int file = create_file("f", "");
	int fd = watch("f", IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF);

	OK(rename("f", "g"));
	OK(unlink("g"));
	CHECK_STR(events(fd), "800: 4:");
	OK(close(file));
	CHECK_STR(events(fd), "400: 8000:");
}

FILE_TEST(removed_directory_ends_its_watch)
{
	OK(mkdir("d", 0755));

	int fd = watch("d", IN_DELETE_SELF);

	CHECK_ERRNO(access("d/missing", F_OK), ENOENT);
	OK(rmdir("d"));
	CHECK_STR(events(fd), "400: 8000:");
}

FILE_TEST(watch_options_are_honoured)
{
	int file = create_file("f", "");
	int once = watch("f", IN_MODIFY | IN_ONESHOT);
	int linked = watch(".", IN_MODIFY | IN_EXCL_UNLINK);

	CHECK_ERRNO(inotify_add_watch(once, "f", IN_OPEN | IN_MASK_CREATE), EEXIST);
	CHECK_ERRNO(inotify_add_watch(once, "f", IN_OPEN | IN_ONLYDIR), ENOTDIR);
	CHECK_EQ(inotify_add_watch(linked, ".", IN_DELETE | IN_MASK_ADD), 1);
	OK(unlink("f"));
	CHECK_EQ(write(file, "a", 1), 1);
	CHECK_STR(events(once), "2: 8000:");
	OK(inotify_rm_watch(linked, 1));
	CHECK_STR(events(linked), "200:f 8000:");
	CHECK_ERRNO(inotify_rm_watch(linked, 1), EINVAL);
}

TEST(event_is_never_read_in_part)
{
	int fd = watch(".", IN_CREATE), size;
	struct inotify_event event;

	create_file("f", "");
	OK(ioctl(fd, FIONREAD, &size));
	CHECK_EQ(size, 2 * sizeof(event));
	CHECK_ERRNO(read(fd, &event, sizeof(event)), EINVAL);
}

FILE_TEST(dnotify_signals_once_unless_multishot)
{
	int fd = OK(open(".", O_RDONLY));
	struct timespec at_once = { 0 };
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	OK(fcntl(fd, F_SETSIG, SIGRTMIN));
	OK(fcntl(fd, F_NOTIFY, DN_CREATE));
	create_file("a", "");
	create_file("b", "");
	OK(sigtimedwait(&set, &info, &at_once));
	CHECK_EQ(info.si_fd, fd);
	CHECK_ERRNO(sigtimedwait(&set, &info, &at_once), EAGAIN);
}
