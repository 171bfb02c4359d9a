/* Intrusive hash tables that grow as needed. A zeroed table is empty and ready. */
#pragma once

#include "base/compiler.h"

struct hash_link {
	struct hash_link *next;
	uint64_t hash;
};

struct hash_table {
	struct hash_link **buckets; /* NULL while `only_bucket` serves */
	struct hash_link *only_bucket;
	size_t mask, count;
};

/* Call once, before any hashing, so that a guest cannot predict collisions. */
void hash_set_seed(uint64_t seed);

/* `salt` mixes in a second key, such as the directory that holds a name. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t salt);
uint64_t hash_number(uint64_t number);

/* Cannot fail: without memory to grow, chains get longer. */
void hash_insert(struct hash_table *table, struct hash_link *link, uint64_t hash);
void hash_remove(struct hash_table *table, struct hash_link *link);
/* Frees the buckets, not the entries. */
void hash_destroy(struct hash_table *table);

/* The entry after `after` (or the first) with this hash, or in the whole table. */
struct hash_link *hash_match(struct hash_table *table, struct hash_link *after, uint64_t hash);
struct hash_link *hash_next(struct hash_table *table, struct hash_link *after);

static inline void *hash_entry_or_null(struct hash_link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}
#define hash_entry(link, type, member) ((type *)hash_entry_or_null(link, offsetof(type, member)))

/* Declares `item` as a `type *`. The body still has to compare keys. */
#define hash_for_each_match(type, item, table, member, key_hash)                             \
	for (type *item = hash_entry(hash_match(table, NULL, key_hash), type, member); item; \
	     item = hash_entry(hash_match(table, &item->member, item->member.hash), type, member))

/* The body may remove or free `item`, but may not insert. */
#define hash_for_each(type, item, table, member)                                              \
	for (type *item = hash_entry(hash_next(table, NULL), type, member), *item##_next;     \
	     item &&                                                                          \
	     (item##_next = hash_entry(hash_next(table, &item->member), type, member), true); \
	     item = item##_next)
