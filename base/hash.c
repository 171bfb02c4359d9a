/* First, since it spells an attribute with a word that compiler.h defines. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"

#include "base/alloc.h"

enum {
	FIRST_BUCKET_COUNT = 16,
	LONGEST_SINGLE_CHAIN = 4
};

static uint64_t hash_seed;

void hash_set_seed(uint64_t seed)
{
	hash_seed = seed;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t salt)
{
	return XXH3_64bits_withSeed(bytes, size, hash_seed ^ salt);
}

uint64_t hash_number(uint64_t number)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), hash_seed);
}

static struct hash_link **bucket_of(struct hash_table *table, uint64_t hash)
{
	return table->buckets ? &table->buckets[hash & table->mask] : &table->only_bucket;
}

static void push(struct hash_link **bucket, struct hash_link *link)
{
	link->next = *bucket;
	*bucket = link;
}

static void grow(struct hash_table *table)
{
	size_t count = table->buckets ? 2 * (table->mask + 1) : FIRST_BUCKET_COUNT;
	struct hash_link **buckets = new_array(struct hash_link *, count);

	if (!buckets)
		return;
	for (size_t i = 0; i <= table->mask; i++) {
		struct hash_link *link = *bucket_of(table, i), *next;

		for (; link; link = next) {
			next = link->next;
			push(&buckets[link->hash & (count - 1)], link);
		}
	}
	free(table->buckets);
	table->only_bucket = NULL;
	table->buckets = buckets;
	table->mask = count - 1;
}

void hash_insert(struct hash_table *table, struct hash_link *link, uint64_t hash)
{
	if (++table->count > max_t(size_t, table->mask + 1, LONGEST_SINGLE_CHAIN))
		grow(table);
	link->hash = hash;
	push(bucket_of(table, hash), link);
}

void hash_remove(struct hash_table *table, struct hash_link *link)
{
	struct hash_link **place = bucket_of(table, link->hash);

	while (*place != link)
		place = &(*place)->next;
	*place = link->next;
	table->count--;
}

void hash_destroy(struct hash_table *table)
{
	free(table->buckets);
	*table = (struct hash_table){ 0 };
}

struct hash_link *hash_match(struct hash_table *table, struct hash_link *after, uint64_t hash)
{
	struct hash_link *link = after ? after->next : *bucket_of(table, hash);

	while (link && link->hash != hash)
		link = link->next;
	return link;
}

struct hash_link *hash_next(struct hash_table *table, struct hash_link *after)
{
	if (after && after->next)
		return after->next;
	for (size_t i = after ? (after->hash & table->mask) + 1 : 0; i <= table->mask; i++)
		if (*bucket_of(table, i))
			return *bucket_of(table, i);
	return NULL;
}
