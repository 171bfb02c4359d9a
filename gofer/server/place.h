/*
 * From a request's handle and name to a host file. Every operation comes through here, and so
 * passes the guard. All return 0 or -errno.
 */
#pragma once

#include "gofer/server/node.h"
#include "gofer/server/server.h"

enum gofer_intent {
	GOFER_INTENT_INSPECT, /* names and attributes */
	GOFER_INTENT_READ,
	GOFER_INTENT_RUN,   /* to read, for an exec that will be reported */
	GOFER_INTENT_WRITE, /* content, attributes, or the name itself */
	GOFER_INTENT_CREATE,
	GOFER_INTENT_MOVE,    /* either end of a rename or a link; guard_move() has to follow */
	GOFER_INTENT_CONNECT, /* to a socket, which a read-only mount allows */
};

/* A name in a directory, which need not exist, or with an empty name the node itself. */
struct gofer_place {
	struct gofer_node *node;
	const char *name;
	struct text path;    /* the guest's; empty without a policy, and for a pinned file */
	const char *purpose; /* the operation, in a word */
};

/* Takes the name from the request's data. */
int gofer_place_take(struct gofer_exchange *exchange, gofer_handle handle, enum gofer_intent intent,
		     struct gofer_place *place);
void gofer_place_release(struct gofer_place *place);
#define scoped_place __attribute__((cleanup(gofer_place_release)))

/* Returns an O_PATH descriptor, or -errno. A symbolic link is not followed. */
int gofer_place_open(const struct gofer_place *place, int flags);

/* A file that exists, held so that no rename can put another in its place. */
struct gofer_object {
	struct gofer_place place;
	int fd; /* O_PATH */
	struct gofer_attributes attributes;
};

#define GOFER_NO_OBJECT  \
	{                \
		.fd = -1 \
	}

int gofer_object_take(struct gofer_exchange *exchange, const struct gofer_target *target,
		      enum gofer_intent intent, struct gofer_object *object);
/* The same for an object whose place is taken already. */
int gofer_object_hold(struct gofer_object *object, enum gofer_intent intent);
void gofer_object_release(struct gofer_object *object);
#define scoped_object __attribute__((cleanup(gofer_object_release)))

/* Opens it for I/O. Returns the descriptor or -errno; a device gives -EACCES. */
int gofer_object_open(const struct gofer_object *object, int flags);

/* Replies with the attributes that it has now. */
int gofer_object_describe(const struct gofer_object *object, struct gofer_exchange *exchange);
