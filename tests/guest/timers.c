/* Clocks, sleeps, and timers of every kind. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <time.h>

#include "tests/guest/signals.h"

#define MILLISECOND 1000000L
#define SECOND 1000000000L

static long now(clockid_t clock)
{
	struct timespec time;

	OK(syscall(SYS_clock_gettime, clock, &time));
	return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec span(long nanoseconds)
{
	return (struct timespec){ nanoseconds / SECOND, nanoseconds % SECOND };
}

static timer_t start_timer(clockid_t clock, struct sigevent event, long first, long period)
{
	timer_t timer;

	OK(timer_create(clock, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ span(period), span(first) }, NULL));
	return timer;
}

TEST(syscall_and_vdso_read_the_same_clock)
{
	long before = now(CLOCK_MONOTONIC);
	struct timespec between;

	OK(clock_gettime(CLOCK_MONOTONIC, &between));
	CHECK(before <= between.tv_sec * SECOND + between.tv_nsec);
	CHECK(between.tv_sec * SECOND + between.tv_nsec <= now(CLOCK_MONOTONIC));
	CHECK_ERRNO(syscall(SYS_clock_gettime, 99, &between), EINVAL);
	CHECK_ERRNO(syscall(SYS_clock_gettime, CLOCK_REALTIME, NULL), EFAULT);
}

TEST(clock_can_be_inspected_but_not_adjusted)
{
	struct timex state = { 0 };

	OK(adjtimex(&state));
	CHECK(labs(state.time.tv_sec - time(NULL)) < 60);
	state.modes = ADJ_TICK;
	CHECK_ERRNO(adjtimex(&state), EPERM);
	CHECK_ERRNO(clock_settime(CLOCK_MONOTONIC, &(struct timespec){ 1 }), EINVAL);
}

TEST(sleep_never_ends_early_on_any_clock)
{
	const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_TAI };
	struct timespec until;

	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
		long end = now(clocks[i]) + 3 * MILLISECOND;

		until = span(end);
		CHECK_EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &until, NULL), 0);
		CHECK(now(clocks[i]) >= end);
	}
	CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &until, NULL), EOPNOTSUPP);
	CHECK_ERRNO(nanosleep(&(struct timespec){ 0, SECOND }, NULL), EINVAL);
}

TEST(interrupted_sleep_reports_what_was_left)
{
	struct timeval soon = { 0, 5000 };
	struct timespec left;

	catch_signal(SIGALRM, SA_RESTART);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ soon, soon }, NULL));
	CHECK_ERRNO(nanosleep(&(struct timespec){ 1000 }, &left), EINTR);
	CHECK(left.tv_sec > 900 && left.tv_sec < 1000);
	CHECK_EQ(caught.info.si_code, SI_KERNEL);
}

HELPER(check_timers_after_exec)
{
	struct itimerspec setting;

	CHECK(alarm(0) > 900);
	CHECK_ERRNO(syscall(SYS_timer_gettime, 0, &setting), EINVAL);
	return 0;
}

TEST(sigtimedwait_with_no_time_is_never_interrupted)
{
	const struct timeval period = { .tv_usec = 500 };

	catch_signal(SIGALRM, 0);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
	while (caught.count < 100)
		CHECK_ERRNO(sigtimedwait(only(SIGUSR1), NULL, &(struct timespec){ 0 }), EAGAIN);
}

TEST(alarm_outlives_exec_but_not_fork)
{
	CHECK_EQ(alarm(1000), 0);
	CHECK_EQ(reap(SPAWN(CHECK_EQ(alarm(0), 0))), 0);
	start_timer(CLOCK_MONOTONIC, (struct sigevent){ .sigev_notify = SIGEV_NONE }, SECOND, 0);
	OK(execl(test_program, test_program, "--helper", "check_timers_after_exec", NULL));
}

TEST(periodic_timer_queues_one_signal_and_counts_overruns)
{
	struct sigevent event = { .sigev_signo = SIGRTMIN, .sigev_value.sival_int = 42 };

	block_signal(SIGRTMIN);

	timer_t timer = start_timer(CLOCK_MONOTONIC, event, 1, MILLISECOND);

	usleep(20000);

	siginfo_t info = await_signal(SIGRTMIN);

	CHECK_EQ(info.si_code, SI_TIMER);
	CHECK_EQ(info.si_int, 42);
	CHECK(info.si_overrun >= 19);
	CHECK_EQ(timer_getoverrun(timer), info.si_overrun);
	OK(timer_delete(timer));
	CHECK_ERRNO(timer_getoverrun(timer), EINVAL);
}

TEST(periodic_timer_goes_on_after_its_signal_was_ignored)
{
	signal(SIGUSR1, SIG_IGN);
	start_timer(CLOCK_MONOTONIC, (struct sigevent){ .sigev_signo = SIGUSR1 }, 1, MILLISECOND);
	usleep(5000);
	catch_signal(SIGUSR1, 0);
	while (caught.count < 2)
		pause();
	CHECK_EQ(caught.info.si_code, SI_TIMER);
}

TEST(silent_timer_keeps_its_period)
{
	struct sigevent silent = { .sigev_notify = SIGEV_NONE };
	timer_t timer = start_timer(CLOCK_REALTIME, silent, 1, 2 * MILLISECOND);
	struct itimerspec setting;

	usleep(5000);
	OK(timer_gettime(timer, &setting));
	CHECK(setting.it_value.tv_nsec > 0 && setting.it_value.tv_nsec <= 2 * MILLISECOND);
}

TEST(thread_cpu_timer_counts_only_computing)
{
	struct sigevent event = { .sigev_signo = SIGUSR1,
				  .sigev_notify = SIGEV_THREAD_ID,
				  ._sigev_un._tid = gettid() };
	long start = now(CLOCK_THREAD_CPUTIME_ID);

	catch_signal(SIGUSR1, 0);
	start_timer(CLOCK_THREAD_CPUTIME_ID, event, 30 * MILLISECOND, 0);
	OK(usleep(60000));
	CHECK_EQ(caught.count, 0);
	while (!caught.count)
		;
	CHECK(now(CLOCK_THREAD_CPUTIME_ID) - start >= 30 * MILLISECOND);
}

TEST(profiling_timers_repeat)
{
	const struct itimerval often = { { 0, 5000 }, { 0, 5000 } };

	CHECK_EQ(reap(SPAWN(OK(setitimer(ITIMER_VIRTUAL, &often, NULL)); for (;;);)), -SIGVTALRM);
	catch_signal(SIGPROF, 0);
	OK(setitimer(ITIMER_PROF, &often, NULL));
	while (caught.count < 3)
		;
}

TEST(sleep_on_another_process_clock_waits_for_its_work)
{
	pid_t child = SPAWN(for (;;););
	struct timespec until = span(20 * MILLISECOND);
	clockid_t clock;

	CHECK_EQ(clock_getcpuclockid(child, &clock), 0);
	CHECK_EQ(clock_nanosleep(clock, TIMER_ABSTIME, &until, NULL), 0);
	CHECK(now(clock) >= 20 * MILLISECOND);
}

TEST(cpu_limit_warns_at_soft_and_kills_at_hard)
{
	CHECK_EQ(reap(SPAWN(OK(setrlimit(RLIMIT_CPU, &(struct rlimit){ 0, 9 })); for (;;);)),
		 -SIGXCPU);
	CHECK_EQ(reap(SPAWN(OK(setrlimit(RLIMIT_CPU, &(struct rlimit){ 0, 0 })); for (;;);)),
		 -SIGKILL);
}

TEST(timerfd_counts_expirations_until_read_or_reset)
{
	struct itimerspec setting = { span(MILLISECOND), span(1) };
	int fd = OK(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
	unsigned long ticks;

	CHECK_ERRNO(read(fd, &ticks, sizeof(ticks)), EAGAIN);
	OK(timerfd_settime(fd, 0, &setting, NULL));
	usleep(10000);
	CHECK_ERRNO(read(fd, &ticks, 1), EINVAL);
	CHECK_EQ(read(fd, &ticks, sizeof(ticks)), sizeof(ticks));
	CHECK(ticks >= 10);
	CHECK_EQ(poll(&(struct pollfd){ fd, POLLIN }, 1, -1), 1);
	OK(timerfd_settime(fd, 0, &(struct itimerspec){ 0 }, &setting));
	CHECK_EQ(setting.it_interval.tv_nsec, MILLISECOND);
	CHECK_ERRNO(read(fd, &ticks, sizeof(ticks)), EAGAIN);
	CHECK_ERRNO(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0), EINVAL);
}

TEST(timerfd_read_waits_for_an_absolute_time)
{
	int fd = OK(timerfd_create(CLOCK_REALTIME, 0));
	long end = now(CLOCK_REALTIME) + 5 * MILLISECOND;
	unsigned long ticks;

	OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){ .it_value = span(end) },
			   NULL));
	CHECK_EQ(read(fd, &ticks, sizeof(ticks)), sizeof(ticks));
	CHECK_EQ(ticks, 1);
	CHECK(now(CLOCK_REALTIME) >= end);
}
