/*
 * A short-lived program makes too few calls to pay for patching, but a script or a build runs
 * thousands of them, all through the same few sites in the C library. Once a file has cost enough
 * traps, new mappings of its code are made from a copy in which those sites are patched. The
 * trampolines go in the unused end of the code's last page, so the copy works at any address.
 *
 * Other address spaces will run the copy, and a stub's report of a trap is only a claim. So a claim
 * merely chooses among sites that the file's own bytes prove, in a segment that holds only code.
 */
#include "sentry/mm/code_copy.h"

#include <elf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/counters.h"
#include "sentry/fs/file.h"
#include "sentry/fs/vfs.h"
#include "sentry/mm/mm.h"

#define FILE_SIZE_LIMIT (4L << 20)
#define ALL_COPIES_LIMIT (16L << 20)
#define SMALLEST_CHARGE (128L << 10) /* each also holds a host descriptor */

enum {
	SITES_MAX = 128,
	MAPPINGS_BEFORE_COPYING = 4,
	BYTES_COPIED_PER_TRAP = 8192, /* the two take about as long */
	TRAPS_BEFORE_COPYING = 64,
};

struct code_history {
	unsigned mappings, traps; /* since the last try at a copy */
	unsigned tries;
	unsigned site_count;
	uint32_t sites[SITES_MAX];
	bool has_new_sites, copying;

	struct code_copy *copy;
	struct attributes original;
	uint64_t offset, length; /* of the mappings that the copy is for */
};

static long bytes_in_copies;

static long charge_for(const struct attributes *original)
{
	return max(original->size, SMALLEST_CHARGE);
}

void code_copy_put(struct code_copy *copy)
{
	if (!copy || !ref_put(&copy->ref))
		return;
	host_fd_put(copy->fd);
	free(copy);
}

static void drop_copy(struct code_history *history)
{
	if (history->copy)
		bytes_in_copies -= charge_for(&history->original);
	code_copy_put(take(history->copy));
}

void code_copy_forget(struct inode *inode)
{
	if (inode->code_history)
		drop_copy(inode->code_history);
	free(take(inode->code_history));
}

void code_copy_note_traps(const struct vma *vma, guest_addr site, unsigned traps)
{
	struct inode *inode = vma->file ? vma->file->inode : NULL;
	uint64_t offset = vma->offset + (site - vma->start);

	if (!inode || inode->attr.size > FILE_SIZE_LIMIT || offset >= FILE_SIZE_LIMIT)
		return;
	if (!inode->code_history && !(inode->code_history = new_object(struct code_history)))
		return;

	struct code_history *history = inode->code_history;

	history->traps += traps;
	for (unsigned i = 0; i < history->site_count; i++)
		if (history->sites[i] == offset)
			return;
	if (history->site_count < SITES_MAX) {
		history->sites[history->site_count++] = offset;
		history->has_new_sites = true;
	}
}

/* Where the code ends, if the mapping is exactly a segment with nothing else in it; or 0. */
static size_t find_code_end(const uint8_t *bytes, size_t size, const struct vma *shape)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
	size_t end = shape->offset + (shape->end - shape->start), code_end = 0;

	if (end > size || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_phoff != sizeof(*header) || header->e_phentsize != sizeof(Elf64_Phdr) ||
	    sizeof(*header) + header->e_phnum * sizeof(Elf64_Phdr) > shape->offset)
		return 0;

	const Elf64_Phdr *segments = (const Elf64_Phdr *)(header + 1);

	for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum;
	     segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_offset != shape->offset || segment->p_filesz != segment->p_memsz ||
		    segment->p_filesz > size)
			continue;
		code_end = segment->p_offset + segment->p_filesz;
	}
	if (align_up(code_end, PAGE_SIZE) != end)
		return 0;
	for (size_t i = code_end; i < end; i++)
		if (bytes[i])
			return 0;
	return code_end;
}

static void apply(uint8_t *bytes, const struct edit *edit)
{
	memcpy(bytes + edit->address, edit->new, edit->length);
}

