/* Builds the guest's tree of files from a boot description. */
#pragma once

#include "sentry/boot/request.h"

/* May block. Mounts, devices and sysctls. Returns 0, or -1 once it has answered the request. */
int boot_filesystems(const struct request *request, const struct boot_sandbox *sandbox);
