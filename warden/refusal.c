#include "warden/refusal.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"

#define LINES_MAX 100

static void show_once(const char *line)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t shown[LINES_MAX];
	static size_t count;
	uint64_t hash = hash_bytes(line, strlen(line), 0);
	size_t at = 0;

	pthread_mutex_lock(&lock);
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
