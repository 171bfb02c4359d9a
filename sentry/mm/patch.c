/*
 * A trap costs microseconds and a jump does not, so a syscall instruction that traps often is made
 * to jump to a trampoline, which enters the stub. Other threads may be running through the site,
 * and any instruction there may be a jump's target or be restarted. So a patch replaces exactly one
 * instruction, by one of the same length, in one store. There are two ways:
 *
 *  - `mov $number, %eax` just before the syscall becomes a jump. The syscall instruction stays.
 *  - The two-byte syscall becomes a short jump into the middle of some padding nearby. Compilers
 *    pad with an eight-byte NOP whose last five bytes can be anything, so they can hold the long
 *    jump while the whole is still a NOP to any thread that runs through it.
 *
 * A site that fits neither goes on trapping, and only private, read-only code is ever patched.
 */
#include "sentry/mm/patch.h"

#include <string.h>

#include "base/alloc.h"
#include "base/counters.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

enum {
	HOT_TRAPS = 32, /* by then they have cost about what a patch does */
	COUNTERS = 128,
	PATCHES_MAX = 512,
	TRAMPOLINE_SIZE = 32,
	CACHE_LINE = 64,
	REACH = 1 << 30,
};

enum {
	SYSCALL_LENGTH = 2,
	JUMP_LENGTH = 5,
	LONG_NOP_LENGTH = 8,
	PADDING_ALIGNMENT = 8
};
enum {
	OPCODE_MOVE_EAX = 0xb8,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
	OPCODE_BREAKPOINT = 0xcc
};

#define GIVEN_UP UINT8_MAX

/* Up to five bytes of code, and what they were. */
struct edit {
	guest_addr address;
	uint8_t length, old[JUMP_LENGTH], new[JUMP_LENGTH];
};

struct patch {
	guest_addr trampoline;
	struct edit site;
	struct edit carrier; /* in the same page; its length is 0 if there is none */
};

struct patch_table {
	bool disabled;
	struct {
		uint32_t site;
		uint8_t traps;
	} counters[COUNTERS];
	size_t count;
	struct patch *patches;
};

