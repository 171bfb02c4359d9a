/* Serving the command line's requests, from the boot description on. */
#pragma once

#include "sentry/boot/request.h"

void control_set_limits(const struct boot_limits *limits);

/* For worker_run(), with the loaded CONTROL_BOOT request. Ends the sentry if the boot fails. */
void control_boot_sandbox(void *request);
