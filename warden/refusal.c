#include "warden/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"

#define LINES_MAX 100

/* Each command that joins a named sandbox sets its log's access time, and is told afresh. */
static bool log_has_new_reader(void)
{
	static struct statx_timestamp last;
	struct statx log;

	if (statx(STDERR_FILENO, "", AT_EMPTY_PATH, STATX_TYPE | STATX_ATIME, &log) ||
	    !S_ISREG(log.stx_mode) ||
	    (log.stx_atime.tv_sec == last.tv_sec && log.stx_atime.tv_nsec == last.tv_nsec))
		return false;
	last = log.stx_atime;
	return true;
}

static void show_once(const char *line)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t shown[LINES_MAX];
	static size_t count;
	uint64_t hash = hash_bytes(line, strlen(line), 0);
	size_t at = 0;

	pthread_mutex_lock(&lock);
	if (log_has_new_reader())
		count = 0;
	while (at < count && shown[at] != hash)
		at++;
	if (at == count && count < LINES_MAX) {
		shown[count++] = hash;
		log_warning("%s", line);
		if (count == LINES_MAX)
			log_warning("no more denials are shown; --audit-log FILE records them all");
	}
	pthread_mutex_unlock(&lock);
}

int refusal_report(struct event event)
{
	event.denied = true;
	event_report(&event);
	if (event.detail)
		show_once(event.detail);
	return -EACCES;
}
