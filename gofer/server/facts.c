/*
 * What the sentry cannot see for itself, from the /proc that holds the gofer's working directory.
 * That numbers processes otherwise than the sentry's pid namespace does, so a stub is found by
 * searching the children of the gofer's children, and the findings are remembered.
 */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "gofer/server/attributes.h"
#include "gofer/server/operations.h"

#define PROC "../../"
#define PROC_SELF "../"
#define PROC_PATH_SIZE 64
#define CHUNK_SIZE 4096
#define PAGEMAP_FLAGS_SHIFT 56
#define DEAD_STUBS_MIN 64

struct stub {
	struct hash_link link;
	pid_t inner_pid, outer_pid, sentry_pid;
};

static pthread_mutex_t stubs_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table stubs;
static pid_t newest_pid;
static size_t stubs_limit; /* past this many, most of those remembered are dead */
static int memory_counter = -1;

void gofer_set_memory_counter(int fd)
{
	memory_counter = fd;
}

/* The text is empty if the file cannot be read. */
static const char *read_text(const char *path, struct text *text)
{
	scoped_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	char chunk[CHUNK_SIZE];
	ssize_t size;

	while (fd >= 0 && (size = read(fd, chunk, sizeof(chunk))) > 0)
		text_append(text, chunk, size);
	return text->bytes ?: "";
}

static const char *read_process_file(pid_t pid, const char *name, struct text *text)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), PROC "%d/%s", pid, name);
	return read_text(path, text);
}

static long serve_host_text(struct gofer_exchange *exchange)
{
	struct descriptor_path counter = descriptor_path(memory_counter);
	const char *const paths[] = {
		[GOFER_TEXT_CPUINFO] = PROC "cpuinfo", [GOFER_TEXT_LOADAVG] = PROC "loadavg",
		[GOFER_TEXT_MEMINFO] = PROC "meminfo", [GOFER_TEXT_STAT] = PROC "stat",
		[GOFER_TEXT_VMSTAT] = PROC "vmstat",   [GOFER_TEXT_MEMORY_IN_USE] = counter.text,
	};
	const struct gofer_host_text *request = exchange->body;
	scoped_text struct text text = { 0 };

	if (request->which >= ARRAY_SIZE(paths))
		return -EINVAL;
	if (!*read_text(paths[request->which], &text) || text.failed)
		return -EIO;
	if (request->offset < text.length) {
		exchange->reply_size = min(text.length - request->offset, GOFER_DATA_MAX);
		memcpy(exchange->reply, text.bytes + request->offset, exchange->reply_size);
	}
	return 0;
}

/* The last number on the line of a status file that starts with `label`, or 0. */
static uint64_t status_number(const char *status, const char *label)
{
	const char *next = strstr(status, label);
	uint64_t number = 0;

	if (!next)
		return 0;
	for (next += strlen(label); *next == '\t';) {
		char *end;

		number = strtoull(next + 1, &end, 10);
		next = end;
	}
	return number;
}

/* Appends the pids of the children of every thread of a process, each followed by a space. */
static const char *read_children(const char *process, struct text *children)
{
	_Alignas(struct dirent64) char records[CHUNK_SIZE];
	char path[PROC_PATH_SIZE + NAME_MAX];
	ssize_t size;

	snprintf(path, sizeof(path), "%stask", process);

	scoped_close int threads = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	while (threads >= 0 && (size = getdents64(threads, records, sizeof(records))) > 0) {
		for (ssize_t offset = 0; offset < size;) {
			const struct dirent64 *thread = (const void *)(records + offset);

			snprintf(path, sizeof(path), "%stask/%s/children", process, thread->d_name);
			read_text(path, children);
			offset += thread->d_reclen;
		}
	}
	return children->bytes ?: "";
}

/* 0 at the end of the list. */
static pid_t next_pid(const char **list)
{
	char *end;
	pid_t pid = strtol(*list, &end, 10);

	*list = end;
	return pid;
}

static void remember_stubs_of(pid_t sentry_pid, pid_t after)
{
	scoped_text struct text children = { 0 };
	char process[PROC_PATH_SIZE];

	snprintf(process, sizeof(process), PROC "%d/", sentry_pid);

	const char *list = read_children(process, &children);

	for (pid_t pid; (pid = next_pid(&list));) {
		if (pid <= after)
			continue;

		scoped_text struct text status = { 0 };
		struct stub *stub = new_object(struct stub);

		if (!stub)
			return;
		stub->inner_pid =
			status_number(read_process_file(pid, "status", &status), "\nNSpid:");
		stub->outer_pid = pid;
		stub->sentry_pid = sentry_pid;
		hash_insert(&stubs, &stub->link, hash_number(stub->inner_pid));
		newest_pid = max(newest_pid, pid);
	}
}

/* Pids rise until they wrap, so this seldom misses one, and it reads little. */
static void search_for_new_stubs(void)
{
	scoped_text struct text children = { 0 };
	const char *list = read_children(PROC_SELF, &children);
	pid_t after = newest_pid;

	for (pid_t pid; (pid = next_pid(&list));)
		remember_stubs_of(pid, after);
}

