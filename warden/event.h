/*
 * What the gofer and the warden tell the clerk: the process, outside the sandbox, that keeps the
 * audit log and puts questions to the user. Any thread may call these. They use sendmsg(), and for
 * a question socketpair(), recvfrom() and close().
 */
#pragma once

#include "base/compiler.h"

enum event_kind {
	EVENT_EXEC,    /* the subject is a path; the detail may be the arguments */
	EVENT_READ,    /* a path */
	EVENT_WRITE,   /* a path; the detail may say how: "open", "rename", "unlink" */
	EVENT_LOOKUP,  /* a DNS name */
	EVENT_CONNECT, /* NAME:PORT; the detail may be the address */
	EVENT_REQUEST, /* METHOD NAME:PORT/PATH */
	EVENT_SECRET,  /* a variable's name; the detail is where its value went */
	EVENT_POLICY,  /* a policy file that was loaded, reloaded or not trusted */
	EVENT_KIND_COUNT,
};

/* The strings may be a guest's, with any bytes in them. All but `subject` may be NULL. */
struct event {
	enum event_kind kind;
	bool denied;
	const char *subject;
	const char *program; /* that asked, on the sentry's word */
	const char *rule;    /* that decided */
	const char *detail;  /* for a denial, why, or the flag that would allow it */
};

/* Takes over the socket from clerk_start(). Until then nothing is recorded, and asking gives no. */
void event_attach(int clerk);
bool event_is_attached(void);

/*
 * For the gofer, before its jail closes. The clerk holds the sentry still while a question is on a
 * terminal that the guest shares, and without this never asks there.
 */
void event_introduce_sentry(int pid);

/* Call before acting. False if there is a clerk and it is gone: the action must then be refused. */
bool event_report(const struct event *event);

/*
 * Blocks the calling thread until the user answers, or the time for that runs out, and records the
 * outcome. True if the action may go ahead. "Always" covers the same kind, subject and program.
 */
bool event_ask(const struct event *event);
