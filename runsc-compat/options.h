/* The global flags: those that come before the command's name. */
#pragma once

#include "sentry/boot/protocol.h"

struct options {
	const char *root; /* of every container's state */
	const char *policy_file, *policy_directory;
	int log_fd;	  /* --log, or -1 */
	int debug_log_fd; /* --debug-log, or -1 */
	bool systemd_cgroup, ignore_cgroups;
	bool rootless; /* a cgroup that cannot be made is no failure, unless it has limits */
	bool no_network;
	const char *root_overlay; /* the options of a tmpfs that takes the root's writes, or NULL */
	unsigned host_sockets;	  /* what a guest may do with Unix sockets on mounts: GOFER_NET_* */
	struct boot_options boot;
};
extern struct options options;

/* Reads them, and leaves the command's name in (*argv)[0]. Returns 0 or -1. */
int options_parse(int *argc, char ***argv, bool *help, bool *version);
void options_print_help(void);
