/* Threads, processes and signals. */
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include "bench/probe/probe.h"

static sem_t asked, answered, never;

static void *return_at_once(void *unused)
{
	return NULL;
}

static void thread_join(void)
{
	pthread_join(probe_thread(return_at_once), NULL);
}
OPERATION("processes", thread_join, NULL);

static void await_success(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0));
	if (status)
		errx(EXIT_FAILURE, "a child ended with status %#x", status);
}

static void fork_wait(void)
{
	pid_t child = MUST(fork());

	if (!child)
		_exit(EXIT_SUCCESS);
	await_success(child);
}
OPERATION("processes", fork_wait, NULL);

static void fork_exec(void)
{
	pid_t child = MUST(fork());

	if (!child)
		MUST(execl(probe_program, probe_program, "exit", NULL));
	await_success(child);
}
OPERATION("processes", fork_exec, NULL);

static void ignore(int signal)
{
}

static void catch_signal(void)
{
	MUST(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL));
}

static void signal_handler(void)
{
	MUST(kill(getpid(), SIGUSR1));
}
OPERATION("signals", signal_handler, catch_signal);

static void signal_mask(void)
{
	static const sigset_t none;

	MUST(sigprocmask(SIG_SETMASK, &none, NULL));
}
OPERATION("signals", signal_mask, NULL);

static void *answer(void *unused)
{
	while (!sem_wait(&asked))
		sem_post(&answered);
	return NULL;
}

static void start_answering(void)
{
	MUST(sem_init(&asked, 0, 0));
	MUST(sem_init(&answered, 0, 0));
	probe_thread(answer);
}

static void futex_round_trip(void)
{
	MUST(sem_post(&asked));
	MUST(sem_wait(&answered));
}
OPERATION("ipc", futex_round_trip, start_answering);

static void *sleep_for_ever(void *unused)
{
	sem_wait(&never);
	return NULL;
}

static void start_sleepers(void)
{
	MUST(sem_init(&never, 0, 0));
	for (long index = 0; index < probe_population; index++)
		probe_thread(sleep_for_ever);
	start_answering();
}

static void among_threads(void)
{
	thread_join();
	futex_round_trip();
}
OPERATION("scale", among_threads, start_sleepers);
