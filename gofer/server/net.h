/* The gofer's sockets. Unless this is called, the sandbox reaches no socket of the host's. */
#pragma once

enum {
	/* TCP, UDP and ping in the gofer's network namespace, and a view of its interfaces. */
	GOFER_NET_IP = 1 << 0,
	/* Unix sockets in the exports: connecting to the host's, and letting the host connect. */
	GOFER_NET_CONNECT_FILES = 1 << 1,
	GOFER_NET_BIND_FILES = 1 << 2,
};

/* Call once, before gofer_server_start(). */
void gofer_net_allow(unsigned permissions);
