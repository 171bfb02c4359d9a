/*
 * What absolute paths are known to lead to, in memory that the sentry writes and every stub can
 * read. sentry/fs/answers.c keeps it true.
 *
 * It lies just below the stub's window, where no copy, grant or futex call reaches. So does the
 * tripwire: a page in which the host sets a word, before the call returns, when anything changes in
 * a watched directory. The table is believed only while that word is zero.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/compiler.h"

#define NAME_AREA_SIZE 0x40000 /* the table, and the tripwire in the last page */
#define NAME_SLOTS 4096
#define NAME_WORDS 30000
#define NAME_KEY_SIZE 256
#define NAME_STATUS_WORDS (sizeof(struct stat) / sizeof(uint64_t))

enum name_fact {
	NAME_UNKNOWN,
	NAME_ABSENT,	 /* even if a last link is not followed */
	NAME_NOT_A_LINK, /* but there */
	NAME_DESCRIBED,	 /* the same, and a struct stat follows the path */
};

struct name_slot {
	uint16_t word; /* where its path starts; 0 in a free slot */
	uint8_t tag, fact;
} __attribute__((aligned(4)));

/* Words are only ever added, until all are wiped. A slot changes with one store. */
struct name_table {
	uint32_t sequence; /* moves before a wipe, and before the tripwire is set again */
	uint32_t permit;   /* only a thread whose channel has the same may use the table */
	uint32_t tripwire; /* the index of its word, or 0 while that is not to be trusted */
	struct name_slot slots[NAME_SLOTS];
	uint64_t words[NAME_WORDS];
};

struct name_area {
	struct name_table table;
	uint32_t tripwire[PAGE_SIZE / sizeof(uint32_t)] __attribute__((aligned(PAGE_SIZE)));
};

_Static_assert(sizeof(struct name_area) == NAME_AREA_SIZE, "the tripwire is the last page");

/* A path, padded with NULs to whole words. */
struct name_key {
	uint64_t words[NAME_KEY_SIZE / sizeof(uint64_t)];
	uint32_t count, hash;
};

/* Completes a key whose first `size` bytes are filled in. False if no NUL is among them. */
static inline bool name_key_finish(struct name_key *key, size_t size)
{
	const uint64_t ones = 0x0101010101010101, golden_ratio = 0x9e3779b97f4a7c15;
	uint64_t hash = 0;

	for (uint32_t i = 0; i * sizeof(uint64_t) < size; i++) {
		uint64_t word = key->words[i], nuls = (word - ones) & ~word & ones << 7;

		if (nuls)
			word &= nuls ^ (nuls - 1);
		hash = (hash ^ hash >> 32 ^ word) * golden_ratio;
		if (nuls) {
			key->words[i] = word;
			key->count = i + 1;
			key->hash = hash >> 32;
			return i * sizeof(uint64_t) + __builtin_ctzl(nuls) / 8 < size;
		}
	}
	return false;
}

static inline bool name_key_is_at(const struct name_key *key, const uint64_t *words)
{
	for (uint32_t i = 0; i < key->count; i++)
		if (READ_ONCE(words[i]) != key->words[i])
			return false;
	return true;
}

/* Gives the slot that has this path, or else the free one that would. One is always free. */
static inline struct name_slot name_table_find(const struct name_table *table,
					       const struct name_key *key, uint32_t *index)
{
	for (*index = key->hash / (BIT(32) / NAME_SLOTS);; *index = (*index + 1) % NAME_SLOTS) {
		struct name_slot slot;

		__atomic_load(&table->slots[*index], &slot, __ATOMIC_ACQUIRE);
		if (!slot.word || (slot.tag == (uint8_t)key->hash &&
				   name_key_is_at(key, &table->words[slot.word])))
			return slot;
	}
}

static inline bool name_area_is_current(const struct name_area *area)
{
	uint32_t index = __atomic_load_n(&area->table.tripwire, __ATOMIC_ACQUIRE);

	return index && !__atomic_load_n(&area->tripwire[index], __ATOMIC_ACQUIRE);
}

/* A call that has nothing wrong with it, unless with its path. */
struct name_query {
	enum {
		QUERY_NONE,
		QUERY_READLINK,
		QUERY_STAT,
		QUERY_INSPECT,
		QUERY_OPEN
	} kind;
	uint64_t path, status;
};

static inline struct name_query name_query_if(bool valid, int kind, uint64_t path)
{
	return (struct name_query){ valid ? kind : QUERY_NONE, path };
}

/* An absolute path makes the directory descriptor of no account. */
static inline struct name_query name_query_of(uint64_t number, const struct user_regs_struct *regs)
{
	const uint32_t stat_flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
	const uint32_t access_flags = AT_SYMLINK_NOFOLLOW | AT_EACCESS, modes = R_OK | W_OK | X_OK;
	const uint32_t creating = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);

	switch (number) {
	case SYS_readlink:
		return name_query_if((int)regs->rdx > 0, QUERY_READLINK, regs->rdi);
	case SYS_readlinkat:
		return name_query_if((int)regs->r10 > 0, QUERY_READLINK, regs->rsi);
	case SYS_stat:
	case SYS_lstat:
		return (struct name_query){ QUERY_STAT, regs->rdi, regs->rsi };
	case SYS_newfstatat:
		return (struct name_query){ regs->r10 & ~stat_flags ? QUERY_NONE : QUERY_STAT,
					    regs->rsi, regs->rdx };
	case SYS_statx:
		return name_query_if(!(regs->rdx & ~stat_flags) && (int)regs->r10 >= 0,
				     QUERY_INSPECT, regs->rsi);
	case SYS_access:
		return name_query_if(!(regs->rsi & ~modes), QUERY_INSPECT, regs->rdi);
	case SYS_faccessat:
		return name_query_if(!(regs->rdx & ~modes), QUERY_INSPECT, regs->rsi);
	case SYS_faccessat2:
		return name_query_if(!(regs->rdx & ~modes) && !(regs->r10 & ~access_flags),
				     QUERY_INSPECT, regs->rsi);
	case SYS_open:
		return name_query_if(!(regs->rsi & creating), QUERY_OPEN, regs->rdi);
	case SYS_openat:
		return name_query_if(!(regs->rdx & creating), QUERY_OPEN, regs->rsi);
	}
	return (struct name_query){ QUERY_NONE };
}

static inline bool name_query_is_settled_by(struct name_query query, enum name_fact fact)
{
	if (query.kind == QUERY_READLINK)
		return fact != NAME_UNKNOWN;
	return fact == NAME_ABSENT || (query.kind == QUERY_STAT && fact == NAME_DESCRIBED);
}
