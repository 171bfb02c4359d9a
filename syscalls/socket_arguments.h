/* The arguments that the socket calls share. Those that return int give 0 or -errno. */
#pragma once

#include "sentry/net/calls.h"

/* A reference to the file of a socket, whose `private` it is, or an error pointer. */
struct file *socket_file_get(struct task *task, int fd);

int socket_address_import(struct task *task, struct socket_address *address, guest_addr from,
			  int length);
/* `length_at` holds the room at `to`, and is given the address's whole length. */
int socket_address_export(struct task *task, const struct socket_address *address, guest_addr to,
			  guest_addr length_at);
