/*
 * A trap costs microseconds and a jump does not, so a syscall instruction that traps often is made
 * to jump to a trampoline, which enters the stub. A site for which patch_plan() finds no way goes
 * on trapping, and only private, read-only code is ever patched.
 */
#include "sentry/mm/patch.h"

#include <string.h>

#include "base/alloc.h"
#include "base/counters.h"
#include "sentry/mm/code_copy.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

enum {
	HOT_TRAPS = 32, /* by then they have cost about what a patch does */
	COUNTERS = 128,
	PATCHES_MAX = 512,
	REACH = 1 << 30,
};

#define GIVEN_UP UINT8_MAX

struct patch_table {
	bool disabled;
	struct {
		uint32_t site;
		uint8_t traps;
	} counters[COUNTERS];
	size_t count;
	struct patch *patches;
};

struct patch_table *patch_table_copy(const struct patch_table *table)
{
	if (!table)
		return NULL;

	scoped_free struct patch_table *copy = new_object(struct patch_table);
	scoped_free struct patch *patches = new_array(struct patch, table->count + 1);

	if (!copy || !patches)
		return err_ptr(-ENOMEM);
	if (table->count)
		memcpy(patches, table->patches, table->count * sizeof(*patches));
	*copy = *table;
	copy->patches = take(patches);
	return take(copy);
}

void patch_table_free(struct patch_table *table)
{
	if (table)
		free(table->patches);
	free(table);
}

static int protect(struct task *task, guest_addr page, int prot)
{
	struct platform_change change = { PLATFORM_PROTECT, page, PAGE_SIZE, prot };

	return platform_change_mappings(task->thread, &change, 1, NULL);
}

/* Rewrites the eight bytes around the edit, which the stub does in one store. */
static void store(struct task *task, const struct edit *edit, const uint8_t *bytes)
{
	guest_addr word =
		min(edit->address, align_down(edit->address, CACHE_LINE) + CACHE_LINE - 8);
	uint8_t merged[8];

	if (!edit->length || platform_read(task->thread, merged, word, 8) != 8)
		return;
	memcpy(merged + (edit->address - word), bytes, edit->length);
	platform_write_later(task->thread, word, merged, 8);
	platform_settle(task->thread);
}

/* The carrier is left when a patch is undone, since a thread may be about to jump through it. */
static int rewrite(struct task *task, const struct patch *patch, bool apply)
{
	guest_addr page = align_down(patch->site.address, PAGE_SIZE);
	struct vma *vma = mm_find(task->mm, page);
	int error = vma ? protect(task, page, vma->prot | PROT_READ | PROT_WRITE) : -EFAULT;

	if (error)
		return error;
	if (patch->in_copy)
		vma->flags |= VMA_HIDES_PATCHES;
	if (apply)
		store(task, &patch->carrier, patch->carrier.new);
	store(task, &patch->site, apply ? patch->site.new : patch->site.old);
	if (!apply && task->mm->ref.count == 1)
		store(task, &patch->carrier, patch->carrier.old);
	return protect(task, page, vma->prot);
}

static bool is_in(guest_addr address, guest_addr start, guest_addr end)
{
	return address >= start && address < end;
}

void patch_forget(struct task *task, guest_addr start, guest_addr end, enum patch_fate fate)
{
	struct patch_table *table = task->mm->patches;

	for (size_t i = 0; table && i < table->count; i++) {
		struct patch *patch = &table->patches[i];
		bool site_goes = is_in(patch->site.address, start, end);

		if (!patch->site.length || (!site_goes && !is_in(patch->trampoline, start, end)))
			continue;
		if (fate == PATCH_DISCARDED && patch->in_copy)
			continue;
		/* A jump to a trampoline that has gone would run wild. */
		if ((fate == PATCH_RESTORED || !site_goes) && rewrite(task, patch, false))
			process_kill(task->process, SIGKILL);
		/* The entry stays, to keep its trampoline from being used again. */
		patch->site.length = 0;
		memset(table->counters, 0, sizeof(table->counters));
	}
}

static struct patch_table *table_of(struct mm *mm)
{
	if (!mm->patches)
		mm->patches = new_object(struct patch_table);
	return mm->patches;
}

void patch_disable(struct task *task)
{
	struct patch_table *table = table_of(task->mm);

	if (!table || table->disabled || mutex_lock(task, &task->mm->lock))
		return;
	table->disabled = true;
	patch_forget(task, 0, UINT64_MAX, PATCH_RESTORED);
	mutex_unlock(&task->mm->lock);
}

void patch_leave_detour(struct task *task)
{
	const struct patch_table *table = task->mm->patches;
	guest_addr rip = task->regs.rip;

	for (size_t i = 0; table && i < table->count; i++) {
		const struct patch *patch = &table->patches[i];

		if (patch->site.length &&
		    (is_in(rip, patch->trampoline, patch->trampoline + patch->trampoline_length) ||
		     (patch->carrier.length && rip == patch->carrier.address)))
			task->regs.rip = patch->site.address;
	}
}

static bool is_patchable(const struct vma *vma)
{
	return vma && vma->prot == (PROT_READ | PROT_EXEC) &&
	       !(vma->flags & (VMA_SHARED | VMA_INTERNAL));
}