/* The page that holds a site. */
struct code {
	guest_addr start;
	uint8_t bytes[PAGE_SIZE];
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

static bool is_in_one_line(guest_addr address, size_t length)
{
	return address % CACHE_LINE + length <= CACHE_LINE;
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

void patch_forget(struct task *task, guest_addr start, guest_addr end, bool restore)
{
	struct patch_table *table = task->mm->patches;

	for (size_t i = 0; table && i < table->count; i++) {
		struct patch *patch = &table->patches[i];
		bool site_goes = is_in(patch->site.address, start, end);

		if (!patch->site.length || (!site_goes && !is_in(patch->trampoline, start, end)))
			continue;
		/* A jump to a trampoline that has gone would run wild. */
		if ((restore || !site_goes) && rewrite(task, patch, false))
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
	patch_forget(task, 0, UINT64_MAX, true);
	mutex_unlock(&task->mm->lock);
}

void patch_leave_detour(struct task *task)
{
	const struct patch_table *table = task->mm->patches;
	guest_addr rip = task->regs.rip;

	for (size_t i = 0; table && i < table->count; i++) {
		const struct patch *patch = &table->patches[i];

		if (patch->site.length &&
		    (is_in(rip, patch->trampoline, patch->trampoline + TRAMPOLINE_SIZE) ||
		     (patch->carrier.length && rip == patch->carrier.address)))
			task->regs.rip = patch->site.address;
	}
}

static struct edit edit_at(const struct code *code, size_t offset, size_t length)
{
	struct edit edit = { code->start + offset, length };

	memcpy(edit.old, &code->bytes[offset], length);
	return edit;
}

/* Code cannot be decoded backwards, so bytes that could make this another instruction's tail rule
 * it out. */
static bool plan_at_move(const struct code *code, size_t site, uint32_t number, struct patch *patch)
{
	if (site <= JUMP_LENGTH)
		return false;

	size_t move = site - JUMP_LENGTH;
	uint8_t before = code->bytes[move - 1];
	bool is_prefix_or_operand = (before & 0xf0) == 0x40 || before == 0x24 || before == 0x04;

	if (code->bytes[move] != OPCODE_MOVE_EAX ||
	    memcmp(&code->bytes[move + 1], &number, sizeof(number)) != 0 || is_prefix_or_operand ||
	    !is_in_one_line(move, JUMP_LENGTH))
		return false;
	patch->site = edit_at(code, move, JUMP_LENGTH);
	return true;
}

/* Go pads with breakpoints, which nothing runs. */
static bool is_padding(const uint8_t *bytes)
{
	static const uint8_t long_nop[LONG_NOP_LENGTH] = { 0x0f, 0x1f, 0x84 };
	static const uint8_t breakpoints[] = { [0 ... LONG_NOP_LENGTH - 1] = OPCODE_BREAKPOINT };

	return !memcmp(bytes, long_nop, LONG_NOP_LENGTH) ||
	       !memcmp(bytes, breakpoints, LONG_NOP_LENGTH);
}

static bool plan_by_padding(const struct code *code, size_t site, struct patch *patch)
{
	long after = site + SYSCALL_LENGTH;

	if (!is_in_one_line(site, SYSCALL_LENGTH))
		return false;
	for (long carrier = after + INT8_MAX; carrier >= after + INT8_MIN; carrier--) {
		long padding = carrier + JUMP_LENGTH - LONG_NOP_LENGTH;

		if (padding < 0 || padding + LONG_NOP_LENGTH > (long)PAGE_SIZE ||
		    !is_in_one_line(carrier, JUMP_LENGTH) || !is_padding(&code->bytes[padding]))
			continue;
		/* Real padding ends at a boundary, or at more padding; a constant that looks like
		 * it seldom does. */
		uint8_t next = code->bytes[(padding + LONG_NOP_LENGTH) % PAGE_SIZE];

		if (padding % PADDING_ALIGNMENT && next != 0x0f && next != 0x66 && next != 0x90)
			continue;
		patch->carrier = edit_at(code, carrier, JUMP_LENGTH);
		patch->site = edit_at(code, site, SYSCALL_LENGTH);
		patch->site.new[0] = OPCODE_SHORT_JUMP;
		patch->site.new[1] = carrier - after;
		return true;
	}
	return false;
}

static bool plan(struct task *task, guest_addr site, struct patch *patch)
{
	static const uint8_t syscall_instruction[] = { 0x0f, 0x05 };
	const struct vma *vma = mm_find(task->mm, site);
	struct code code = { align_down(site, PAGE_SIZE) };
	size_t offset = site - code.start;

	if (!vma || vma->prot != (PROT_READ | PROT_EXEC) ||
	    (vma->flags & (VMA_SHARED | VMA_INTERNAL)) || offset + SYSCALL_LENGTH > PAGE_SIZE ||
	    platform_read(task->thread, code.bytes, code.start, PAGE_SIZE) != PAGE_SIZE ||
	    memcmp(&code.bytes[offset], syscall_instruction, SYSCALL_LENGTH) != 0)
		return false;
	return plan_at_move(&code, offset, task->regs.orig_rax, patch) ||
	       plan_by_padding(&code, offset, patch);
}

/* Gives a free slot within reach, or 0. Slots are used in order, so the newest in a page is its
 * last. */
static guest_addr place_trampoline(struct task *task, const struct patch_table *table,
				   guest_addr site)
{
	for (size_t i = table->count; i-- > 0;) {
		guest_addr next = table->patches[i].trampoline + TRAMPOLINE_SIZE;
		const struct vma *vma = mm_find(task->mm, next - 1);

		if (next - site + REACH >= 2UL * REACH)
			continue;
		if (next % PAGE_SIZE && vma && (vma->flags & VMA_INTERNAL))
			return next;
		break;
	}

	long page = mm_map_near(task, site, REACH, PAGE_SIZE, PROT_READ | PROT_EXEC);

	return max(page, 0L);
}

static uint8_t *emit(uint8_t *code, const void *bytes, size_t length)
{
	return mempcpy(code, bytes, length);
}

static int write_trampoline(struct task *task, const struct patch *patch, guest_addr resume)
{
	guest_addr page = align_down(patch->trampoline, PAGE_SIZE);
	uint8_t code[TRAMPOLINE_SIZE], *end = code;

	if (!patch->carrier.length)
		end = emit(end, patch->site.old, JUMP_LENGTH);
	end = emit(end, "\x48\xb9", 2); /* movabs $resume, %rcx */
	end = emit(end, &resume, sizeof(resume));
	end = emit(end, "\x49\xbb", 2); /* movabs $entry, %r11 */
	end = emit(end, &platform_info.patched_entry, sizeof(guest_addr));
	end = emit(end, "\x41\xff\xe3", 3); /* jmp *%r11 */

	size_t length = end - code;
	int error = protect(task, page, PROT_READ | PROT_WRITE | PROT_EXEC);

	if (error)
		return error;
	if (platform_write(task->thread, patch->trampoline, code, length) != length)
		error = -EFAULT;
	return protect(task, page, PROT_READ | PROT_EXEC) ?: error;
}

static void aim_jump(struct edit *jump, guest_addr target)
{
	int32_t distance = target - (jump->address + JUMP_LENGTH);

	jump->new[0] = OPCODE_JUMP;
	memcpy(&jump->new[1], &distance, sizeof(distance));
}

static void patch_site(struct task *task, struct patch_table *table, guest_addr site)
{
	struct patch patch = { 0 };

	if (table->disabled || table->count == PATCHES_MAX || !plan(task, site, &patch))
		return;

	struct patch *patches = reallocarray(table->patches, table->count + 1, sizeof(*patches));

	if (!patches)
		return;
	table->patches = patches;
	patch.trampoline = place_trampoline(task, table, site);
	if (!patch.trampoline)
		return;
	aim_jump(patch.carrier.length ? &patch.carrier : &patch.site, patch.trampoline);
	if (write_trampoline(task, &patch, site + SYSCALL_LENGTH))
		return;
	table->patches[table->count++] = patch;
	counters.sites_patched++;
	rewrite(task, &patch, true);
}

void patch_note_traps(struct task *task, unsigned traps)
{
	guest_addr site = task->regs.rip - SYSCALL_LENGTH;
	struct patch_table *table = platform_info.patching ? table_of(task->mm) : NULL;

	if (!table || table->disabled)
		return;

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
