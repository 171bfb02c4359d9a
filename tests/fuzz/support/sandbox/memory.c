#include "tests/fuzz/support/sandbox/memory.h"

#include <string.h>
#include <sys/mman.h>

#include "base/list.h"
#include "tests/fuzz/support/simulation/heap.h"

/* A write that needs more faults, which keeps every input quick. */
#define PAGES_MAX 96

struct region {
	struct list link;
	guest_addr start, end;
	int prot;
	bool shared;
	struct host_fd *file;
	uint64_t offset;
};

/* One that has been written, other than through a shared mapping of a file. */
struct page {
	struct list link;
	guest_addr address;
	uint8_t bytes[PAGE_SIZE];
};

struct memory {
	struct list regions, pages;
	unsigned page_count;
};

static struct region *add_region(struct memory *memory, const struct region *model)
{
	struct region *region = heap_allocate(sizeof(*region));

	*region = *model;
	if (region->file)
		host_fd_get(region->file);
	list_add(&memory->regions, &region->link);
	return region;
}

static struct page *add_page(struct memory *memory, guest_addr address)
{
	struct page *page = heap_allocate(sizeof(*page));

	page->address = address;
	list_add(&memory->pages, &page->link);
	memory->page_count++;
	return page;
}

static struct region *find_region(struct memory *memory, guest_addr address)
{
	list_for_each(struct region, region, &memory->regions, link)
		if (address >= region->start && address < region->end)
			return region;
	return NULL;
}

static struct page *find_page(struct memory *memory, guest_addr address)
{
	list_for_each(struct page, page, &memory->pages, link)
		if (page->address == address)
			return page;
	return NULL;
}

static void split_at(struct memory *memory, guest_addr address)
{
	struct region *low = find_region(memory, address);

	if (!low || low->start == address)
		return;

	struct region *high = add_region(memory, low);

	high->offset += address - low->start;
	low->end = high->start = address;
}

static void drop_pages(struct memory *memory, guest_addr start, guest_addr end)
{
	list_for_each_safe(struct page, page, &memory->pages, link) {
		if (page->address < start || page->address >= end)
			continue;
		list_remove(&page->link);
		memory->page_count--;
		free(page);
	}
}

static void unmap(struct memory *memory, guest_addr start, guest_addr end)
{
	split_at(memory, start);
	split_at(memory, end);
	list_for_each_safe(struct region, region, &memory->regions, link) {
		if (region->start < start || region->end > end)
			continue;
		list_remove(&region->link);
		host_fd_put(region->file);
		free(region);
	}
	drop_pages(memory, start, end);
}

static void protect(struct memory *memory, guest_addr start, guest_addr end, int prot)
{
	split_at(memory, start);
	split_at(memory, end);
	list_for_each(struct region, region, &memory->regions, link)
		if (region->start >= start && region->end <= end)
			region->prot = prot;
}

static int remap(struct memory *memory, const struct platform_change *change)
{
	guest_addr from = change->start, to = change->new_start;
	struct region *old = find_region(memory, from);

	if (!old)
		return -EFAULT;

	struct region moved = *old;
	scoped_host_fd struct host_fd *held = old->file ? host_fd_get(old->file) : NULL;
	size_t kept = min(change->length, change->new_length);

	moved.offset += from - old->start;
	moved.start = to;
	moved.end = to + change->new_length;
	if (to == from) {
		moved.start += kept;
		moved.offset += kept;
		unmap(memory, from + kept, from + max(change->length, change->new_length));
	} else {
		unmap(memory, moved.start, moved.end);
		list_for_each(struct page, page, &memory->pages, link)
			if (page->address - from < kept)
				page->address += to - from;
		if (!(change->flags & MREMAP_DONTUNMAP))
			unmap(memory, from, from + change->length);
	}
	if (moved.start < moved.end)
		add_region(memory, &moved);
	return 0;
}

int memory_change(struct memory *memory, const struct platform_change *change)
{
	guest_addr start = change->start, end = start + change->length;

	ensure(start % PAGE_SIZE == 0 && end % PAGE_SIZE == 0);
	switch (change->kind) {
	case PLATFORM_MAP:
		unmap(memory, start, end);
		add_region(memory, &(struct region){ .start = start,
						     .end = end,
						     .prot = change->prot,
						     .shared = change->flags & MAP_SHARED,
						     .file = change->file,
						     .offset = change->offset });
		break;
	case PLATFORM_UNMAP:
		unmap(memory, start, end);
		break;
	case PLATFORM_PROTECT:
		protect(memory, start, end, change->prot);
		break;
	case PLATFORM_REMAP:
		return remap(memory, change);
	case PLATFORM_ADVISE:
		if (change->flags == MADV_DONTNEED)
			drop_pages(memory, start, end);
		break;
	case PLATFORM_SYNC:
		break;
	}
	return 0;
}

/* The range lies within one page. False for a fault. */
static bool copy_piece(struct memory *memory, void *buffer, guest_addr start, size_t size,
		       bool write)
{
	guest_addr address = align_down(start, PAGE_SIZE);
	struct region *region = find_region(memory, start);

	if (!region || !(region->prot & (write ? PROT_WRITE : PROT_READ)))
		return false;

	struct page *page = find_page(memory, address);
	size_t skip = start - address;

	if (!page) {
		uint8_t bytes[PAGE_SIZE] = { 0 };
		off_t offset = region->offset + (address - region->start);
		ssize_t length = region->file
					 ? pread(region->file->number, bytes, PAGE_SIZE, offset)
					 : (ssize_t)PAGE_SIZE;

		if (length <= 0)
			return false;
		if (!write)
			return memcpy(buffer, bytes + skip, size);
		if (region->file && region->shared)
			return (size_t)length <= skip ||
			       pwrite(region->file->number, buffer, min(size, length - skip),
				      offset + skip) > 0;
		if (memory->page_count == PAGES_MAX)
			return false;
		page = add_page(memory, address);
		memcpy(page->bytes, bytes, PAGE_SIZE);
	}
	if (write)
		memcpy(page->bytes + skip, buffer, size);
	else
		memcpy(buffer, page->bytes + skip, size);
	return true;
}

size_t memory_copy(struct memory *memory, void *buffer, guest_addr start, size_t size, bool write)
{
	size_t done = 0;

	while (done < size) {
		size_t piece = min_t(size_t, size - done, PAGE_SIZE - (start + done) % PAGE_SIZE);

		if (!copy_piece(memory, (char *)buffer + done, start + done, piece, write))
			break;
		done += piece;
	}
	return done;
}

struct memory *memory_create(const struct memory *parent)
{
	struct memory *memory = heap_allocate(sizeof(*memory));

	list_init(&memory->regions);
	list_init(&memory->pages);
	if (!parent)
		return memory;
	list_for_each(struct region, region, &parent->regions, link)
		add_region(memory, region);
	list_for_each(struct page, page, &parent->pages, link)
		memcpy(add_page(memory, page->address)->bytes, page->bytes, PAGE_SIZE);
	return memory;
}

void memory_free(struct memory *memory)
{
	unmap(memory, 0, UINT64_MAX);
	free(memory);
}
