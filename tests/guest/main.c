/* Runs the guest tests whose file or name starts with an argument, or all of them. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/guest/harness.h"

enum {
	LIMIT_SECONDS = 30
};

static void on_alarm(int signo)
{
}

static bool run_test(const struct test *test)
{
	int status = 0;

	verdict = OK(mmap(NULL, sizeof(*verdict), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0));

	pid_t child = SPAWN(test_hide_verdict(), test_isolate(test), test->run());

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

int main(int argc, char **argv)
{
	bool passed = true;

	test_begin_program(argc, argv);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	for_each_test(test)
		if ((*test)->run && test_is_wanted(*test, argv + 1))
			passed &= run_test(*test);
	return !passed;
}
