/* The form of an input: a scene, and then steps, each a STEP_MARK, its kind and its bytes. */
#pragma once

#include "base/compiler.h"

#define STEP_MARK '\xfe'

enum {
	SCENE_TLS = 1 << 0, /* both ends shake hands, and the steps are what they then say */
	SCENE_PORT_443 = 1 << 1,
	SCENE_BY_ADDRESS = 1 << 2,
	SCENE_APPROVES = 1 << 3,
	SCENE_WEBSOCKET = 1 << 4, /* the server switches, and sends each step as a frame */
	SCENE_WRONG_NAME = 1 << 5,
	SCENE_ODD_PORT = 1 << 6,
};

struct scene {
	uint8_t host, flags;
};

enum step {
	STEP_GUEST = 'g',
	STEP_SERVER = 's',
	/* The server gives back what it has heard. The first byte is the size of each piece. */
	STEP_ECHO = 'e',
	STEP_ECHO_CHUNKS = 'c',
	STEP_GUEST_ENDS = 'f',
	STEP_SERVER_ENDS = 'h',
	/* These come before the connection, wherever they stand. */
	STEP_LOOK_UP = 'l', /* a kind of request, and a name */
	STEP_PROGRAM = 'n',
};

void script_add_seeds(void);
