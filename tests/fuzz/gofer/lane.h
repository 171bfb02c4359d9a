/* The sentry's end of the first lane, which breaks the rules as it goes. */
#pragma once

#include "base/text.h"
#include "gofer/server/lane.h"
#include "gofer/server/server.h"

/* After gofer_server_start(). */
void lane_connect(const struct gofer_lanes *ends);

/* As gofer_dispatch() of `message`, by way of the gofer's thread. `lie` chooses how. */
long lane_exchange(const struct text *message, uint8_t lie, struct gofer_exchange *exchange);
