/* The part of classic BPF that seccomp filters may use. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/compiler.h"

/* True if Linux would accept the program. Such a one always ends, and reads only what it may. */
bool bpf_is_valid(const struct sock_filter *program, size_t length);

/*
 * Runs a valid program. `read_end` is set to the offset just past the furthest word of `data` that
 * it loaded: nothing from there on had any part in the result.
 */
uint32_t bpf_run(const struct sock_filter *program, const struct seccomp_data *data,
		 size_t *read_end);
