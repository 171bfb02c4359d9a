/* Stopping and continuing, and what a parent hears of it. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/guest/signals.h"

static void stop_child(pid_t child, int signo)
{
	int status;

	OK(kill(child, signo));
	CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
	CHECK_EQ(status, W_STOPCODE(signo));
}

TEST(parent_hears_of_stop_continue_and_death)
{
	pid_t child = SPAWN(for (;;) pause());
	int status;

	block_signal(SIGCHLD);
	stop_child(child, SIGSTOP);
	CHECK_EQ(await_signal(SIGCHLD).si_code, CLD_STOPPED);
	CHECK_EQ(waitpid(child, NULL, WUNTRACED | WNOHANG), 0);
	OK(kill(child, SIGCONT));
	CHECK_EQ(await_signal(SIGCHLD).si_code, CLD_CONTINUED);
	CHECK_EQ(waitpid(child, &status, WCONTINUED), child);
	CHECK(WIFCONTINUED(status));
	OK(kill(child, SIGTERM));

	siginfo_t info = await_signal(SIGCHLD);

	CHECK_EQ(info.si_code, CLD_KILLED);
	CHECK_EQ(info.si_status, SIGTERM);
	CHECK_EQ(info.si_pid, child);
}

static void *count_for_ever(void *counter)
{
	for (;;)
		++*(volatile long *)counter;
	return NULL;
}

TEST(stop_halts_every_thread_and_holds_back_all_but_sigkill)
{
	volatile long *counter = OK(mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pthread_t thread;
	pid_t child =
		SPAWN(pthread_create(&thread, NULL, count_for_ever, (void *)counter); pause());

	while (!*counter)
		usleep(1000);
	stop_child(child, SIGSTOP);

	long at_stop = *counter;

	OK(kill(child, SIGTERM));
	usleep(20000);
	CHECK_EQ(*counter, at_stop);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	OK(kill(child, SIGKILL));
	CHECK_EQ(reap(child), -SIGKILL);
}

TEST(sleep_goes_on_after_a_stop)
{
	pid_t child = SPAWN(OK(usleep(200000)));

	await_sleep(child);
	stop_child(child, SIGSTOP);
	OK(kill(child, SIGCONT));
	CHECK_EQ(reap(child), 0);
}

TEST(suspension_goes_on_after_a_stop_lets_a_masked_signal_in)
{
	pid_t child = SPAWN({
		catch_signal(SIGUSR1, 0);
		catch_signal(SIGUSR2, 0);
		block_signal(SIGUSR2);
		CHECK_ERRNO(sigsuspend(only(SIGUSR1)), EINTR);
		CHECK_EQ(caught.count, 2);
	});

	await_sleep(child);
	OK(kill(child, SIGUSR1));
	stop_child(child, SIGSTOP);
	OK(kill(child, SIGCONT));
	await_sleep(child);
	OK(kill(child, SIGUSR2));
	CHECK_EQ(reap(child), 0);
}

TEST(stop_and_continue_cancel_each_other_while_pending)
{
	block_signal(SIGTSTP);
	block_signal(SIGCONT);
	raise(SIGTSTP);
	raise(SIGCONT);
	CHECK(!is_pending(SIGTSTP));
	raise(SIGTSTP);
	CHECK(!is_pending(SIGCONT));
}

TEST(terminal_stop_applies_only_outside_orphaned_groups)
{
	pid_t child = SPAWN(pause());

	CHECK_EQ(reap(SPAWN(raise(SIGTSTP))), 0);
	OK(setpgid(child, child));
	stop_child(child, SIGTSTP);
	OK(kill(-child, SIGKILL));
	CHECK_EQ(reap(child), -SIGKILL);
}

TEST(nocldstop_silences_stops_and_nocldwait_leaves_no_zombie)
{
	catch_signal(SIGCHLD, SA_NOCLDSTOP | SA_NOCLDWAIT | SA_RESTART);

	pid_t child = SPAWN(pause());

	stop_child(child, SIGSTOP);
	CHECK_EQ(caught.count, 0);
	OK(kill(child, SIGKILL));
	CHECK_ERRNO(wait(NULL), ECHILD);
	CHECK_EQ(caught.count, 1);
}

TEST(init_ignores_signals_that_it_does_not_handle)
{
	OK(kill(1, SIGKILL));
	OK(kill(1, SIGSTOP));
	OK(kill(1, SIGTERM));
	await_sleep(1);
}

/* Each child inherits the count or gets the signal itself, by the time that `sent` ends. */
static void fork_until_signalled(int begun, int sent)
{
	int children = 0, status;
	char nothing;

	OK(setpgid(0, 0));
	for (; !caught.count && children < 50; children++) {
		if (!OK(fork()))
			_exit(read(sent, &nothing, 1) != 0 || !caught.count);
		if (!children)
			CHECK_EQ(write(begun, "", 1), 1);
	}
	while (children--) {
		OK(wait(&status));
		CHECK_EQ(status, 0);
	}
}

TEST(a_signal_to_a_group_reaches_a_child_that_is_being_forked)
{
	catch_signal(SIGUSR1, SA_RESTART);
	for (int round = 0; round < 20; round++) {
		int begun[2], sent[2];
		char nothing;

		OK(pipe(begun));
		OK(pipe(sent));

		pid_t leader = SPAWN(close(sent[1]); fork_until_signalled(begun[1], sent[0]));

		CHECK_EQ(read(begun[0], &nothing, 1), 1);
		usleep(round * 20);
		OK(kill(-leader, SIGUSR1));
		close(sent[1]);
		CHECK_EQ(reap(leader), 0);
	}
}
