/* Making a guest's TCP port reachable on the host's loopback. */
#pragma once

/*
 * `spec` is [HOSTPORT:]PORT, where a HOSTPORT of 0 asks for any. `control` is a connection to the
 * sentry, which may be running already. Returns the host's port, or -1.
 */
int publish_port(int control, const char *spec);
