/* The gofer's sockets. Unless this is called, the sandbox reaches no socket of the host's. */
#pragma once

#include "gofer/socket_protocol.h"

/* Call once, before gofer_server_start(), with a set of GOFER_NET_*. */
void gofer_net_allow(unsigned features);
/* For GOFER_NET_EGRESS. Without a channel to a warden, every request is refused. */
void gofer_net_set_warden(int channel);
