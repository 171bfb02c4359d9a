#include "sentry/mm/residency.h"

#include <string.h>

#include "gofer/client/facts.h"
#include "sentry/mm/change.h"
#include "sentry/mm/usercopy.h"

#define COUNTED_MAX (16UL << 30)

_Static_assert(GOFER_STUB_PAGES_MAX <= BOUNCE_SIZE, "a reply must fit in the bounce buffer");

static size_t pages_in_step(guest_addr start, guest_addr end)
{
	return min_t(size_t, (end - start) / PAGE_SIZE, GOFER_STUB_PAGES_MAX);
}

static int ask_about_pages(struct task *target, guest_addr start, size_t count, uint8_t *pages)
{
	if (!target->thread)
		return -ESRCH;
	return gofer_stub_pages(platform_thread_host_pid(target->thread), start / PAGE_SIZE, count,
				pages);
}

/*
 * The host's page cache is not the guest's to watch, so every page of a file counts as resident.
 * Linux says the same of a file that the caller may not write.
 */
static long report_range(struct task *task, guest_addr start, guest_addr end, guest_addr vector)
{
	uint8_t *pages = bounce_buffer();

	for (size_t count; start < end; start += count * PAGE_SIZE, vector += count) {
		const struct vma *vma = mm_find(task->mm, start);

		if (!vma)
			return -ENOMEM;
		count = pages_in_step(start, min(end, vma->end));

		bool known = !vma->file && !ask_about_pages(task, start, count, pages);

		for (size_t i = 0; i < count; i++)
			pages[i] = !known || pages[i] & GOFER_PAGE_PRESENT;
		if (copy_to_guest(task, vector, pages, count))
			return -EFAULT;
	}
	return 0;
}

long mm_report_residency(struct task *task, guest_addr start, size_t length, guest_addr vector)
{
	if (!is_page_aligned(start))
		return -EINVAL;
	if (length > MM_USER_END || start > MM_USER_END - length)
		return -ENOMEM;
	return report_range(task, start, start + align_up(length, PAGE_SIZE), vector);
}

static void count_page(struct resident_sizes *sizes, uint8_t page)
{
	bool of_file = page & GOFER_PAGE_FILE_OR_SHARED;

	if (page & GOFER_PAGE_SWAPPED)
		sizes->swapped += PAGE_SIZE;
	else if (page & GOFER_PAGE_PRESENT && page & GOFER_PAGE_EXCLUSIVE)
		*(of_file ? &sizes->private_file : &sizes->private_anonymous) += PAGE_SIZE;
	else if (page & GOFER_PAGE_PRESENT)
		*(of_file ? &sizes->shared_file : &sizes->shared_anonymous) += PAGE_SIZE;
}

struct resident_sizes mm_count_resident(struct task *target, guest_addr start, guest_addr end)
{
	struct resident_sizes sizes = { 0 };
	uint8_t *pages = bounce_buffer();

	end = min(end, start + COUNTED_MAX);
	for (size_t count; start < end; start += count * PAGE_SIZE) {
		count = pages_in_step(start, end);
		if (ask_about_pages(target, start, count, pages))
			break;
		for (size_t i = 0; i < count; i++)
			count_page(&sizes, pages[i]);
	}
	return sizes;
}
