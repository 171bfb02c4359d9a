/* Standing in for a guest process: passing the host's signals to it until it ends. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Blocks every signal, and gives a descriptor to read them from, or -1. */
int relay_open(void);
/* For a child that is about to run another program. */
void relay_reset_signals(void);

/* Waits for one signal, and passes it to the guest's `pid`. */
void relay_one(int signals, int control, pid_t pid);

/* Something to do between signals: `serve` runs when `fd` is readable, until it gives false. */
struct relay_service {
	int fd;
	bool (*serve)(void);
};

/* Relays to pid 1 until the host process `child` ends, and gives its status as wait() does. */
int relay_until_exit(int signals, int control, pid_t child, struct relay_service *service);

/* Relays to the guest's `pid` until `replies` has its end, and gives its status as a shell does. */
int relay_until_reply(int signals, int control, pid_t pid, int replies);

int shell_status(int wait_status);
