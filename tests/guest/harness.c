/* Runs the guest tests whose file or name starts with an argument, or all of them. */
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
	LIMIT_SECONDS = 30,
	REASON_MAX = 512,
	FILE_MAX = 1 << 18
};

extern const struct test *const __start_guest_tests[], *const __stop_guest_tests[];
const char *test_program;

/* Shared memory, so that a test may close every descriptor. */
static struct verdict {
	bool failed, skipped;
	char reason[REASON_MAX];
} * verdict;

void test_fail(const char *file, int line, const char *format, ...)
{
	char detail[REASON_MAX / 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	if (!verdict)
		fprintf(stderr, "%s:%d: %s\n", file, line, detail);
	else if (!__atomic_exchange_n(&verdict->failed, true, __ATOMIC_SEQ_CST))
		snprintf(verdict->reason, REASON_MAX, "%s:%d: %s", file, line, detail);
	_exit(1);
}

void test_skip(const char *reason)
{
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

static void on_alarm(int signo)
{
}

static void run_isolated(const struct test *test)
{
	char directory[NAME_MAX];

	snprintf(directory, sizeof(directory), "%d-%s", getpid(), test->name);
	signal(SIGALRM, SIG_DFL);
	OK(setsid());
	umask(022);
	OK(mkdir(directory, 0755));
	OK(chdir(directory));
	test->run();
	_exit(0);
}

static bool run_test(const struct test *test)
{
	int status = 0;

	verdict = OK(mmap(NULL, sizeof(*verdict), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0));

	pid_t child = SPAWN(run_isolated(test));

	alarm(LIMIT_SECONDS);

	bool ended = waitpid(child, &status, 0) == child;

	alarm(0);
	kill(-child, SIGKILL);
	while (waitpid(-child, NULL, 0) > 0)
		;

	bool passed = ended && !status && !verdict->failed;

	if (verdict->failed)
		printf("FAIL %s: %s\n", test->name, verdict->reason);
	else if (!ended)
		printf("FAIL %s: still running after %d s\n", test->name, LIMIT_SECONDS);
	else if (status)
		printf("FAIL %s: wait status %#x\n", test->name, status);
	else if (verdict->skipped)
		printf("SKIP %s: %s\n", test->name, verdict->reason);
	else
		printf("PASS %s\n", test->name);
	fflush(stdout);
	munmap(verdict, sizeof(*verdict));
	verdict = NULL;
	return passed;
}

static bool is_wanted(const struct test *test, char **prefixes)
{
	if (!*prefixes)
		return true;
	for (; *prefixes; prefixes++)
		if (!strncmp(test->name, *prefixes, strlen(*prefixes)) ||
		    !strncmp(basename(test->file), *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

int main(int argc, char **argv)
{
	bool as_helper = argc > 2 && !strcmp(argv[1], "--helper"), passed = true;

	test_program = realpath(argv[0], NULL);
	if (!as_helper)
		sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	for (const struct test *const *test = __start_guest_tests; test < __stop_guest_tests;
	     test++) {
		if (as_helper && (*test)->helper && !strcmp((*test)->name, argv[2]))
			return (*test)->helper(argc - 2, argv + 2);
		if (!as_helper && (*test)->run && is_wanted(*test, argv + 1))
			passed &= run_test(*test);
	}
	if (as_helper)
		FAIL("no helper is named %s", argv[2]);
	return !passed;
}
