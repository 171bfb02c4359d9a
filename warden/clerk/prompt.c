/*
 * The guest has the same terminal. It could paint over a question, read the answer, or make the
 * terminal type one by sending it a query. So the sentry, through which all of that would have to
 * go, is stopped for as long as a question shows; and a yes is a number that the question alone
 * displays, which nothing sent beforehand can know.
 */
#include "warden/clerk/prompt.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "host/files.h"

#define CODE_LEAST 1000
#define CODE_COUNT 9000
#define STOP_TIME NS_PER_SECOND
#define STOP_CHECK_US 1000

/*
 * Undoes what could hide or disguise the text: an unfinished escape sequence or string, another
 * character set, colours, and lines that do not wrap. The rest of the screen is cleared.
 */
#define PLAIN_TEXT "\x18\033\\\x0f\033(B\033[0m\033[?7h\r\n\033[J"

DEFINE_CLEANUP(DIR, closedir)

static pthread_mutex_t terminal_lock = PTHREAD_MUTEX_INITIALIZER;
static int sentry = -1;

void prompt_set_sentry(int pidfd)
{
	pthread_mutex_lock(&terminal_lock);
	close_at_exit(&sentry);
	sentry = pidfd;
	pthread_mutex_unlock(&terminal_lock);
}

static bool signal_sentry(int signo)
{
	return !syscall(SYS_pidfd_send_signal, sentry, signo, NULL, 0);
}

static DIR *open_sentry_threads(void)
{
	static const char label[] = "\nPid:";
	char path[PATH_MAX], facts[LINE_MAX];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", sentry);
	if (small_file_read(AT_FDCWD, path, facts, sizeof(facts)) < 0 || !strstr(facts, label))
		return NULL;
	snprintf(path, sizeof(path), "/proc/%ld/task",
		 strtol(strstr(facts, label) + strlen(label), NULL, 10));
	return opendir(path);
}

static bool sentry_has_stopped(void)
{
	scoped(closedir) DIR *threads = open_sentry_threads();
	char path[PATH_MAX], facts[LINE_MAX];

	for (struct dirent *thread; threads && (thread = readdir(threads));) {
		snprintf(path, sizeof(path), "%s/stat", thread->d_name);
		if (thread->d_name[0] == '.' ||
		    small_file_read(dirfd(threads), path, facts, sizeof(facts)) < 0)
			continue;
		if (strncmp(strrchr(facts, ')') ?: "", ") T", strlen(") T")) != 0)
			return false;
	}
	return threads;
}

static bool stop_sentry(void)
{
	nanoseconds deadline = deadline_after(STOP_TIME);

	while (signal_sentry(SIGSTOP) && clock_now() < deadline) {
		if (sentry_has_stopped())
			return true;
		usleep(STOP_CHECK_US);
	}
	return false;
}

static bool take_terminal(struct prompt *prompt)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	prompt->terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
	prompt->interrupts = signalfd(-1, &interrupt, SFD_CLOEXEC);
	while (sigtimedwait(&interrupt, NULL, &(struct timespec){ 0 }) > 0)
		;
	return prompt->terminal >= 0 && tcgetpgrp(prompt->terminal) == getpgrp() && stop_sentry() &&
	       !tcgetattr(prompt->terminal, &prompt->settings);
}

static void give_terminal_back(struct prompt *prompt)
{
	close_at_exit(&prompt->terminal);
	close_at_exit(&prompt->interrupts);
	*prompt = PROMPT_HIDDEN;
	signal_sentry(SIGCONT);
	pthread_mutex_unlock(&terminal_lock);
}

bool prompt_show(struct prompt *prompt, const char *question)
{
	if (pthread_mutex_trylock(&terminal_lock))
		return false;
	if (sentry < 0 || !take_terminal(prompt)) {
		give_terminal_back(prompt);
		return false;
	}

	struct termios lines = { ICRNL, OPOST | ONLCR, prompt->settings.c_cflag,
				 ICANON | ECHO | ECHOE | ISIG,
				 .c_cc = { [VINTR] = CINTR, [VERASE] = CERASE, [VEOF] = CEOF } };

	cfsetspeed(&lines, cfgetospeed(&prompt->settings));
	/* What was typed for the guest is no answer. */
	tcsetattr(prompt->terminal, TCSAFLUSH, &lines);
	prompt->code = CODE_LEAST + arc4random_uniform(CODE_COUNT);
	dprintf(prompt->terminal,
		PLAIN_TEXT
		"picket: %s\nType %u to allow it once, %ua for always, or just Enter to refuse: ",
		question, prompt->code, prompt->code);
	return true;
}

enum answer prompt_read(const struct prompt *prompt)
{
	char line[LINE_MAX] = "", *rest;

	fcntl(prompt->terminal, F_SETFL, O_NONBLOCK);
	if (read(prompt->terminal, line, sizeof(line) - 1) <= 0 ||
	    strtoul(line, &rest, 10) != prompt->code)
		return ANSWER_NO;
	if (!strcmp(rest, "a\n"))
		return ANSWER_ALWAYS;
	return !strcmp(rest, "\n") ? ANSWER_ONCE : ANSWER_NO;
}

void prompt_hide(struct prompt *prompt, const char *outcome)
{
	if (prompt->terminal < 0)
		return;
	dprintf(prompt->terminal, "\npicket: %s\n", outcome);
	tcsetattr(prompt->terminal, TCSAFLUSH, &prompt->settings);
	give_terminal_back(prompt);
}
