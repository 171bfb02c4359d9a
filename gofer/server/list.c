/* Listing a directory, with the attributes of what it holds. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "gofer/server/guard.h"
#include "gofer/server/operations.h"
#include "gofer/server/place.h"
#include "gofer/server/ring.h"

/* A record is at most 7 times the size of the host's, so this many bytes of those always fit. */
#define HOST_RECORDS_SIZE (8UL << 10)
#define RECORD_GROWTH 7

struct batch {
	const struct gofer_node *directory;
	struct gofer_list_record *records[GOFER_RING_BATCH];
	unsigned count;
};

/* The ring does each statx on a worker thread, which pays only where the answer is far away. */
static void batch_describe(struct batch *batch)
{
	int fd = batch->directory->fd;

	if (batch->directory->storage == GOFER_STORAGE_LOCAL ||
	    !gofer_ring_describe(fd, batch->records, batch->count))
		for (unsigned i = 0; i < batch->count; i++)
			gofer_attributes_read(fd, batch->records[i]->name,
					      &batch->records[i]->attributes);
	batch->count = 0;
}

static struct gofer_list_record *append_record(struct gofer_exchange *exchange,
					       const struct dirent64 *found)
{
	struct gofer_list_record *record = (void *)((char *)exchange->reply + exchange->reply_size);
	size_t length = strlen(found->d_name);
	size_t size = gofer_list_record_size(length);

	memset(record, 0, size);
	record->attributes.inode = found->d_ino;
	record->attributes.mode = DTTOIF(found->d_type);
	memcpy(record->name, found->d_name, length);
	exchange->reply_size += size;
	return record;
}

/* Returns the bytes that the host gave, which is 0 at the end, or -errno. */
static ssize_t list_some(struct gofer_exchange *exchange, struct gofer_place *directory, int fd)
{
	_Alignas(struct dirent64) char buffer[HOST_RECORDS_SIZE];
	const struct gofer_list *request = exchange->body;
	struct gofer_listed *listed = exchange->reply;
	struct batch batch = { directory->node };
	ssize_t size = host_result(getdents64(fd, buffer, sizeof(buffer)));

	for (ssize_t offset = 0; offset < size;) {
		const struct dirent64 *found = (const void *)(buffer + offset);

		offset += found->d_reclen;
		listed->position = found->d_off;
		if (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0)
			continue;
		if (guard_hides(directory, found->d_name)) {
			listed->filtered = true;
			continue;
		}

		struct gofer_list_record *record = append_record(exchange, found);

		listed->count++;
		if (!request->names_only)
			batch.records[batch.count++] = record;
		if (batch.count == GOFER_RING_BATCH)
			batch_describe(&batch);
	}
	batch_describe(&batch);
	return size;
}

static long serve_list(struct gofer_exchange *exchange)
{
	const struct gofer_list *request = exchange->body;
	struct gofer_listed *listed = gofer_reply(exchange, sizeof(*listed));
	scoped_place struct gofer_place place = { 0 };
	int error = gofer_place_take(exchange, request->directory, GOFER_INTENT_INSPECT, &place);

	if (error || *place.name)
		return error ?: -EINVAL;

	scoped_close int fd = openat(place.node->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || (request->position && lseek(fd, request->position, SEEK_SET) < 0))
		return -errno;
	while (!listed->finished &&
	       exchange->reply_size + RECORD_GROWTH * HOST_RECORDS_SIZE <= GOFER_DATA_MAX) {
		ssize_t size = list_some(exchange, &place, fd);

		if (size < 0)
			return size;
		listed->finished = size == 0;
	}
	return 0;
}

const struct gofer_operation gofer_list_operations[] = {
	{ GOFER_LIST, sizeof(struct gofer_list), serve_list },
	{ 0 },
};
