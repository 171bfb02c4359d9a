/*
 * What the gofer may ask of the warden.
 *
 * The two share one SOCK_SEQPACKET channel, on which only the gofer sends. A request is a header
 * and a payload. One that wants an answer brings a new stream socket, on which a thread of the
 * warden's gives it. The warden exits when the channel closes. The sentry holds no end of it, but
 * much of a payload is the sentry's word, so the warden trusts none.
 */
#pragma once

#include <limits.h>
#include <netinet/in.h>

#include "base/compiler.h"

#define WARDEN_PAYLOAD_MAX (32UL << 10)
#define WARDEN_NAME_SIZE 256

enum warden_request_kind {
	WARDEN_RESOLVE, /* warden_resolve -> a verdict, then a struct in_addr */
	WARDEN_CONNECT, /* warden_connect -> a verdict, then the connection's own bytes */
	WARDEN_ASK,	/* a question for the user -> a verdict */
	WARDEN_AUDIT,	/* an event to record -> a verdict, once it is written */
	WARDEN_KIND_LIMIT
};

struct warden_request_header {
	uint64_t kind;
};

/* 0, or -errno. */
typedef int32_t warden_verdict;

/*
 * A guest never learns a name's real address. It is given a stand-in from 198.18.0.0/15, which no
 * real host has, and the name is looked up only when a connection to that is allowed.
 */
#define WARDEN_STAND_IN_NETWORK 0xc6120000U
#define WARDEN_STAND_IN_PREFIX 15
/* The sandbox's own address. */
#define WARDEN_GUEST_ADDRESS (WARDEN_STAND_IN_NETWORK + 1)

struct warden_resolve {
	char name[WARDEN_NAME_SIZE];
	char program[PATH_MAX];
};

struct warden_connect {
	struct in6_addr address; /* an IPv4 one as ::ffff:a.b.c.d */
	uint32_t port;
	char program[PATH_MAX];
};
