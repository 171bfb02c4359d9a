/* Which pages are in memory. Only the host knows, so the gofer is asked. */
#pragma once

#include "platform/platform.h"

struct task;

/* May block. As mincore(). */
long mm_report_residency(struct task *task, guest_addr start, size_t length, guest_addr vector);

/* In bytes. Shared means that another space maps the page too. */
struct resident_sizes {
	size_t private_anonymous, private_file, shared_anonymous, shared_file, swapped;
};

/* May block. Counts what the host has mapped of a range of `target`, in its first 16 GiB. */
struct resident_sizes mm_count_resident(struct task *target, guest_addr start, guest_addr end);
