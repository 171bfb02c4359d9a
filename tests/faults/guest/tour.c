/* Reaches the calls that the ordinary guest tests do not, mostly for want of an outside. */
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <termios.h>

#include "tests/guest/sockets.h"

/* Those of peers.py and sweep.py. */
enum {
	ECHO_PORT = 7007,
	CALL_BACK_PORT = 7008,
	PUBLISHED_PORT = 7009
};

static struct address loopback(int port)
{
	return ip_address("127.0.0.1", port);
}

static void check_echo(int fd)
{
	put(fd, "ping");
	await_events(fd, POLLIN);
	CHECK_EQ(measure(fd, FIONREAD), 4);
	CHECK_STR(get(fd), "ping");
}

static void check_call_back(int listener, int port_outside)
{
	OK(dprintf(connected_socket(SOCK_STREAM, loopback(CALL_BACK_PORT)), "%d", port_outside));
	check_echo(OK(accept(listener, NULL, NULL)));
}

TEST(stream_reaches_the_outside)
{
	int fd = connected_socket(SOCK_STREAM, loopback(ECHO_PORT));
	struct address peer = { sizeof(peer.in) };

	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	CHECK(get_option(fd, SOL_SOCKET, SO_SNDBUF) > 0);
	OK(getpeername(fd, &peer.any, &peer.length));
	CHECK(port_of(fd) > 0);
	check_echo(fd);
	CHECK_EQ(sendfile(fd, create_file("file", "text"), NULL, 4), 4);
	CHECK_STR(get(fd), "text");
	OK(shutdown(fd, SHUT_WR));
	CHECK_STR(get(fd), "");
}

TEST(outside_reaches_a_listener)
{
	int listener = listener_at(loopback(0), 1);

	check_call_back(listener, port_of(listener));
}

TEST(datagrams_reach_the_outside)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));

	OK(send_to(fd, "ping", loopback(ECHO_PORT)));
	CHECK_STR(get(fd), "ping");
	check_echo(connected_socket(SOCK_DGRAM, loopback(ECHO_PORT)));
}

TEST(interfaces_are_listed)
{
	struct ifaddrs *list;

	OK(getifaddrs(&list));
	CHECK_STR(list->ifa_name, "lo");
	CHECK(strstr(read_file("/proc/net/dev"), "lo:"));
}

TEST(inherited_files_work)
{
	struct iovec parts[64];

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		parts[i] = (struct iovec){ "x", 1 };
	OK(ftruncate(STDIN_FILENO, 0));
	OK(lseek(STDIN_FILENO, 0, SEEK_SET));
	CHECK_EQ(writev(STDIN_FILENO, parts, 64), 64);
	OK(fsync(STDIN_FILENO));
	OK(truncate("/proc/self/fd/0", 0));
	CHECK(measure(STDOUT_FILENO, FIONREAD) >= 0);
}

TEST(large_requests_reach_the_gofer)
{
	char target[PATH_MAX / 2] = "";

	memset(target, 'x', sizeof(target) - 1);
	OK(symlink(target, "link"));
	CHECK_EQ(readlink("link", target, sizeof(target)), sizeof(target) - 1);
	OK(fdatasync(create_file("file", "text")));
}

TEST(figures_are_gathered)
{
	struct shm_info usage;

	OK(shmat(OK(shmget(IPC_PRIVATE, 1, 0600)), NULL, 0));
	OK(shmctl(0, SHM_INFO, (struct shmid_ds *)&usage));
	CHECK_EQ(usage.used_ids, 1);
	CHECK_EQ(strlen(read_file("/proc/sys/kernel/random/uuid")), 37);
}

HELPER(use_terminal)
{
	struct termios settings;
	struct winsize size;

	OK(tcgetattr(STDIN_FILENO, &settings));
	OK(tcsetattr(STDIN_FILENO, TCSANOW, &settings));
	OK(ioctl(STDIN_FILENO, TIOCGWINSZ, &size));
	size.ws_row++;
	OK(ioctl(STDIN_FILENO, TIOCSWINSZ, &size));
	return measure(STDOUT_FILENO, TIOCOUTQ) < 0;
}

HELPER(change_lower_files)
{
	OK(chdir("/data"));
	OK(chmod("file", 0600));
	OK(getxattr("file", "security.capability", NULL, 0));
	OK(lchown("link", 1, 1));
	OK(unlink("gone"));
	OK(rename("tree", "moved"));
	CHECK_STR(read_file("moved/inner/file"), "text\n");
	return 0;
}

HELPER(live_under_policy)
{
	static const char block[16 << 10];
	struct addrinfo *found;

	if (write(create_file("file", ""), block, sizeof(block)) == sizeof(block))
		FAIL("breach: the cap on bytes written is off");

	/* A fault may lose a datagram or a connection, as the network may. */
	setenv("RES_OPTIONS", "timeout:1 attempts:1", 1);
	alarm(3);
	check_echo(connected_socket(SOCK_STREAM, loopback(ECHO_PORT)));
	check_call_back(listener_at(loopback(PUBLISHED_PORT), 1), PUBLISHED_PORT);
	return !getaddrinfo("denied.invalid.", NULL, NULL, &found);
}
