#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "bench/probe/probe.h"

/* Long enough for caches to fill, and for a sandbox to adapt to the caller. */
#define WARM_UP_TIME (30 * NS_PER_MS)
#define MEASURED_TIME (150 * NS_PER_MS)
#define THREAD_STACK_SIZE (64UL << 10)

extern const struct operation *const __start_operations[], *const __stop_operations[];

long probe_population;
const char *probe_program;

pid_t probe_fork(void)
{
	pid_t parent = getpid(), child = MUST(fork());

	if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(EXIT_FAILURE);
	return child;
}

pthread_t probe_thread(void *(*run)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);

	int error = pthread_create(&thread, &attributes, run, NULL);

	if (error)
		errx(EXIT_FAILURE, "pthread_create: %s", strerror(error));
	pthread_attr_destroy(&attributes);
	return thread;
}

/* Nanoseconds a step. Batches grow, so that reading the clock does not count. */
static double repeat_for(void (*step)(void), nanoseconds duration)
{
	nanoseconds start = clock_now(), elapsed = 0;
	long steps = 0;

	while (elapsed < duration) {
		long batch = steps / 4 + 1;

		for (long done = 0; done < batch; done++)
			step();
		steps += batch;
		elapsed = clock_now() - start;
	}
	return (double)elapsed / steps;
}

static void allow_many_files(void)
{
	struct rlimit limit;

	MUST(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &limit));
}

static void time_operation(const char *name)
{
	const struct operation *const *entry = __start_operations;

	while (entry < __stop_operations && strcmp((*entry)->name, name) != 0)
		entry++;
	if (entry == __stop_operations)
		errx(EXIT_FAILURE, "no operation has that name; `probe list` gives them");
	allow_many_files();
	if ((*entry)->prepare)
		(*entry)->prepare();
	repeat_for((*entry)->step, WARM_UP_TIME);
	printf("%.1f\n", repeat_for((*entry)->step, MEASURED_TIME));
}

static void list_operations(void)
{
	for (const struct operation *const *entry = __start_operations; entry < __stop_operations;
	     entry++)
		printf("%s %s\n", (*entry)->group, (*entry)->name);
}

static void *spin(void *unused)
{
	for (;;)
		__asm__ volatile("");
	return NULL;
}

static _Noreturn void keep_busy(long threads)
{
	MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
	while (threads-- > 0)
		probe_thread(spin);
	for (;;)
		pause();
}

/* Whatever the command leaves running stays below this process, where it can be counted. */
static void adopt(char **command)
{
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (!MUST(fork()))
		MUST(execvp(command[0], command));
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	const char *verb = argc > 1 ? argv[1] : "";

	probe_program = argv[0];
	probe_population = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
	if (!strcmp(verb, "list"))
		list_operations();
	else if (!strcmp(verb, "time") && argc > 2 && probe_population > 0)
		time_operation(argv[2]);
	else if (!strcmp(verb, "spin") && argc > 2)
		keep_busy(strtol(argv[2], NULL, 10));
	else if (!strcmp(verb, "adopt") && argc > 2)
		adopt(argv + 2);
	else if (strcmp(verb, "exit") != 0)
		errx(EXIT_FAILURE, "usage: probe list | time NAME [POPULATION] | spin THREADS | "
				   "adopt COMMAND... | exit");
	return EXIT_SUCCESS;
}