static void search_for_all_stubs(void)
{
	hash_for_each(struct stub, stub, &stubs, link) {
		hash_remove(&stubs, &stub->link);
		free(stub);
	}
	newest_pid = 0;
	search_for_new_stubs();
	stubs_limit = 2 * stubs.count + DEAD_STUBS_MIN;
}

static void read_faults(pid_t pid, struct gofer_stub_facts *facts)
{
	enum {
		MINOR_FAULTS = 10,
		MAJOR_FAULTS = 12
	};
	scoped_text struct text stat = { 0 };
	const char *next = strrchr(read_process_file(pid, "stat", &stat), ')');

	for (int field = 3; next && field <= MAJOR_FAULTS && (next = strchr(next + 1, ' '));
	     field++) {
		if (field == MINOR_FAULTS)
			facts->minor_faults = strtoull(next, NULL, 10);
		if (field == MAJOR_FAULTS)
			facts->major_faults = strtoull(next, NULL, 10);
	}
}

/* False if the pid has since gone to another process. */
static bool describe(const struct stub *stub, struct gofer_stub_facts *facts)
{
	scoped_text struct text text = { 0 };
	const char *status = read_process_file(stub->outer_pid, "status", &text);

	if ((pid_t)status_number(status, "\nNSpid:") != stub->inner_pid ||
	    (pid_t)status_number(status, "\nPPid:") != stub->sentry_pid)
		return false;
	*facts = (struct gofer_stub_facts){
		.running = strstr(status, "\nState:\tR") != NULL,
		.resident_kib = status_number(status, "\nVmRSS:"),
		.peak_resident_kib = status_number(status, "\nVmHWM:"),
		.anonymous_kib = status_number(status, "\nRssAnon:"),
		.file_kib = status_number(status, "\nRssFile:"),
		.shared_kib = status_number(status, "\nRssShmem:"),
		.swapped_kib = status_number(status, "\nVmSwap:"),
		.voluntary_switches = status_number(status, "\nvoluntary_ctxt_switches:"),
		.forced_switches = status_number(status, "\nnonvoluntary_ctxt_switches:"),
	};
	read_faults(stub->outer_pid, facts);
	return true;
}

static pid_t describe_if_known(int64_t pid, struct gofer_stub_facts *facts)
{
	hash_for_each_match(struct stub, stub, &stubs, link, hash_number(pid))
		if (stub->inner_pid == pid && describe(stub, facts))
			return stub->outer_pid;
	return -ESRCH;
}

/* Returns its pid in the gofer's /proc, or -ESRCH. */
static pid_t find_stub(const struct gofer_stub *stub, struct gofer_stub_facts *facts)
{
	pthread_mutex_lock(&stubs_lock);

	pid_t pid = describe_if_known(stub->pid, facts);

	if (pid < 0 && stubs.count < stubs_limit) {
		search_for_new_stubs();
		pid = describe_if_known(stub->pid, facts);
	}
	if (pid < 0) {
		search_for_all_stubs();
		pid = describe_if_known(stub->pid, facts);
	}
	pthread_mutex_unlock(&stubs_lock);
	return pid;
}

static long serve_stub_facts(struct gofer_exchange *exchange)
{
	pid_t pid =
		find_stub(exchange->body, gofer_reply(exchange, sizeof(struct gofer_stub_facts)));

	return min(pid, 0);
}

/* The rest of each entry, which may hold a frame number, stays here. */
static long serve_stub_pages(struct gofer_exchange *exchange)
{
	const struct gofer_stub_pages *request = exchange->body;
	uint64_t entries[CHUNK_SIZE / sizeof(uint64_t)];
	struct gofer_stub_facts facts;
	char path[PROC_PATH_SIZE];

	if (request->count > GOFER_STUB_PAGES_MAX || request->first_page > INT64_MAX >> PAGE_SHIFT)
		return -EINVAL;

	pid_t pid = find_stub(&request->stub, &facts);

	if (pid < 0)
		return pid;
	snprintf(path, sizeof(path), PROC "%d/pagemap", pid);

	scoped_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || lseek(fd, request->first_page * sizeof(*entries), SEEK_SET) < 0)
		return -errno;

	uint8_t *next = gofer_reply(exchange, request->count), *end = next + request->count;

	while (next < end) {
		ssize_t size =
			read(fd, entries, min((end - next) * sizeof(*entries), sizeof(entries)));

		if (size <= 0)
			return host_result(size);
		for (size_t i = 0; i < size / sizeof(*entries); i++)
			*next++ = entries[i] >> PAGEMAP_FLAGS_SHIFT;
	}
	return 0;
}

const struct gofer_operation gofer_fact_operations[] = {
	{ GOFER_HOST_TEXT, sizeof(struct gofer_host_text), serve_host_text },
	{ GOFER_STUB_FACTS, sizeof(struct gofer_stub), serve_stub_facts },
	{ GOFER_STUB_PAGES, sizeof(struct gofer_stub_pages), serve_stub_pages },
	{ 0 },
};
