/* The command line's end of sentry/boot/protocol.h. Each function returns -1 on failure. */
#pragma once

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

/* A pair of sockets for replies. The processes that set a sandbox up keep in step by them too. */
int reply_channel(int ends[2]);
void reply_ready(int channel, int value);
/* Passes on the recorded failure. */
void reply_failure(int channel);
/* A CONTROL_FAILED, or no reply at all from `peer`, is a failure. */
int reply_receive(int channel, const char *peer, struct control_reply *reply);
/* The same, for when only the value matters. It is never negative. */
int reply_await(int channel, const char *peer);

/* Sends one message with descriptors. Sets errno and records no failure. */
int send_with_descriptors(int socket, const void *bytes, size_t size, const int *fds, size_t count);