/* A copy's trampolines are never used again, so its dead entries need not stay. */
static void drop_dead_entries(struct patch_table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++)
		if (table->patches[i].site.length || !table->patches[i].in_copy)
			table->patches[kept++] = table->patches[i];
	table->count = kept;
}

static bool make_room(struct patch_table *table, size_t more)
{
	drop_dead_entries(table);

	struct patch *patches =
		table->count + more <= PATCHES_MAX
			? reallocarray(table->patches, table->count + more, sizeof(*patches))
			: NULL;

	if (patches)
		table->patches = patches;
	return patches;
}

struct code_copy *patch_find_copy(struct task *task, const struct vma *shape, struct host_fd *fd)
{
	struct patch_table *table =
		platform_info.patching && shape->file && is_patchable(shape) && !task->tracee
			? table_of(task->mm)
			: NULL;
	struct code_copy *copy = table && !table->disabled ? code_copy_find(task, shape, fd) : NULL;

	if (copy && !make_room(table, copy->count))
		code_copy_put(take(copy));
	return copy;
}

void patch_adopt(struct mm *mm, const struct code_copy *copy, const struct vma *shape)
{
	guest_addr bias = shape->start - shape->offset;

	for (size_t i = 0; i < copy->count; i++) {
		struct patch *patch = &mm->patches->patches[mm->patches->count++];

		*patch = copy->patches[i];
		patch->trampoline += bias;
		patch->site.address += bias;
		patch->carrier.address += bias;
	}
}

/* Gives a free slot within reach, or 0. Slots are used in order, so a page's newest is last. */
static guest_addr place_trampoline(struct task *task, const struct patch_table *table,
				   guest_addr site)
{
	for (size_t i = table->count; i-- > 0;) {
		guest_addr next = table->patches[i].trampoline + TRAMPOLINE_MAX;
		const struct vma *vma = mm_find(task->mm, next - 1);

		if (table->patches[i].in_copy || next - site + REACH >= 2UL * REACH)
			continue;
		if (next % PAGE_SIZE && vma && (vma->flags & VMA_INTERNAL))
			return next;
		break;
	}

	long page = mm_map_near(task, site, REACH, PAGE_SIZE, PROT_READ | PROT_EXEC);

	return max(page, 0L);
}

static int write_trampoline(struct task *task, struct patch *patch, guest_addr slot)
{
	const size_t pointer_offset = TRAMPOLINE_MAX - sizeof(guest_addr);
	guest_addr page = align_down(slot, PAGE_SIZE);
	uint8_t code[TRAMPOLINE_MAX] = { 0 };

	patch_aim(patch, slot, slot + pointer_offset, code);
	memcpy(code + pointer_offset, &platform_info.patched_entry, sizeof(guest_addr));

	int error = protect(task, page, PROT_READ | PROT_WRITE | PROT_EXEC);

	if (error)
		return error;
	if (platform_write(task->thread, slot, code, sizeof(code)) != sizeof(code))
		error = -EFAULT;
	return protect(task, page, PROT_READ | PROT_EXEC) ?: error;
}

/* What looks like the move of a syscall's number has to agree with the present call. */
static bool plan(struct task *task, guest_addr site, struct patch *patch)
{
	uint8_t page[PAGE_SIZE];
	uint32_t number = task->regs.orig_rax;

	return platform_read(task->thread, page, align_down(site, PAGE_SIZE), PAGE_SIZE) ==
		       PAGE_SIZE &&
	       patch_plan(patch, page, site) &&
	       (patch->site.old[0] != OPCODE_MOVE_EAX ||
		!memcmp(&patch->site.old[1], &number, sizeof(number)));
}

static void patch_site(struct task *task, struct patch_table *table, guest_addr site)
{
	struct patch patch;

	if (!plan(task, site, &patch) || !make_room(table, 1))
		return;

	guest_addr slot = place_trampoline(task, table, site);

	if (!slot || write_trampoline(task, &patch, slot))
		return;
	table->patches[table->count++] = patch;
	counters.sites_patched++;
	rewrite(task, &patch, true);
}

void patch_note_traps(struct task *task, unsigned traps)
{
	guest_addr site = task->regs.rip - SYSCALL_LENGTH;
	struct patch_table *table = platform_info.patching ? table_of(task->mm) : NULL;

	if (!table || table->disabled || !is_patchable(mm_find(task->mm, site)))
		return;
	code_copy_note_traps(mm_find(task->mm, site), site, traps);

	typeof(table->counters[0]) *counter = &table->counters[(site ^ site >> 7) % COUNTERS];

	/* Two hot sites that share a counter must not keep each other at zero. */
	if (counter->site != (uint32_t)site) {
		counter->site = site;
		counter->traps = counter->traps == GIVEN_UP ? 0 : counter->traps;
	}
	if (counter->traps == GIVEN_UP)
		return;
	counter->traps = min_t(unsigned, counter->traps + traps, HOT_TRAPS);
	if (counter->traps < HOT_TRAPS || task->mm->lock.held)
		return;
	counter->traps = GIVEN_UP;
	mutex_lock(task, &task->mm->lock);
	patch_site(task, table, site);
	mutex_unlock(&task->mm->lock);
}
