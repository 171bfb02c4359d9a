/* What the channel fuzzer's files share. A zero from the input always means the honest choice. */
#pragma once

#include "jail/seccomp_abi.h"
#include "platform/seccomp/seccomp.h"
#include "tests/fuzz/support/fuzz.h"

#define GUEST_START 0x10000UL
#define GUEST_END 0x7f0000000000UL
#define PROCESSES_MAX 24

/* A stub, as the host knows it. */
struct stub {
	pid_t pid, group; /* the first is 0 once it is reaped */
	struct stub *parent;
	bool dead;
	int listener, pidfd;
	struct poll_watch *exit_watch;
	struct seccomp_notif notification; /* that it is blocked in, unless the id is 0 */
};

/* host.c: processes, and the calls that the platform makes on the host. */

extern struct stub stubs[PROCESSES_MAX];

#define for_each_stub(item)                                                   \
	for (struct stub *item = stubs; item < stubs + PROCESSES_MAX; item++) \
		if (item->pid)

void host_init(void);
void host_reset(void);
/* As the poller does. Needs the lock. */
void host_report_deaths(void);
/* NULL if there are too many. */
struct stub *host_new_stub(struct stub *parent);

/* stub.c: what hostile stubs do. */

void stub_reset(struct fuzz_input choices);
/* Its server waits for an event. Returns 0 or the errno that ends the wait. */
int stub_take_turn(struct channel *channel);
/* Has one of a listener's stubs make a host call, or gives NULL. */
struct stub *stub_notify(int listener);
/* The host carries the call out. */
void stub_call_let_through(struct stub *stub);

/* race.c: channels, and another guest thread that writes to them. */

void race_reset(struct fuzz_input choices);
/* A value that is likely to lie at one of the sentry's limits. */
uint64_t hostile_value(struct fuzz_input *choices);

/* grants.c: a record of what was ordered, apart from the platform's own. */

void grants_reset(void);
/* Aborts unless the stub's call is one that the sentry has ordered from it. */
void grants_check(const struct stub *stub);
