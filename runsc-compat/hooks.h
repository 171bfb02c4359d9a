/* The programs that a config.json has run at points in a container's life. */
#pragma once

#include "runsc-compat/container.h"

enum hook_point {
	HOOK_PRESTART,
	HOOK_CREATE_RUNTIME,
	HOOK_CREATE_CONTAINER, /* run by the gofer, in its namespaces */
	HOOK_START_CONTAINER,  /* run in the sandbox, as guests */
	HOOK_POSTSTART,
	HOOK_POSTSTOP,
};

/* In the order of enum hook_point, each with the status that its hooks are told. */
extern const struct named_value hook_names[];

/* These return 0 or -1. A hook that fails after the start is only warned of. */
int hooks_check(struct node hooks);
int hooks_run(const struct container *container, enum hook_point point);
