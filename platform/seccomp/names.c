/* The table's pages are left untouched, and so cost nothing, until there is something to say. */
#include "platform/names.h"

#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "platform/seccomp/seccomp.h"

#define TABLE_SIZE offsetof(struct name_area, tripwire)
#define PATHS_MAX (NAME_SLOTS * 3 / 4)
#define FIRST_WORD 1

static struct name_area *area;
static uint32_t path_count, next_word = FIRST_WORD;
static bool trusting;

static bool map_at(void *address, size_t size, int prot, int fd)
{
	return mmap(address, size, prot, MAP_SHARED | MAP_FIXED, fd, 0) == address;
}

static bool map_area(struct name_area *at, int table_prot, int table_file)
{
	return map_at(&at->table, TABLE_SIZE, table_prot, table_file) &&
	       map_at(at->tripwire, PAGE_SIZE, PROT_READ, platform_options.tripwire_file);
}

void names_init(guest_addr address)
{
	if (platform_info.kind != PLATFORM_SECCOMP || !platform_options.tripwire_file)
		return;

	scoped_close int file = memfd_create("picket-names", MFD_ALLOW_SEALING);
	void *own = mmap(NULL, NAME_AREA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* No mapping that is made after the seal can ever become writable. */
	if (file >= 0 && own != MAP_FAILED && !ftruncate(file, TABLE_SIZE) &&
	    map_area(own, PROT_READ | PROT_WRITE, file) &&
	    !fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) &&
	    map_area((void *)address, PROT_READ, file))
		area = own;
	else
		log_debug("stubs will answer no path lookups: %m");
}

bool platform_names_exist(void)
{
	return area;
}

enum name_fact platform_names_fact(const struct name_key *key)
{
	uint32_t index;

	return path_count ? name_table_find(&area->table, key, &index).fact : NAME_UNKNOWN;
}

static void append(const void *words, size_t count)
{
	memcpy(&area->table.words[next_word], words, count * sizeof(uint64_t));
	next_word += count;
}

int platform_names_publish(const struct name_key *key, enum name_fact fact,
			   const struct stat *status)
{
	uint32_t index;
	struct name_slot slot = name_table_find(&area->table, key, &index);

	if (path_count == PATHS_MAX ||
	    next_word + ARRAY_SIZE(key->words) + NAME_STATUS_WORDS > NAME_WORDS)
		return -ENOSPC;
	path_count += !slot.word;
	/* Someone may still be reading an older status. */
	if (!slot.word || fact == NAME_DESCRIBED) {
		slot = (struct name_slot){ next_word, key->hash };
		append(key->words, key->count);
	}
	if (fact == NAME_DESCRIBED)
		append(status, NAME_STATUS_WORDS);
	slot.fact = fact;
	__atomic_store(&area->table.slots[index], &slot, __ATOMIC_RELEASE);
	return index;
}

void platform_names_withdraw(unsigned slot)
{
	__atomic_store_n(&area->table.slots[slot].fact, NAME_UNKNOWN, __ATOMIC_SEQ_CST);
}

/* Turns away new readers, and then spoils the work of those that have begun. */
static void exclude_readers(void)
{
	__atomic_store_n(&area->table.tripwire, 0, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&area->table.sequence, 1, __ATOMIC_SEQ_CST);
}

void platform_names_wipe(void)
{
	struct name_table *table = &area->table;

	if (!path_count)
		return;

	uint32_t tripwire = table->tripwire;

	exclude_readers();
	memset(table->slots, 0, sizeof(table->slots));
	memset(table->words, 0, next_word * sizeof(*table->words));
	path_count = 0;
	next_word = FIRST_WORD;
	__atomic_store_n(&table->tripwire, tripwire, __ATOMIC_SEQ_CST);
}

void platform_names_permit(struct platform_thread *thread, bool has_free_descriptor)
{
	struct channel *shared = to_seccomp(thread)->channel.shared;

	if (!area->table.permit)
		platform_names_revoke();
	shared->names.permit = area->table.permit;
	shared->names.has_free_descriptor = has_free_descriptor;
}

void platform_names_revoke(void)
{
	__atomic_add_fetch(&area->table.permit, 1, __ATOMIC_SEQ_CST);
}

void platform_tripwire_trust(uint32_t offset)
{
	ensure(offset < PAGE_SIZE);
	__atomic_store_n(&area->table.tripwire, offset / sizeof(uint32_t), __ATOMIC_SEQ_CST);
	trusting = true;
}

void platform_tripwire_distrust(void)
{
	if (trusting)
		exclude_readers();
	trusting = false;
}

bool platform_tripwire_is_intact(void)
{
	return trusting && name_area_is_current(area);
}
