/*
 * A listing holds every name of a directory, with the attributes that it had when it was listed. It
 * serves getdents(), and answers lookups and misses without a request. The guest's own changes are
 * entered into it; any other change of a name drops it.
 *
 * Attributes are most of its cost. They are left out while programs only read names, and fetched,
 * with or without a getdents(), when a program asks about one file after another.
 *
 * A name's position is its slot, which never changes. An open directory keeps the listing that it
 * began with until it is rewound, so that it neither skips nor repeats a name. It stops where that
 * listing ended then, or a program that renames or copies each file would never finish.
 */
#include "sentry/fs/host/names.h"

#include "base/alloc.h"
#include "sentry/fs/host/watch.h"

/* Both count slots: in the listings kept for later, and in all that exist. */
#define CACHED_SLOTS_MAX (128UL << 10)
#define SLOTS_MAX (4UL << 20)
#define FIRST_SLOTS 8
/* A request costs about as much as listing this many names. */
#define NAMES_PER_REQUEST 8
#define DOUBTFUL_MIN 4
/* Of a directory's size, on most file systems. A wrong guess gives up at this multiple. */
#define BYTES_PER_NAME 32
#define GUESS_TOLERANCE 4
/* After this many listings whose attributes nobody wanted, the next has none. */
#define UNHEEDED_MAX 8

struct host_name {
	struct hash_link link;
	size_t slot;
	bool doubtful; /* only the type and inode number hold */
	struct gofer_attributes attributes;
	char text[];
};

struct host_names {
	struct ref ref;
	struct host_inode *directory; /* NULL unless it is that directory's current listing */
	struct list cached;
	struct hash_table by_text;
	struct host_name **slots; /* NULL where a name was removed */
	size_t used, capacity, doubtful;
	bool filtered; /* see gofer_listed */
	/* No guest has listed it, so a host that folds case is still the judge of a miss. */
	bool unasked;
};

/* An open directory's pass over a listing. */
struct pass {
	struct host_names *names;
	size_t end;
};

static DEFINE_LIST(cached_listings); /* the longest unused first */
static size_t cached_slots, all_slots;
static unsigned unheeded_listings;

static struct host_names *names_new(void)
{
	struct host_names *names = new_object(struct host_names);

	if (names) {
		ref_init(&names->ref);
		list_init(&names->cached);
	}
	return names;
}

static void names_put(struct host_names *names)
{
	if (!names || !ref_put(&names->ref))
		return;
	for (size_t i = 0; i < names->used; i++)
		free(names->slots[i]);
	all_slots -= names->used;
	hash_destroy(&names->by_text);
	free(names->slots);
	free(names);
}

DEFINE_CLEANUP(struct host_names, names_put)
#define scoped_names scoped(names_put)

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text), 0);
}

static struct host_name *find(struct host_names *names, const char *text)
{
	if (!names)
		return NULL;
	hash_for_each_match(struct host_name, name, &names->by_text, link, hash_text(text))
		if (strcmp(name->text, text) == 0)
			return name;
	return NULL;
}

static void doubt(struct host_names *names, struct host_name *name)
{
	names->doubtful += !name->doubtful;
	name->doubtful = true;
}

static bool make_room(struct host_names *names)
{
	if (all_slots >= SLOTS_MAX)
		return false;
	if (names->used < names->capacity)
		return true;

	size_t capacity = max_t(size_t, 2 * names->capacity, FIRST_SLOTS);
	struct host_name **slots = reallocarray(names->slots, capacity, sizeof(void *));

	if (!slots)
		return false;
	names->slots = slots;
	names->capacity = capacity;
	return true;
}

/* Returns the entry for `text`, old or new, or NULL without memory. */
static struct host_name *enter(struct host_names *names, const char *text)
{
	struct host_name *name = find(names, text);
	size_t size = strlen(text) + 1;

