/* A guest's address space as the host would keep it, in the test's own heap. */
#pragma once

#include "platform/platform.h"

struct memory;

/* A copy of `parent`, or an empty one if that is NULL. */
struct memory *memory_create(const struct memory *parent);
void memory_free(struct memory *memory);

/* Returns 0, or the -errno that the host would give. */
int memory_change(struct memory *memory, const struct platform_change *change);

/* Returns the bytes moved before a fault. */
size_t memory_copy(struct memory *memory, void *buffer, guest_addr start, size_t size, bool write);
