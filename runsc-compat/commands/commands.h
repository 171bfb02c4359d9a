/* The commands. Each is defined beside its code, and listed in main.c. */
#pragma once

#include "host/flags.h"
#include "runsc-compat/guest_stdio.h"
#include "runsc-compat/sandbox/launch.h"

#define ANY_NUMBER (-1)

struct command {
	const char *name, *operands, *summary, *example;
	int least, most;    /* operands. With ANY_NUMBER for `most`, flags end at the first one */
	int failure_status; /* 0 for EXIT_FAILURE */
	const struct flag *flags;
	bool takes_policy; /* it has the flags of policy_flags() too */
	/* `operands` ends with NULL. Returns an exit status, or -1 for a failure. */
	int (*run)(char **operands);
};

extern const struct command command_do, command_spec;
extern const struct command command_mcp, command_cp, command_stop;
extern const struct command command_create, command_run, command_start, command_delete;
extern const struct command command_kill, command_pause, command_resume, command_state,
	command_list;
extern const struct command command_exec, command_ps, command_update, command_events, command_wait;
extern const struct command command_features, command_profile, command_syscalls, command_install,
	command_uninstall;
extern const struct command command_bench;
extern const struct command command_approvals, command_audit;
extern const struct command command_init, command_trust, command_why, command_doctor;

/* With no newline, which containerd would reject. `path` may be NULL. Returns 0 or -1. */
int write_pid_file(const char *path, pid_t pid);

/* Call before a launch that is waited for. Gives the descriptor for the next, or -1. */
int foreground_prepare(void);
/* Stands in for a started sandbox until it ends, and gives its status as a shell does. */
int foreground_wait(int signals, const struct launch *launch, struct stdio *stdio);

/* Gives 1 for "json", 0 for "table", or -1. */
int format_is_json(const char *name);
/* Prints text that is not ours, with anything but printable ASCII escaped. */
void print_line_as_text(const char *text);