	if (name || !make_room(names))
		return name;
	name = zalloc(sizeof(*name) + size);
	if (!name)
		return NULL;
	memcpy(name->text, text, size);
	name->slot = names->used++;
	names->slots[name->slot] = name;
	hash_insert(&names->by_text, &name->link, hash_text(text));
	all_slots++;
	cached_slots += names->directory != NULL;
	return name;
}

void host_names_forget(struct host_inode *directory)
{
	struct host_names *names = take(directory->names);

	if (!names)
		return;
	names->directory = NULL;
	cached_slots -= names->used;
	list_remove(&names->cached);
	names_put(names);
}

/* Marks a listing as just used, and trims the cache of any other. */
static void touch(struct host_names *names)
{
	list_remove(&names->cached);
	while (cached_slots > CACHED_SLOTS_MAX && !list_empty(&cached_listings))
		host_names_forget(
			list_first(&cached_listings, struct host_names, cached)->directory);
	list_append(&cached_listings, &names->cached);
}

static void keep(struct host_inode *directory, struct host_names *names)
{
	host_names_forget(directory);
	ref_get(&names->ref);
	directory->names = names;
	names->directory = directory;
	cached_slots += names->used;
	touch(names);
}

void host_names_start_empty(struct host_inode *directory)
{
	scoped_names struct host_names *names = names_new();

	if (names)
		keep(directory, names);
}

bool host_names_lack(struct host_inode *directory, const char *name)
{
	struct host_names *names = directory->names;

	return names && !names->filtered && !names->unasked && !find(names, name);
}

const struct gofer_attributes *host_names_describe(struct host_inode *directory, const char *text)
{
	struct host_name *name = find(directory->names, text);

	/* A change inside a subdirectory, or through another link, raises no event here. */
	if (!name || S_ISDIR(name->attributes.mode))
		return NULL;
	unheeded_listings = 0;
	return name->doubtful || name->attributes.links != 1 ? NULL : &name->attributes;
}

void host_names_doubt(struct host_inode *directory, const char *text)
{
	struct host_name *name = find(directory->names, text);

	if (name)
		doubt(directory->names, name);
}

static void erase(struct host_inode *directory, const char *text)
{
	struct host_names *names = directory->names;
	struct host_name *name = find(names, text);

	if (!name)
		return;
	names->doubtful -= name->doubtful;
	names->slots[name->slot] = NULL;
	hash_remove(&names->by_text, &name->link);
	free(name);
}

void host_names_set(struct host_inode *directory, const char *text, const struct inode *inode)
{
	struct host_names *names = directory->names;

	if (!names)
		return;
	if (!inode) {
		erase(directory, text);
		return;
	}

	struct host_name *name = enter(names, text);

	/* Slots are not reused, so a listing that is mostly holes is given up. */
	if (!name || names->used > 2 * names->by_text.count + PAGE_SIZE) {
		host_names_forget(directory);
		return;
	}
	name->attributes.mode = inode->attr.mode;
	name->attributes.inode = inode->attr.number;
	doubt(names, name);
	touch(names);
}

static int enter_records(struct host_names *names, const struct gofer_listed *listed)
{
	const char *next = (const char *)(listed + 1);

	for (uint32_t i = 0; i < listed->count; i++) {
		const struct gofer_list_record *record = (const void *)next;
		struct host_name *name = enter(names, record->name);

		if (!name)
			return -ENOMEM;
		name->attributes = record->attributes;
		if (!name->attributes.links)
			doubt(names, name);
		next += gofer_list_record_size(strlen(record->name));
	}
	return 0;
}

/* May block. Returns a reference or an error pointer, which is -E2BIG for more than `limit`. */
static struct host_names *fetch(struct host_inode *directory, bool names_only, size_t limit)
{
	scoped_names struct host_names *names = names_new();
	/* Whoever asks about a file may have bytes in the bounce buffer. */
	scoped_free struct gofer_listed *listed = malloc(GOFER_DATA_MAX);
	struct gofer_list request = { directory->handle, .names_only = names_only };
	struct gofer_call call = { GOFER_LIST, GOFER_BODY(&request), .data = { host_string("") },
				   .reply = listed, .reply_capacity = GOFER_DATA_MAX };
	uint64_t since = host_moment();

