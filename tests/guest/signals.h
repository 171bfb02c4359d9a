/* For tests that catch, block or wait for signals. */
#pragma once

#include <signal.h>

#include "tests/guest/harness.h"

/* What the handler that catch_signal() installs saw last. */
static struct {
	volatile int count;
	pid_t tid;
	siginfo_t info;
	sigset_t mask;
} caught;

static inline void record_signal(int signo, siginfo_t *info, void *context)
{
	caught.tid = gettid();
	caught.info = *info;
	sigprocmask(SIG_BLOCK, NULL, &caught.mask);
	caught.count++;
}

static inline void handle_signal(int signo, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	OK(sigaction(signo, &action, NULL));
}

static inline void catch_signal(int signo, int flags)
{
	handle_signal(signo, record_signal, flags);
}

/* The next call reuses the set. */
static inline const sigset_t *only(int signo)
{
	static __thread sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signo);
	return &set;
}

static inline void block_signal(int signo)
{
	OK(sigprocmask(SIG_BLOCK, only(signo), NULL));
}

static inline bool is_blocked(int signo)
{
	sigset_t set;

	OK(sigprocmask(SIG_BLOCK, NULL, &set));
	return sigismember(&set, signo);
}

static inline bool is_pending(int signo)
{
	sigset_t set;

	OK(sigpending(&set));
	return sigismember(&set, signo);
}

/* The signal is blocked. */
static inline siginfo_t await_signal(int signo)
{
	siginfo_t info;

	CHECK_EQ(sigwaitinfo(only(signo), &info), signo);
	return info;
}
