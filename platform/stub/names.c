/* Answers a path lookup from the table of names. */
#include <errno.h>

#include "platform/name_table.h"
#include "platform/stub/stub.h"

#define NAME_AREA ((uint64_t)stub_image_start - NAME_AREA_SIZE)

/* A page at a time, since the path may end just before one that is not mapped. */
static bool read_key(struct name_key *key, uint64_t path)
{
	size_t size = min_t(size_t, NAME_KEY_SIZE, PAGE_SIZE - path % PAGE_SIZE);

	if (!path || stub_copy((uint64_t)key->words, path, size) || (char)key->words[0] != '/')
		return false;
	if (name_key_finish(key, size))
		return true;
	return size < NAME_KEY_SIZE &&
	       !stub_copy((uint64_t)key->words + size, path + size, NAME_KEY_SIZE - size) &&
	       name_key_finish(key, NAME_KEY_SIZE);
}

static enum name_fact recall(const struct name_key *key, uint32_t permit, uint64_t *status)
{
	const struct name_area *area = (const void *)NAME_AREA;
	const struct name_table *table = &area->table;
	uint32_t index, sequence = __atomic_load_n(&table->sequence, __ATOMIC_ACQUIRE);

	if (READ_ONCE(table->permit) != permit || !name_area_is_current(area))
		return NAME_UNKNOWN;

	struct name_slot slot = name_table_find(table, key, &index);

	for (size_t i = 0; status && slot.fact == NAME_DESCRIBED && i < NAME_STATUS_WORDS; i++)
		status[i] = READ_ONCE(table->words[slot.word + key->count + i]);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return READ_ONCE(table->sequence) == sequence ? slot.fact : NAME_UNKNOWN;
}

bool stub_answer_lookup(struct channel *channel)
{
	struct name_query query = name_query_of(channel->regs.rax, &channel->regs);
	uint32_t permit = channel->names.permit;
	uint64_t status[NAME_STATUS_WORDS];
	struct name_key key;

	if (query.kind == QUERY_NONE || !permit || !stub_may_take(channel, SHORTCUT_NAMES) ||
	    (query.kind == QUERY_OPEN && !channel->names.has_free_descriptor) ||
	    !read_key(&key, query.path))
		return false;

	enum name_fact fact = recall(&key, permit, query.kind == QUERY_STAT ? status : NULL);

	if (!name_query_is_settled_by(query, fact))
		return false;
	if (fact == NAME_ABSENT)
		return stub_return(channel, -ENOENT);
	if (query.kind == QUERY_READLINK)
		return stub_return(channel, -EINVAL);
	return query.status <= NAME_AREA - sizeof(status) &&
	       !stub_copy(query.status, (uint64_t)status, sizeof(status)) &&
	       stub_return(channel, 0);
}
