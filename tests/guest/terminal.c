#include "tests/guest/terminal.h"

#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* The test leads a session, which this gives a terminal. */
static struct terminal take_terminal(void)
{
	struct terminal terminal = make_terminal();

	OK(ioctl(terminal.slave, TIOCSCTTY, 0));
	signal(SIGHUP, SIG_IGN);
	return terminal;
}

static int stop_signal(pid_t child)
{
	int status;

	OK(waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
	OK(kill(child, SIGKILL));
	reap(child);
	return WSTOPSIG(status);
}

static pid_t start_foreground_job(int slave)
{
	pid_t job = SPAWN(for (;;) pause());

	OK(setpgid(job, job));
	OK(tcsetpgrp(slave, job));
	return job;
}

TEST(slave_is_named_locked_and_removed_with_its_master)
{
	int master = OK(posix_openpt(O_RDWR | O_NOCTTY));
	char name[32];
	struct stat status;

	CHECK_EQ(ptsname_r(master, name, sizeof(name)), 0);
	CHECK_ERRNO(open(name, O_RDWR | O_NOCTTY), EIO);
	OK(unlockpt(master));

	int slave = OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));

	CHECK_STR(ttyname(slave), name);
	OK(ioctl(slave, TIOCEXCL));
	CHECK_ERRNO(open(name, O_RDWR | O_NOCTTY), EBUSY);
	OK(close(master));
	CHECK_ERRNO(stat(name, &status), ENOENT);
}

TEST(slave_is_dead_once_the_master_closes)
{
	struct terminal terminal = make_terminal();

	OK(close(terminal.master));
	CHECK_STR(get_text(terminal.slave), "");
	CHECK_ERRNO(write(terminal.slave, "x", 1), EIO);
	CHECK_ERRNO(tcdrain(terminal.slave), EIO);
	CHECK_EQ(events_now(terminal.slave), POLLIN | POLLOUT | POLLERR | POLLHUP);
}

TEST(master_reads_the_rest_and_then_fails_once_the_slave_closes)
{
	struct terminal terminal = make_terminal();
	char byte;

	put_text(terminal.slave, "bye");
	OK(close(terminal.slave));
	CHECK_STR(get_text(terminal.master), "bye");
	CHECK_ERRNO(read(terminal.master, &byte, 1), EIO);
	CHECK_EQ(events_now(terminal.master), POLLOUT | POLLHUP);
	OK(open(ptsname(terminal.master), O_RDWR | O_NOCTTY));
	CHECK_EQ(events_now(terminal.master), POLLOUT);
}

TEST(both_sides_and_every_layout_share_the_settings)
{
	struct terminal terminal = make_terminal();
	struct termios now;
	struct termio old;

	CONFIGURE(terminal.master, cfsetspeed(&settings, B115200));
	OK(ioctl(terminal.slave, TCGETA, &old));
	old.c_lflag &= ~ECHO;
	OK(ioctl(terminal.slave, TCSETAW, &old));
	OK(tcgetattr(terminal.master, &now));
	CHECK_EQ(cfgetospeed(&now), B115200);
	CHECK_EQ(now.c_lflag & (ECHO | ICANON), ICANON);
	CHECK_EQ(now.c_cc[VSUSP], CSUSP);
}

TEST(leader_gains_a_terminal_by_opening_it)
{
	struct terminal terminal = make_terminal();

	CHECK_ERRNO(open("/dev/tty", O_RDWR), ENXIO);
	CHECK_ERRNO(tcgetpgrp(terminal.slave), ENOTTY);
	OK(open(ptsname(terminal.master), O_RDWR));
	CHECK_EQ(tcgetsid(terminal.slave), getpid());
	CHECK_EQ(tcgetpgrp(terminal.master), getpid());
	put_text(OK(open("/dev/tty", O_WRONLY)), "mine");
	expect_screen(terminal.master, "mine");
	CHECK_EQ(reap(SPAWN(OK(setsid()); CHECK_ERRNO(ioctl(terminal.slave, TIOCSCTTY, 1), EPERM))),
		 0);
	signal(SIGHUP, SIG_IGN);
	OK(ioctl(terminal.slave, TIOCNOTTY));
	CHECK_ERRNO(open("/dev/tty", O_RDWR), ENXIO);
}

TEST(signal_keys_reach_the_foreground_job)
{
	struct terminal terminal = take_terminal();
	pid_t job = start_foreground_job(terminal.slave);

	put_text(terminal.master, "\003");
	CHECK_EQ(reap(job), -SIGINT);
	signal(SIGTTOU, SIG_IGN);
	job = start_foreground_job(terminal.slave);
	put_text(terminal.master, "\032");
	CHECK_EQ(stop_signal(job), SIGTSTP);
}

TEST(resizing_signals_the_foreground_job)
{
	struct terminal terminal = take_terminal();
	struct winsize window = { 24, 80 };
	sigset_t signals;

	sigfillset(&signals);
	OK(sigprocmask(SIG_BLOCK, &signals, NULL));
	OK(ioctl(terminal.master, TIOCSWINSZ, &window));
	CHECK_EQ(sigwaitinfo(&signals, NULL), SIGWINCH);
	OK(ioctl(terminal.master, TIOCSWINSZ, &window));
	CHECK_ERRNO(sigtimedwait(&signals, NULL, &(struct timespec){ 0 }), EAGAIN);
	window.ws_col = 0;
	OK(ioctl(terminal.slave, TIOCGWINSZ, &window));
	CHECK_EQ(window.ws_col, 80);
}

