/* What the host's /proc says of a process. */
#pragma once

#include <sys/types.h>

struct host_process {
	pid_t parent;
	unsigned long long start_time;
};

/* Returns 0, or -1 and errno. */
int host_process_read(pid_t pid, struct host_process *process);

/* Its number in its own pid namespace, or 0. */
pid_t host_process_inner_pid(pid_t pid);

/* Runs a program and waits for it. Returns 0, or -1 and a failure that names it as `what`. */
struct host_command {
	const char *what;
	const char *path; /* looked up in PATH if it has no slash */
	const char *const *arguments, *const *environment;
	int input, output;   /* its standard input, and both its outputs; -1 leaves ours */
	int timeout_seconds; /* 0 for none */
};

int host_command_run(const struct host_command *command);
