/*
 * What the command line and the gofer say to the warden.
 *
 * All of it goes over one SOCK_SEQPACKET channel. The command line sends a warden_setup and later a
 * warden_placement, and is answered with a control_reply to each. Then only the gofer sends. Each
 * warden_request brings a new stream socket for its answer, whose other end goes to the sentry. The
 * warden exits when the channel closes. A request is the sentry's word, so none of it is trusted.
 */
#pragma once

#include <limits.h>
#include <netinet/in.h>

#include "base/compiler.h"

#define WARDEN_PROGRAM "picket-warden"
#define WARDEN_VERSION 1
#define WARDEN_CHANNEL_FD 0 /* its standard input */
#define WARDEN_NAME_SIZE 256

struct warden_setup {
	uint32_t version, log_level, log_json;
	/* Inherited descriptors. All but the first may be -1. */
	int32_t policy, secrets, trust, clerk;
};

struct warden_placement {
	int32_t neighbour; /* a process whose network namespace it is to join, or 0 */
	bool drop_stderr;
	char resolver_file[PATH_MAX]; /* in place of /etc/resolv.conf, or empty */
};

enum warden_request_kind {
	/*
	 * -> a verdict, then a struct in_addr. The verdict is -EACCES for a name that is not
	 * allowed, and -ENOENT for one that does not exist.
	 */
	WARDEN_RESOLVE,
	/* The same, but the name is only checked against the policy, and the address is 0. */
	WARDEN_CHECK_NAME,
	/* -> a verdict, then the connection's own bytes */
	WARDEN_CONNECT,
};

struct warden_request {
	uint32_t kind, port;
	struct in6_addr address; /* an IPv4 one as ::ffff:a.b.c.d */
	char name[WARDEN_NAME_SIZE];
	char program[PATH_MAX];
};

/* 0, or -errno. */
typedef int32_t warden_verdict;

/*
 * A guest never learns a name's real address. It is given a stand-in from 198.18.0.0/15, which no
 * real host has, and by which the warden knows the name again when the guest connects.
 */
#define WARDEN_STAND_IN_NETWORK 0xc6120000U
#define WARDEN_STAND_IN_PREFIX 15
/* The sandbox's own address. */
#define WARDEN_GUEST_ADDRESS (WARDEN_STAND_IN_NETWORK + 1)