#define IN_BACKGROUND(...) SPAWN(OK(setpgid(0, 0)); __VA_ARGS__)

TEST(background_job_is_stopped_for_using_the_terminal)
{
	int slave = take_terminal().slave;
	char byte;

	CHECK_EQ(stop_signal(IN_BACKGROUND(get_text(slave))), SIGTTIN);
	CHECK_EQ(stop_signal(IN_BACKGROUND(tcflush(slave, TCIFLUSH))), SIGTTOU);
	CHECK_EQ(reap(IN_BACKGROUND(put_text(slave, "x"))), 0);
	CONFIGURE(slave, settings.c_lflag |= TOSTOP);
	CHECK_EQ(stop_signal(IN_BACKGROUND(put_text(slave, "x"))), SIGTTOU);
	CHECK_EQ(reap(IN_BACKGROUND(signal(SIGTTIN, SIG_IGN);
				    CHECK_ERRNO(read(slave, &byte, 1), EIO))),
		 0);
	CHECK_ERRNO(tcsetpgrp(slave, getppid()), EPERM);
}

static void report_hang_up(int to)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	OK(sigprocmask(SIG_BLOCK, &signals, NULL));
	put_text(to, "ready");
	OK(sigwaitinfo(&signals, NULL));
	put_text(to, "hung up");
}

TEST(hang_up_reaches_the_leader_and_then_its_foreground_job)
{
	struct terminal terminal = make_terminal();
	struct pipe_ends news = make_pipe(0);
	pid_t leader = SPAWN(OK(close(terminal.master)); OK(setsid());
			     OK(ioctl(terminal.slave, TIOCSCTTY, 0));
			     SPAWN(report_hang_up(news.writer)); pause());

	CHECK_STR(get_text(news.reader), "ready");
	OK(close(terminal.master));
	CHECK_EQ(reap(leader), -SIGHUP);
	CHECK_STR(get_text(news.reader), "hung up");
}

TEST(terminal_is_free_again_after_its_leader_exits)
{
	struct terminal terminal = make_terminal();

	CHECK_EQ(reap(SPAWN(OK(setsid()); OK(ioctl(terminal.slave, TIOCSCTTY, 0)))), 0);
	CHECK_ERRNO(tcgetsid(terminal.master), ENOTTY);
	CHECK_EQ(reap(SPAWN(OK(setsid()); OK(ioctl(terminal.slave, TIOCSCTTY, 0)))), 0);
}

static int asked(int fd, unsigned request)
{
	int answer = -1;

	OK(ioctl(fd, request, &answer));
	return answer;
}

TEST(terminal_reports_its_modes_and_device)
{
	struct terminal terminal = make_terminal();
	struct stat status;

	OK(fstat(terminal.slave, &status));
	CHECK_EQ(asked(terminal.master, TIOCGDEV), status.st_rdev);
	CHECK_EQ(asked(terminal.master, TIOCGPTLCK), 0);
	CHECK_EQ(asked(terminal.master, TIOCGPKT), 0);
	CHECK_EQ(asked(terminal.slave, TIOCGETD), N_TTY);
	OK(ioctl(terminal.slave, TIOCSETD, &(int){ N_TTY }));
	CHECK_ERRNO(ioctl(terminal.slave, TIOCSETD, &(int){ 99 }), EINVAL);
	OK(ioctl(terminal.slave, TIOCEXCL));
	CHECK_EQ(asked(terminal.slave, TIOCGEXCL), 1);
	CHECK_ERRNO(ioctl(terminal.slave, TIOCVHANGUP), EPERM);
	OK(tcdrain(terminal.slave));
	OK(tcsendbreak(terminal.slave, 0));
}

TEST(signal_ends_a_terminal_write_that_never_has_to_wait)
{
	enum {
		PIECES = 256
	};
	static char returns[1 << 20];
	const struct timeval period = { .tv_usec = 10000 };
	struct terminal terminal = make_terminal();
	struct iovec pieces[PIECES];

	memset(returns, '\r', sizeof(returns));
	for (int i = 0; i < PIECES; i++)
		pieces[i] = (struct iovec){ returns, sizeof(returns) };
	/* Both sides discard every byte. */
	CONFIGURE(terminal.slave, settings.c_iflag |= IGNCR; settings.c_oflag |= ONOCR);
	catch_signal(SIGALRM, SA_RESTART);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
	CHECK(OK(writev(terminal.master, pieces, PIECES)) < PIECES * (long)sizeof(returns));
	CHECK(OK(writev(terminal.slave, pieces, PIECES)) < PIECES * (long)sizeof(returns));
}

TEST(master_can_stop_its_own_output)
{
	struct terminal terminal = make_terminal();

	OK(fcntl(terminal.master, F_SETFL, O_NONBLOCK));
	OK(tcflow(terminal.master, TCOOFF));
	CHECK_ERRNO(write(terminal.master, "a", 1), EAGAIN);
	OK(tcflow(terminal.master, TCOON));
	put_text(terminal.master, "b\n");
	CHECK_STR(get_text(terminal.slave), "b\n");
	CHECK_ERRNO(tcflow(terminal.master, 9), EINVAL);
}

TEST(master_can_signal_the_foreground_job)
{
	struct terminal terminal = take_terminal();
	pid_t job = start_foreground_job(terminal.slave);

	CHECK_ERRNO(ioctl(terminal.master, TIOCSIG, SIGKILL), EINVAL);
	OK(ioctl(terminal.master, TIOCSIG, SIGINT));
	CHECK_EQ(reap(job), -SIGINT);
}