	if (!names || !listed)
		return err_ptr(-ENOMEM);
	directory->lone_requests = 0;
	do {
		int error = names->used > limit ? -E2BIG
						: gofer_call(&call) ?: enter_records(names, listed);

		if (error)
			return err_ptr(error);
		names->filtered |= listed->filtered;
		directory->names_seen = names->used;
		request.position = listed->position;
	} while (!listed->finished);
	if (host_is_quiet_since(directory, since))
		keep(directory, names);
	return take(names);
}

/* How many names a new listing would have, or 0 if it would not tell much that is new. */
static size_t size_of_useful_listing(const struct host_inode *directory, const char *text)
{
	struct host_names *names = directory->names;

	if (!names)
		return max_t(size_t, directory->inode.attr.size / BYTES_PER_NAME,
			     max_t(size_t, directory->names_seen, DOUBTFUL_MIN));

	const struct host_name *name = find(names, text);

	if (!name || !name->doubtful || S_ISDIR(name->attributes.mode) ||
	    names->doubtful < max_t(size_t, names->by_text.count / 2, DOUBTFUL_MIN))
		return 0;
	return names->by_text.count;
}

void host_names_note_request(struct host_inode *directory)
{
	directory->lone_requests++;
	unheeded_listings = 0;
}

void host_names_anticipate(struct host_inode *directory, const char *name)
{
	size_t budget = (size_t)directory->lone_requests * NAMES_PER_REQUEST;

	if (!budget || !host_inode_is_watched(directory))
		return;

	size_t size = size_of_useful_listing(directory, name);
	bool unasked = !directory->names || directory->names->unasked;

	if (!size || size > min(budget, CACHED_SLOTS_MAX))
		return;

	scoped_names struct host_names *names = fetch(directory, false, GUESS_TOLERANCE * budget);

	/* Each further wrong guess would cost several times the requests that led to it. */
	if (is_err(names))
		directory->names_seen = SLOTS_MAX;
	else
		names->unasked = unasked;
}

/* May block. Returns a reference or an error pointer. */
static struct host_names *current_listing(struct task *task, struct host_inode *directory)
{
	host_watch_catch_up(task);

	struct host_names *names = directory->names;

	if (!names) {
		bool names_only = unheeded_listings == UNHEEDED_MAX;

		unheeded_listings += !names_only;
		return fetch(directory, names_only, SLOTS_MAX);
	}
	names->unasked = false;
	touch(names);
	ref_get(&names->ref);
	return names;
}

static int directory_list(struct task *task, struct file *file, struct listing *listing)
{
	struct pass *pass = file->private = file->private ?: new_object(struct pass);

	if (!pass)
		return -ENOMEM;
	if (!pass->names || listing->position < LISTING_FIRST) {
		struct host_names *latest = current_listing(task, host_inode_of(file->inode));

		if (is_err(latest))
			return ptr_err(latest);
		names_put(pass->names);
		*pass = (struct pass){ latest, latest->used };
	}
	if (!listing_add_dots(listing, file))
		return 0;
	for (size_t slot = listing->position - LISTING_FIRST; slot < pass->end; slot++) {
		const struct host_name *name = pass->names->slots[slot];

		if (name && !listing_add(listing, name->text, name->attributes.inode,
					 IFTODT(name->attributes.mode), LISTING_FIRST + slot + 1))
			break;
	}
	return 0;
}

static int directory_sync(struct task *task, struct file *file, bool data_only)
{
	struct gofer_sync request = { 0 };
	struct gofer_call call = { GOFER_SYNC, GOFER_BODY(&request) };

	return host_call_on(file->path.dentry, &request.target, &call);
}

static void directory_release(struct file *file)
{
	struct pass *pass = file->private;

	if (pass)
		names_put(pass->names);
	free(pass);
}

const struct file_ops host_directory_ops = {
	.seekable = true,
	.foreseeable = true,
	.list = directory_list,
	.sync = directory_sync,
	.release = directory_release,
};
