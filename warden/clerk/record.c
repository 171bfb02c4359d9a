#include "warden/clerk/record.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/arena.h"
#include "host/failure.h"
#include "host/files.h"
#include "warden/clerk/audit_line.h"
#include "warden/desk.h"

/* A guest decides how many events there are, so one run's share of the disk has a limit. */
#define AUDIT_RUN_MAX (1L << 30)
#define JOURNAL_MAX (16L << 20)
#define SEAL_SIZE_MAX 512

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int log_fd = -1, journal_fd = -1;
static size_t log_written, journal_written;
static struct audit_chain chain;
static EVP_PKEY *key;

const char *event_kind_name(enum event_kind kind)
{
	static const char *const names[EVENT_KIND_COUNT] = {
		[EVENT_EXEC] = "exec",	   [EVENT_READ] = "read",	[EVENT_WRITE] = "write",
		[EVENT_LOOKUP] = "lookup", [EVENT_CONNECT] = "connect", [EVENT_REQUEST] = "request",
		[EVENT_SECRET] = "secret", [EVENT_POLICY] = "policy",
	};

	return names[kind];
}

/* Text that is not UTF-8, and so cannot be JSON, has its bytes escaped. */
static void add_text(json_t *record, const char *name, const char *text)
{
	scoped_text struct text escaped = { 0 };

	if (!text || !text[0] || !json_object_set_new(record, name, json_string(text)))
		return;
	text_append_visibly(&escaped, text);
	json_object_set_new(record, name, json_string(escaped.bytes));
}

static json_t *new_record(const char *kind)
{
	struct timespec now = ns_to_timespec(clock_read(CLOCK_REALTIME));
	char seconds[sizeof("2000-01-01T00:00:00")];
	struct tm parts;

	strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
	return json_pack("{so ss}", "time",
			 json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / NS_PER_MS), "event",
			 kind);
}

json_t *event_to_json(const struct event *event)
{
	json_t *record = new_record(event_kind_name(event->kind));

	add_text(record, "subject", event->subject);
	add_text(record, "program", event->program);
	add_text(record, "rule", event->rule);
	add_text(record, "detail", event->detail);
	return record;
}

/* Takes over `record`. */
static void write_to_log(json_t *record)
{
	json_auto_t *owned = record;
	scoped_text struct text line = { 0 };

	if (log_fd < 0)
		return;
	errno = log_written < AUDIT_RUN_MAX ? ENOSPC : EFBIG;
	if (log_written >= AUDIT_RUN_MAX || !audit_line_make(&chain, key, owned, &line) ||
	    write(log_fd, line.bytes, line.length) != (ssize_t)line.length) {
		log_error("cannot write the audit log: %m; what it would record is now refused");
		_exit(EXIT_FAILURE);
	}
	log_written += line.length;
}

static void write_to_journal(const json_t *record)
{
	if (journal_fd < 0 || journal_written > JOURNAL_MAX)
		return;

	scoped_free char *line = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);

	if (line)
		journal_written += max(dprintf(journal_fd, "%s\n", line), 0);
}

void record_event(const struct event *event, const char *approval)
{
	json_t *record = event_to_json(event);

	add_text(record, "decision", event->denied ? "deny" : "allow");
	add_text(record, "approval", approval);
	pthread_mutex_lock(&lock);
	write_to_journal(record);
	write_to_log(record);
	pthread_mutex_unlock(&lock);
}

void record_close(void)
{
	pthread_mutex_lock(&lock);
	write_to_log(new_record(AUDIT_SEAL));
	if (log_fd >= 0)
		fdatasync(log_fd);
}

/* Goes on from where the seal says that the log ends, so any damage before it still shows. */
static int take_seal_off(off_t size)
{
	char tail[SEAL_SIZE_MAX];
	ssize_t length = pread(log_fd, tail, sizeof(tail), max(size - (off_t)sizeof(tail), 0L));
	const char *seal = length > 1 ? memrchr(tail, '\n', length - 1) : NULL;

	if (!seal++)
		return -1;
	length -= seal - tail;

	json_auto_t *record = json_loadb(seal, length, 0, NULL);

	if (!audit_line_is_signed(key, seal, length) ||
	    strcmp(record_text(record, "event"), AUDIT_SEAL) != 0)
		return -1;
	chain.count = json_integer_value(json_object_get(record, "seq")) - 1;
	snprintf(chain.hash, sizeof(chain.hash), "%s", record_text(record, "prev"));
	return ftruncate(log_fd, size - length);
}

/* For a directory, a name of this run's own within it. */
static const char *choose_path(const char *given)
{
	struct stat status;

	if (given[strlen(given) - 1] != '/' && (stat(given, &status) || !S_ISDIR(status.st_mode)))
		return given;
	make_directories(given, 0700);
	return arena_printf("%s/%ld-%d.jsonl", given, time(NULL), getpid());
}

static int open_log(const char *path)
{
	struct stat status;

	if (!path || !(key = audit_key_own(true)))
		return -1;
	log_fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (log_fd < 0)
		return fail_errno("cannot open the audit log %s", path);
	if (flock(log_fd, LOCK_EX | LOCK_NB))
		return fail(
			"the audit log %s is in use by another sandbox; name a directory, to have a file for each",
			path);
	if (fstat(log_fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1)
		return fail("the audit log %s must be a regular file with no other name", path);
	if (status.st_size && take_seal_off(status.st_size))
		return fail(
			"the audit log %s does not end with your seal, so it cannot be added to; move it aside",
			path);
	return 0;
}

int record_open(const char *audit_log, int journal, const char *sandbox)
{
	journal_fd = journal;
	if (audit_log && open_log(choose_path(audit_log)))
		return -1;

	json_t *record = new_record("start");

	add_text(record, "subject", sandbox);
	write_to_log(record);
	return 0;
}
