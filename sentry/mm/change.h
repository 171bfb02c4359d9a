/* What the calls that change an address space have in common. All of it needs mm->lock held. */
#pragma once

#include "sentry/mm/patch.h"
#include "sentry/mm/table.h"
#include "sentry/task/task.h"
#include "sentry/task/with_mutex.h"

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

#define with_mm_locked(task, call) with_mutex(task, &(task)->mm->lock, call)

/* Gives the page boundary at or after `start + length`. False if that wraps around. */
static inline bool page_range_end(guest_addr start, size_t length, guest_addr *end)
{
	*end = align_up(start + length, PAGE_SIZE);
	return start + length >= start && *end >= start + length;
}

static inline bool is_page_aligned(uint64_t value)
{
	return value % PAGE_SIZE == 0;
}

static inline guest_addr mm_lowest_address(void)
{
	return max_t(guest_addr, platform_info.guest_start, MM_ADDRESS_MIN);
}

static inline bool mm_in_guest_range(guest_addr start, size_t length)
{
	return length <= platform_info.guest_end && start <= platform_info.guest_end - length;
}

/* Whether a change that commits this many bytes may be `certain`, as far as the space goes. */
bool mm_host_will_agree(const struct mm *mm, size_t committed);
/* May block. Orders one change from the platform. */
int mm_order(struct task *task, const struct platform_change *change);

bool mm_range_has(struct mm *mm, guest_addr start, guest_addr end, unsigned flags);
/* May block. patch_forget(), if the range holds any code. */
void mm_forget_patches(struct task *task, guest_addr start, guest_addr end, enum patch_fate fate);

/* Whether RLIMIT_AS and RLIMIT_DATA allow `length` more bytes of such a mapping. */
bool mm_may_grow(struct task *task, int prot, unsigned flags, size_t length);
/* Whether the task may lock memory at all, and whether `length` more bytes. */
bool mm_may_lock(const struct task *task);
bool mm_may_lock_more(const struct task *task, size_t length);

/* A free range, at `hint` if that is possible, or 0. Of `flags` only MAP_32BIT matters. */
guest_addr mm_place(struct mm *mm, guest_addr hint, size_t length, int flags);

/* May block. As mm_map(), and as mm_unmap() for a range of whole pages. */
long mm_map_locked(struct task *task, const struct map_request *request);
int mm_unmap_locked(struct task *task, guest_addr start, guest_addr end);
