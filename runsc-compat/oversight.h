/*
 * Preparing a sandbox's secrets, its certificate authority and its clerk. Call these in this order,
 * before the warden or the gofer is forked. Each records a failure and returns -1.
 */
#pragma once

#include "runsc-compat/config/config.h"

/* A socket or a pid for each, or -1 where there is none. */
struct overseers {
	int warden, clerk;
};

/*
 * Takes the values of these variables from this process's environment, leaving no copy in its
 * memory, and gives the guest a placeholder for each. Returns a descriptor for the warden alone:
 * close it once that has started.
 */
int secrets_prepare(const struct strings *variables, struct process_config *process);

#define TRUST_GUEST_PATH "/run/picket-ca.crt"

/*
 * For a policy with secrets, methods or paths. Points the guest's TLS libraries at
 * TRUST_GUEST_PATH, and returns a memory file for the warden to fill. The caller then seals it and
 * exports it there.
 */
int trust_prepare(struct process_config *process);
int trust_seal(int fd);

#define CLERK_PROGRAM "picket-clerk"

struct clerk_request {
	const char *sandbox;	  /* its name, for people; or NULL */
	const char *audit_log;	  /* a file, a directory to make one in, or NULL */
	const char *approver;	  /* a shell command that answers questions, or NULL */
	unsigned timeout_seconds; /* for an answer; 0 for the default */
	bool asks;		  /* the policy has a rule that says `ask` */
	bool use_terminal; /* our controlling terminal may be asked on: for a foreground run */
	int journal_fd;	   /* gets each event as a line of JSON, as the audit log has it; or -1 */
};

/*
 * Needed only with an audit log, a journal or questions. Returns the socket that the gofer and the
 * warden both pass to event_attach(). The clerk seals the log and exits once every copy is closed.
 */
int clerk_start(const struct clerk_request *request, pid_t *pid);
/* For a foreground run whose sandbox and warden have ended: closes `socket` and waits for that. */
void clerk_finish(int socket);
