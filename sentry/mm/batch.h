/* Mapping a whole program into a fresh space with as few orders to the platform as possible. */
#pragma once

#include "sentry/mm/mm.h"

#define MAP_BATCH_SIZE 16

/* A zeroed batch is empty. No other task may be in the space. */
struct map_batch {
	struct platform_change changes[MAP_BATCH_SIZE];
	size_t count;
};

/*
 * May block. As mm_map(), but only the table changes at once: the memory is there after
 * map_batch_flush(). If either fails, the space is of no more use.
 */
long map_batch_add(struct task *task, struct map_batch *batch, const struct map_request *request);
int map_batch_flush(struct task *task, struct map_batch *batch);

void map_batch_release(struct map_batch *batch);
#define scoped_map_batch __attribute__((cleanup(map_batch_release)))
