/*
 * Replies to the command line, on a pair of sockets. The processes that set a sandbox up keep in
 * step by them too. A function that fails records why and returns -1.
 */
#pragma once

#include "sentry/boot/protocol.h"

int reply_channel(int ends[2]);
void reply_ready(int channel, int value);
/* Passes on the recorded failure. */
void reply_failure(int channel);
/* A CONTROL_FAILED, or no reply at all from `peer`, is a failure. */
int reply_receive(int channel, const char *peer, struct control_reply *reply);
/* The same, for when only the value matters. It is never negative. */
int reply_await(int channel, const char *peer);
