/* What signalfd tells of each kind of signal. */
#include <sys/signalfd.h>
#include <time.h>

#include "tests/guest/streams.h"

/* Blocks the signal. `fd` is -1 for a new descriptor. */
static int watch_signal(int fd, int signo)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signo);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return OK(signalfd(fd, &set, 0));
}

static struct signalfd_siginfo next_record(int fd)
{
	struct signalfd_siginfo record;

	CHECK_EQ(read(fd, &record, sizeof(record)), sizeof(record));
	return record;
}

TEST(signal_file_tells_how_a_child_ended)
{
	int fd = watch_signal(-1, SIGCHLD);
	pid_t child = SPAWN(_exit(7));
	struct signalfd_siginfo record = next_record(fd);

	CHECK_EQ(record.ssi_pid, child);
	CHECK_EQ(record.ssi_code, CLD_EXITED);
	CHECK_EQ(record.ssi_status, 7);
}

TEST(signal_file_names_the_timer)
{
	struct sigevent event = { .sigev_signo = SIGUSR1, .sigev_value.sival_int = 9 };
	int fd = watch_signal(-1, SIGUSR1), timer;

	OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer));
	OK(syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 },
		   NULL));

	struct signalfd_siginfo record = next_record(fd);

	CHECK_EQ(record.ssi_code, SI_TIMER);
	CHECK_EQ(record.ssi_tid, timer);
	CHECK_EQ(record.ssi_int, 9);
}

TEST(signal_file_names_the_ready_descriptor)
{
	struct pipe_ends ends = make_pipe(0);
	int fd = watch_signal(-1, SIGRTMIN);

	OK(fcntl(ends.reader, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() }));
	OK(fcntl(ends.reader, F_SETSIG, SIGRTMIN));
	OK(fcntl(ends.reader, F_SETFL, O_ASYNC));
	put_text(ends.writer, "a");

	struct signalfd_siginfo record = next_record(fd);

	CHECK_EQ(record.ssi_fd, ends.reader);
	CHECK_EQ(record.ssi_band, POLLIN | POLLRDNORM);
}

TEST(signal_file_can_change_its_signals)
{
	int fd = watch_signal(-1, SIGUSR1);

	CHECK_EQ(watch_signal(fd, SIGUSR2), fd);
	OK(syscall(SYS_tkill, gettid(), SIGUSR1));
	CHECK_EQ(events_now(fd), 0);
	watch_signal(fd, SIGUSR1);
	CHECK_EQ(next_record(fd).ssi_code, SI_TKILL);
}
