/* Standing between a guest and a TLS server, under a certificate authority of the sandbox's own. */
#pragma once

#include <openssl/ssl.h>

#include "warden/proxy/target.h"

/*
 * Call before the jail closes and before the guest starts. Makes the authority, whose key never
 * leaves this process, and writes to `trust_fd` the host's trusted certificates and its own. Closes
 * that. Logs its own failure and returns -1.
 */
int tls_init(int trust_fd);
/* False unless that was done. */
bool tls_can_inspect(void);

/* These give a connection that has yet to shake hands and speaks only HTTP/1.1, or NULL. */
SSL *tls_face_guest(int socket, const struct session_target *target);
SSL *tls_face_server(int socket, const struct session_target *target);

#define TLS_NAME_SIZE 256

/* True if a connection that starts with these two bytes is one that a TLS server would take up. */
bool tls_looks_like(const uint8_t start[2]);

enum tls_hello {
	TLS_HELLO_INCOMPLETE,
	TLS_HELLO_INVALID,
	TLS_HELLO_READ,
};

/* Finds the server name, or "", in the first bytes that a client has sent. */
enum tls_hello tls_read_hello(const void *bytes, size_t size, char name[TLS_NAME_SIZE]);
