#include "warden/proxy/stand_in.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "warden/protocol.h"

#define NAMES_MAX 65000
#define FIRST_ADDRESS (WARDEN_GUEST_ADDRESS + 1)
#define ANSWER_LIFETIME (30 * NS_PER_SECOND)

struct entry {
	struct stand_in stand_in;
	struct hash_link link;
	struct address_list answer;
	nanoseconds expiry;
	char name[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table by_name;
static struct entry *by_address[NAMES_MAX];

static struct entry *find_or_add(const char *name)
{
	size_t size = strlen(name) + 1, index = by_name.count;
	uint64_t hash = hash_bytes(name, size, 0);

	hash_for_each_match(struct entry, known, &by_name, link, hash) {
		if (strcmp(known->name, name) == 0)
			return known;
	}

	struct entry *entry = index < NAMES_MAX ? zalloc(sizeof(*entry) + size) : NULL;

	if (!entry)
		return NULL;
	memcpy(entry->name, name, size);
	entry->stand_in = (struct stand_in){ { htonl(FIRST_ADDRESS + index) }, entry->name };
	by_address[index] = entry;
	hash_insert(&by_name, &entry->link, hash);
	return entry;
}

const struct stand_in *stand_in_for_name(const char *name)
{
	pthread_mutex_lock(&lock);

	struct entry *entry = find_or_add(name);

	pthread_mutex_unlock(&lock);
	return entry ? &entry->stand_in : NULL;
}

const struct stand_in *stand_in_at(const struct in6_addr *address)
{
	uint32_t index = ntohl(address->s6_addr32[3]) - FIRST_ADDRESS;

	if (!IN6_IS_ADDR_V4MAPPED(address) || index >= NAMES_MAX)
		return NULL;
	pthread_mutex_lock(&lock);

	struct entry *entry = by_address[index];

	pthread_mutex_unlock(&lock);
	return entry ? &entry->stand_in : NULL;
}

int stand_in_resolve(const struct stand_in *stand_in, struct address_list *addresses)
{
	struct entry *entry = container_of(stand_in, struct entry, stand_in);

	pthread_mutex_lock(&lock);

	bool recent = clock_now() < entry->expiry;

	*addresses = entry->answer;
	pthread_mutex_unlock(&lock);

	int error = recent ? 0 : resolver_look_up(entry->name, addresses);

	if (recent || error)
		return error;
	pthread_mutex_lock(&lock);
	entry->answer = *addresses;
	entry->expiry = deadline_after(ANSWER_LIFETIME);
	pthread_mutex_unlock(&lock);
	return 0;
}
