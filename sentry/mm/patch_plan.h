/* Working out how to turn one syscall instruction into a jump. Only looks at bytes. */
#pragma once

#include "platform/platform.h"

enum {
	SYSCALL_LENGTH = 2,
	JUMP_LENGTH = 5,
	CACHE_LINE = 64,
	TRAMPOLINE_MAX = 32,
	OPCODE_MOVE_EAX = 0xb8,
};

/* Up to five bytes of code, and what they were. */
struct edit {
	guest_addr address;
	uint8_t length, old[JUMP_LENGTH], new[JUMP_LENGTH];
};

struct patch {
	guest_addr trampoline;
	uint8_t trampoline_length;
	bool in_copy; /* it came with the mapping: see code_copy.c */
	struct edit site;
	struct edit carrier; /* in the same page; its length is 0 if there is none */
};

/* Plans the edits for the syscall at `site`, given the bytes of its page. False if none fit. */
bool patch_plan(struct patch *patch, const uint8_t *page, guest_addr site);

/* Whether the bytes around `site` leave no doubt that it is a syscall instruction. */
bool patch_site_is_plain(const uint8_t *page, guest_addr site);

/*
 * Aims the patch at `trampoline`, and stores the code that goes there. That code finds the stub's
 * entry in the eight bytes at `entry_pointer`, so that all of it can be moved.
 */
void patch_aim(struct patch *patch, guest_addr trampoline, guest_addr entry_pointer,
	       uint8_t code[TRAMPOLINE_MAX]);
