/* The command line's end of sentry/boot/protocol.h. Each function returns -1 on failure. */
#pragma once

#include "host/reply.h"
#include "runsc-compat/config/config.h"
#include "runsc-compat/guest_stdio.h"

/* Both give a descriptor: the sentry's socket, or a connection to it. */
int control_bind(const char *state_directory);
int control_connect(const char *state_directory);

/* For a request that has no reply. Never waits, since the sentry may be paused. */
int control_notify(int control, struct control_request request);

/* These give the socket on which the replies will come. */
int control_boot(int control, const struct config *config, const struct stdio *stdio);
int control_exec(int control, const struct process_config *process, const struct stdio *stdio);
int control_ask(int control, struct control_request request);

/* Sends one message with descriptors. Sets errno and records no failure. */
int send_with_descriptors(int socket, const void *bytes, size_t size, const int *fds, size_t count);
