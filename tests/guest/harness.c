#include "tests/guest/harness.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
	FILE_MAX = 1 << 18
};

const char *test_program;
struct verdict *verdict;

void test_hide_verdict(void)
{
	OK(mprotect(verdict, sizeof(*verdict), PROT_NONE));
}

static bool show_verdict(void)
{
	return verdict && !mprotect(verdict, sizeof(*verdict), PROT_READ | PROT_WRITE);
}

void test_fail(const char *file, int line, const char *format, ...)
{
	char detail[REASON_MAX / 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	if (!show_verdict())
		fprintf(stderr, "%s:%d: %s\n", file, line, detail);
	else if (!__atomic_exchange_n(&verdict->failed, true, __ATOMIC_SEQ_CST))
		snprintf(verdict->reason, REASON_MAX, "%s:%d: %s", file, line, detail);
	_exit(1);
}

void test_skip(const char *reason)
{
	CHECK(show_verdict());
	verdict->skipped = true;
	snprintf(verdict->reason, REASON_MAX, "%s", reason);
	_exit(0);
}

int reap(pid_t child)
{
	int status;

	CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void await_sleep(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	while (!strstr(read_file(path), ") S "))
		usleep(1000);
}

int create_file(const char *path, const char *text)
{
	int fd = OK(open(path, O_RDWR | O_CREAT | O_EXCL, 0644));

	CHECK_EQ(pwrite(fd, text, strlen(text), 0), strlen(text));
	return fd;
}

const char *read_file(const char *path)
{
	static char content[FILE_MAX];
	int fd = open(path, O_RDONLY);
	size_t length = 0;
	ssize_t got;

	if (fd < 0)
		FAIL("cannot open %s: %m", path);
	while ((got = OK(read(fd, content + length, sizeof(content) - 1 - length))) > 0)
		length += got;
	close(fd);
	content[length] = '\0';
	return content;
}

void test_isolate(const struct test *test)
{
	char directory[NAME_MAX];

	snprintf(directory, sizeof(directory), "%d-%s", getpid(), test->name);
	signal(SIGALRM, SIG_DFL);
	OK(setsid());
	umask(022);
	OK(mkdir(directory, 0755));
	OK(chdir(directory));
}

bool test_is_wanted(const struct test *test, char **prefixes)
{
	if (!*prefixes)
		return true;
	for (; *prefixes; prefixes++)
		if (!strncmp(test->name, *prefixes, strlen(*prefixes)) ||
		    !strncmp(basename(test->file), *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

void test_begin_program(int argc, char **argv)
{
	test_program = realpath(argv[0], NULL);
	if (argc < 3 || strcmp(argv[1], "--helper") != 0)
		return;
	for_each_test(test)
		if ((*test)->helper && !strcmp((*test)->name, argv[2]))
			exit((*test)->helper(argc - 2, argv + 2));
	FAIL("no helper is named %s", argv[2]);
}