static void patch_sites(struct code_copy *copy, uint8_t *bytes, const struct code_history *history,
			size_t code_start, size_t code_end)
{
	size_t entry_pointer = align_up(code_end, sizeof(guest_addr));
	size_t next = entry_pointer + sizeof(guest_addr), limit = align_up(code_end, PAGE_SIZE);

	for (unsigned i = 0; i < history->site_count && next + TRAMPOLINE_MAX <= limit; i++) {
		size_t site = history->sites[i];
		struct patch *patch = &copy->patches[copy->count];

		if (site < code_start || site >= code_end)
			continue;

		const uint8_t *page = bytes + align_down(site, PAGE_SIZE);

		if (!patch_site_is_plain(page, site) || !patch_plan(patch, page, site))
			continue;
		patch->in_copy = true;
		patch_aim(patch, next, entry_pointer, bytes + next);
		memcpy(bytes + entry_pointer, &platform_info.patched_entry, sizeof(guest_addr));
		apply(bytes, &patch->site);
		apply(bytes, &patch->carrier);
		next += patch->trampoline_length;
		copy->count++;
	}
}

/* May block. */
static struct code_copy *make_copy(const struct code_history *history, const struct vma *shape,
				   int original, size_t size)
{
	scoped_free uint8_t *bytes = malloc(size);
	scoped_free struct code_copy *copy = zalloc(size_with(copy, patches, SITES_MAX));

	if (!bytes || !copy || unlocked_host_call(pread(original, bytes, size, 0)) != (long)size)
		return NULL;

	size_t code_end = find_code_end(bytes, size, shape);

	if (code_end)
		patch_sites(copy, bytes, history, shape->offset, code_end);

	scoped_close int fd = copy->count ? memfd_create("code", MFD_CLOEXEC) : -1;

	if (fd < 0 || unlocked_host_call(pwrite(fd, bytes, size, 0)) != (long)size)
		return NULL;
	copy->fd = host_fd_adopt(take_fd(&fd));
	ref_init(&copy->ref);
	return copy->fd ? take(copy) : NULL;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_unchanged(const struct attributes *then, const struct inode *inode)
{
	return inode->writers <= 0 && then->size == inode->attr.size &&
	       is_same_time(then->ctime, inode->attr.ctime) &&
	       is_same_time(then->mtime, inode->attr.mtime);
}

/* Each try has to wait for twice as many traps as the last. */
static bool would_pay(const struct code_history *history, const struct inode *inode)
{
	uint64_t cost = TRAPS_BEFORE_COPYING + inode->attr.size / BYTES_COPIED_PER_TRAP;

	return history->has_new_sites && !history->copying &&
	       history->mappings >= MAPPINGS_BEFORE_COPYING && history->tries < 16 &&
	       history->traps >= cost << history->tries;
}

/* A file that changed just now could change again and show the same times. */
static bool can_copy(const struct inode *inode)
{
	return inode->attr.size >= (off_t)PAGE_SIZE && inode->attr.size <= FILE_SIZE_LIMIT &&
	       inode->writers <= 0 && inode->attr.ctime.tv_sec < inode_now().tv_sec - 1 &&
	       bytes_in_copies + charge_for(&inode->attr) <= ALL_COPIES_LIMIT;
}

/* May block. */
static void renew_copy(struct code_history *history, const struct vma *shape, int original)
{
	struct attributes before = shape->file->inode->attr;

	history->tries++;
	history->mappings = history->traps = 0;
	history->has_new_sites = false;
	history->copying = true;
	bytes_in_copies += charge_for(&before);

	struct code_copy *copy = make_copy(history, shape, original, before.size);

	history->copying = false;
	if (!copy) {
		bytes_in_copies -= charge_for(&before);
		return;
	}
	drop_copy(history);
	history->copy = copy;
	history->original = before;
	history->offset = shape->offset;
	history->length = shape->end - shape->start;
	counters.sites_patched += copy->count;
}

struct code_copy *code_copy_find(struct task *task, const struct vma *shape, struct host_fd *fd)
{
	const struct path *path = &shape->file->path;
	struct inode *inode = shape->file->inode;
	struct code_history *history = inode->code_history;

	/* The host has to have agreed to run the original. */
	if (!history || !shape->offset || !(inode->proven_prot & PROT_EXEC))
		return NULL;
	history->mappings++;
	if (would_pay(history, inode) && !vfs_refresh(task, path) && can_copy(inode) &&
	    !history->copying)
		renew_copy(history, shape, fd->number);
	if (!history->copy || vfs_refresh(task, path))
		return NULL;
	if (history->copy && !is_unchanged(&history->original, inode)) {
		drop_copy(history);
		history->has_new_sites = true;
	}
	if (!history->copy || history->offset != shape->offset ||
	    history->length != shape->end - shape->start)
		return NULL;
	ref_get(&history->copy->ref);
	return history->copy;
}
