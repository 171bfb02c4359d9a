/* Carrying one TCP connection between a guest and a server that the policy has allowed. */
#pragma once

#include "warden/proxy/target.h"

/*
 * Call once, before the jail closes and before the guest starts. Reads and closes the descriptors
 * from secrets_prepare() and trust_prepare(), either of which may be -1; the second then holds the
 * certificates that the guest is to trust. Logs its own failure and returns -1.
 */
int session_init(int secrets_fd, int trust_fd);

/*
 * Blocks until the connection has ended. Both sockets are connected, and stay the caller's to
 * close. Checks the TLS server name and, if the policy has secrets, methods or paths for the
 * target, each request. Reports its own refusals. SIGPIPE must be ignored.
 */
void session_run(int guest, int server, const struct session_target *target);
