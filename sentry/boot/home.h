/* The HOME that a process gets if its configuration gives it none, as under runc. */
#pragma once

struct task;

/* May block. Gives "HOME=..." by the sandbox's /etc/passwd, to be freed. NULL without memory. */
char *home_variable(struct task *task);
