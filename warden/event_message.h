/* An event on its way to the clerk, as one packet. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "warden/event.h"

/* Where the clerk finds its descriptors. On the first it says "" once ready, or what is wrong. */
#define CLERK_EVENTS_FD 3
#define CLERK_JOURNAL_FD 4

enum event_purpose {
	EVENT_TO_RECORD,
	EVENT_TO_DECIDE, /* with a socket, on which a yes is one byte and a no is its closing */
	EVENT_HERE_IS_SENTRY, /* with a pidfd */
};

enum event_field {
	EVENT_SUBJECT,
	EVENT_PROGRAM,
	EVENT_RULE,
	EVENT_DETAIL,
	EVENT_FIELD_COUNT,
};

/* Longer strings are cut, but no path is that long. */
#define EVENT_FIELD_MAX (PATH_MAX + 512)

struct event_message {
	uint8_t purpose, kind, denied;
	char text[EVENT_FIELD_COUNT * EVENT_FIELD_MAX]; /* the fields, each with its NUL */
};

/* Sends one packet, and `fd` with it unless that is -1. Returns 0 or -1. */
int event_send_packet(int socket, const void *bytes, size_t size, int fd);
/* Gives the size of one packet, 0 at the end, or -1. `fd` gets the one that came with it, or -1. */
ssize_t event_receive_packet(int socket, void *bytes, size_t size, int *fd);

/* The event's strings lie in `message`. False at the end, or if the packet is no event. */
bool event_receive(int socket, struct event_message *message, struct event *event, int *fd);
