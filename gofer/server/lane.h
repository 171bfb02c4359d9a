/* The gofer's end of the lanes. */
#pragma once

#include "gofer/server/server.h"

/* Takes over the gofer's sockets, and starts serving. Returns 0 or -errno. */
int gofer_lanes_serve(const struct gofer_lanes *ends);
