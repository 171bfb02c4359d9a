/*
 * Guest tests: each runs in a process, session and empty directory of its own, as root with
 * Docker's default capabilities, and must pass under runc as well as under Picket. The directory
 * is on a host bind mount; /tmp is a tmpfs.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

struct test {
	const char *file, *name;
	void (*run)(void);
	int (*helper)(int argc, char **argv);
};

#define TEST_ENTRY(name_, ...)                                       \
	static const struct test entry_##name_ = { .file = __FILE__, \
						   .name = #name_,   \
						   __VA_ARGS__ };    \
	static const struct test *const link_##name_                 \
		__attribute__((used, section("guest_tests"))) = &entry_##name_

#define TEST(name)                     \
	static void name(void);        \
	TEST_ENTRY(name, .run = name); \
	static void name(void)

/* A program for tests to exec: `test_program --helper NAME ARGS...`. Its argv starts at NAME. */
#define HELPER(name)                            \
	static int name(int argc, char **argv); \
	TEST_ENTRY(name, .helper = name);       \
	static int name(int argc, char **argv)

/* The absolute path of the running test program. */
extern const char *test_program;

/* A failure in any descendant fails the test. */
_Noreturn __attribute__((format(printf, 3, 4))) void test_fail(const char *file, int line,
							       const char *format, ...);
_Noreturn void test_skip(const char *reason);

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false (errno: %m)", #condition))

#define CHECK_EQ(got, want)                                                        \
	do {                                                                       \
		long got_ = (long)(got), want_ = (long)(want);                     \
		if (got_ != want_)                                                 \
			FAIL("%s is %ld, not %ld (errno: %m)", #got, got_, want_); \
	} while (0)

#define CHECK_STR(got, want)                                                             \
	do {                                                                             \
		const char *got_ = (got), *want_ = (want);                               \
		if (!got_ || strcmp(got_, want_) != 0)                                   \
			FAIL("%s is \"%s\", not \"%s\"", #got, got_ ?: "(null)", want_); \
	} while (0)

/* Gives the call's result, which must not be -1. */
#define OK(call)                                      \
	({                                            \
		__auto_type result_ = (call);         \
		if ((long)result_ == -1)              \
			FAIL("%s failed: %m", #call); \
		result_;                              \
	})

#define CHECK_ERRNO(call, error)                                                         \
	do {                                                                             \
		errno = 0;                                                               \
		long failed_ = (long)(call);                                             \
		if (failed_ != -1 || errno != (error))                                   \
			FAIL("%s gave %ld (errno: %m), not %s", #call, failed_, #error); \
	} while (0)

/* Runs the statements in a child, which then exits 0. Gives its pid. */
#define SPAWN(...)                         \
	({                                 \
		pid_t child_ = OK(fork()); \
		if (child_ == 0) {         \
			__VA_ARGS__;       \
			_exit(0);          \
		}                          \
		child_;                    \
	})

/* Waits for a child. Gives its exit status, or minus the signal that killed it. */
int reap(pid_t child);
/* Waits until a process or thread is asleep in a syscall. */
void await_sleep(pid_t tid);
/* Gives a read-write descriptor, at offset 0, of a new file that holds `text`. */
int create_file(const char *path, const char *text);
/* Gives a file's content, in a buffer that the next call reuses. */
const char *read_file(const char *path);

/* The rest is for a program that runs tests. */

#define REASON_MAX 512

/* In shared memory, so that a test may close every descriptor. */
extern struct verdict {
	bool failed, skipped;
	char reason[REASON_MAX];
} * verdict;

extern const struct test *const __start_guest_tests[], *const __stop_guest_tests[];
#define for_each_test(test)                                                                   \
	for (const struct test *const *test = __start_guest_tests; test < __stop_guest_tests; \
	     test++)

/* Does not return if the arguments name a helper. */
void test_begin_program(int argc, char **argv);
/* True if its file or name starts with one of the prefixes, or there are none. */
bool test_is_wanted(const struct test *test, char **prefixes);
/* Picket takes fewer shortcuts for a process that shares memory, and tests must meet them all. */
void test_hide_verdict(void);
/* Gives the calling process a session and a directory of its own. */
void test_isolate(const struct test *test);
