/*
 * Other threads may be running through a site, and any instruction there may be a jump's target or
 * be restarted. So a patch replaces exactly one instruction, by one of the same length, in one
 * store. There are two ways:
 *
 *  - `mov $number, %eax` or `mov $AT_FDCWD, %edi` just before the syscall becomes a jump. The
 *    syscall instruction stays.
 *  - The two-byte syscall becomes a short jump into the middle of some padding nearby. Compilers
 *    pad with an eight-byte NOP whose last five bytes can be anything, so they can hold the long
 *    jump while the whole is still a NOP to any thread that runs through it.
 */
#include "sentry/mm/patch_plan.h"

#include <fcntl.h>
#include <string.h>

enum {
	LONG_NOP_LENGTH = 8,
	PADDING_ALIGNMENT = 8,
	SYSCALL_NUMBERS = 1024,
};

enum {
	OPCODE_MOVE_EDI = 0xbf,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
	OPCODE_BREAKPOINT = 0xcc
};

static bool is_in_one_line(guest_addr address, size_t length)
{
	return address % CACHE_LINE + length <= CACHE_LINE;
}

static struct edit edit_at(const uint8_t *page, guest_addr address, size_t length)
{
	struct edit edit = { address, length };

	memcpy(edit.old, &page[address % PAGE_SIZE], length);
	return edit;
}

static bool follows_move(const uint8_t *page, size_t offset)
{
	uint32_t value;

	if (offset <= JUMP_LENGTH)
		return false;
	memcpy(&value, &page[offset - sizeof(value)], sizeof(value));
	if (page[offset - JUMP_LENGTH] == OPCODE_MOVE_EDI)
		return (int)value == AT_FDCWD;
	return page[offset - JUMP_LENGTH] == OPCODE_MOVE_EAX && value < SYSCALL_NUMBERS;
}

/* cmp $-4096, %rax, or $-4095 */
static bool precedes_error_check(const uint8_t *page, size_t offset)
{
	const uint8_t *next = &page[offset + SYSCALL_LENGTH];

	return offset + SYSCALL_LENGTH + 6 <= PAGE_SIZE && !memcmp(next, "\x48\x3d", 2) &&
	       next[2] <= 1 && !memcmp(next + 3, "\xf0\xff\xff", 3);
}

bool patch_site_is_plain(const uint8_t *page, guest_addr site)
{
	return follows_move(page, site % PAGE_SIZE) || precedes_error_check(page, site % PAGE_SIZE);
}

/* Code cannot be decoded backwards, so bytes that could make the move a tail rule it out. */
static bool plan_at_move(struct patch *patch, const uint8_t *page, guest_addr site)
{
	guest_addr move = site - JUMP_LENGTH;

	if (!follows_move(page, site % PAGE_SIZE) || !is_in_one_line(move, JUMP_LENGTH))
		return false;

	uint8_t before = page[move % PAGE_SIZE - 1];

	if ((before & 0xf0) == 0x40 || before == 0x24 || before == 0x04)
		return false;
	patch->site = edit_at(page, move, JUMP_LENGTH);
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

static bool plan_by_padding(struct patch *patch, const uint8_t *page, guest_addr site)
{
	long after = site % PAGE_SIZE + SYSCALL_LENGTH;

	if (!is_in_one_line(site, SYSCALL_LENGTH))
		return false;
	for (long carrier = after + INT8_MAX; carrier >= after + INT8_MIN; carrier--) {
		long padding = carrier + JUMP_LENGTH - LONG_NOP_LENGTH;

		if (padding < 0 || padding + LONG_NOP_LENGTH > (long)PAGE_SIZE ||
		    !is_in_one_line(carrier, JUMP_LENGTH) || !is_padding(&page[padding]))
			continue;

		/* Real padding ends at a boundary or at more; a look-alike constant seldom does. */
		uint8_t next = page[(padding + LONG_NOP_LENGTH) % PAGE_SIZE];

		if (padding % PADDING_ALIGNMENT && next != 0x0f && next != 0x66 && next != 0x90)
			continue;
		patch->carrier = edit_at(page, align_down(site, PAGE_SIZE) + carrier, JUMP_LENGTH);
		patch->site = edit_at(page, site, SYSCALL_LENGTH);
		patch->site.new[0] = OPCODE_SHORT_JUMP;
		patch->site.new[1] = carrier - after;
		return true;
	}
	return false;
}

bool patch_plan(struct patch *patch, const uint8_t *page, guest_addr site)
{
	size_t offset = site % PAGE_SIZE;

	*patch = (struct patch){ 0 };
	return offset + SYSCALL_LENGTH <= PAGE_SIZE &&
	       !memcmp(&page[offset], "\x0f\x05", SYSCALL_LENGTH) &&
	       (plan_at_move(patch, page, site) || plan_by_padding(patch, page, site));
}

/* Ends an instruction at `address` with the distance from its end to `target`. */
static size_t emit_relative(uint8_t *code, guest_addr address, const char *opcode,
			    guest_addr target)
{
	size_t length = strlen(opcode) + sizeof(int32_t);
	int32_t distance = target - (address + length);

	memcpy(mempcpy(code, opcode, strlen(opcode)), &distance, sizeof(distance));
	return length;
}

void patch_aim(struct patch *patch, guest_addr trampoline, guest_addr entry_pointer,
	       uint8_t code[TRAMPOLINE_MAX])
{
	struct edit *jump = patch->carrier.length ? &patch->carrier : &patch->site;
	size_t length = patch->carrier.length ? 0 : JUMP_LENGTH;
	guest_addr resume = patch->site.address + length + SYSCALL_LENGTH;

	memcpy(code, patch->site.old, length);
	/* lea resume(%rip), %rcx; jmp *entry_pointer(%rip) */
	length += emit_relative(code + length, trampoline + length, "\x48\x8d\x0d", resume);
	length += emit_relative(code + length, trampoline + length, "\xff\x25", entry_pointer);
	emit_relative(jump->new, jump->address, (const char[]){ OPCODE_JUMP, 0 }, trampoline);
	patch->trampoline = trampoline;
	patch->trampoline_length = length;
}
