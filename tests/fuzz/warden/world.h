/*
 * All that surrounds one connection through the warden: the guest, the mock hosts on loopback, and
 * the clerk. Whatever the warden sends to any of them is checked for secrets.
 */
#pragma once

#include <netinet/in.h>
#include <openssl/ssl.h>

#include "base/text.h"

/* Each has the address 127.0.0.(its number + 1). */
enum host {
	HOST_LOCAL,
	HOST_TLS_SECRET,
	HOST_PLAIN_SECRET,
	HOST_NARROW, /* takes only GET of /open, and asks about /ask */
	HOST_FREE,   /* is not inspected */
	HOST_ASKED,
	HOST_DENIED,
	HOST_COUNT,
};

extern const char *const host_names[HOST_COUNT];

/* The guest's or the server's end of the connection. */
struct peer {
	int fd; /* -1 while there is none */
	SSL *tls;
	struct text heard, unsent;
};

/* Writes the hosts file and the policy, and starts the warden's parts. */
void world_set_up(void);
SSL_CTX *world_tls_context(void);
/* A connection that the warden has made, and to whom; or -1. */
int world_accept(enum host *host, uint16_t *port);

/* Sends and receives what it can without waiting. True if any byte moved. */
bool peer_advance(struct peer *peer);
void peer_release(struct peer *peer);

/* Gives the warden secrets that depend on the whole input, so that no input can hold them. */
void secrets_renew(const void *input, size_t size);
/* Whether the secret of this host, or with HOST_COUNT any, is there, plain or in base64. */
bool secret_is_in(const struct text *text, enum host host);
bool secret_is_plain_in(const struct text *text);

void clerk_set_up(void);
extern bool clerk_approves;
/* Checks what the warden has logged since the last call. */
void clerk_check_log(void);
