#include "sentry/profile.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/counters.h"
#include "base/log.h"
#include "sentry/task/run.h"

enum {
	NUMBERS = 512,
	ROWS_SHOWN = 25
};

/* Two buckets to each power of two of nanoseconds. */
enum {
	BUCKETS = 80
};

struct row {
	unsigned number;
	uint64_t calls;
	nanoseconds busy, waited;
	uint32_t buckets[BUCKETS];
};

bool profile_running;
__thread nanoseconds time_asleep;
static struct row *rows;
static struct counters counters_at_start;
static nanoseconds started_at;

int profile_start(void)
{
	if (profile_running)
		return 0;
	rows = new_array(struct row, NUMBERS);
	if (!rows)
		return -ENOMEM;
	counters_at_start = counters;
	started_at = clock_now();
	profile_running = true;
	return 0;
}

void profile_stop(void)
{
	free(take(rows));
	profile_running = false;
}

static unsigned bucket_of(nanoseconds time)
{
	uint64_t value = max(time, 2L);
	unsigned power = 63 - __builtin_clzl(value);

	return min_t(unsigned, 2 * power + (value >> (power - 1) & 1), BUCKETS - 1);
}

static double bucket_end(unsigned bucket)
{
	return (double)(1UL << bucket / 2) * (bucket % 2 ? 2 : 1.5);
}

void profile_record(uint64_t number, nanoseconds elapsed, nanoseconds waited)
{
	if (!rows || number >= NUMBERS)
		return;

	struct row *row = &rows[number];

	row->number = number;
	row->calls++;
	row->busy += elapsed - waited;
	row->waited += waited;
	row->buckets[bucket_of(elapsed - waited)]++;
}

static double tail_time(const struct row *row)
{
	uint64_t slower = 0;
	unsigned bucket = BUCKETS - 1;

	for (; bucket && (slower += row->buckets[bucket]) <= row->calls / 100; bucket--)
		;
	return bucket_end(bucket);
}

static int busiest_first(const void *a, const void *b)
{
	const struct row *first = *(const struct row *const *)a,
			 *second = *(const struct row *const *)b;

	return (first->busy < second->busy) - (first->busy > second->busy);
}

static void report_syscalls(struct text *text)
{
	const struct row *used[NUMBERS];
	size_t count = 0;

	for (size_t i = 0; i < NUMBERS; i++)
		if (rows[i].calls)
			used[count++] = &rows[i];
	qsort(used, count, sizeof(*used), busiest_first);
	text_printf(text, "%-20s %10s %10s %10s %10s %11s\n", "syscall", "calls", "busy ms",
		    "mean us", "p99 us <=", "waiting ms");
	for (size_t i = 0; i < min_t(size_t, count, ROWS_SHOWN); i++) {
		const struct row *row = used[i];

		text_printf(text, "%-20s %10" PRIu64 " %10.2f %10.1f %10.1f %11.2f\n",
			    syscall_name(row->number) ?: "(unknown)", row->calls,
			    (double)row->busy / NS_PER_MS,
			    (double)row->busy / NS_PER_US / (double)row->calls,
			    tail_time(row) / NS_PER_US, (double)row->waited / NS_PER_MS);
	}
	if (count > ROWS_SHOWN)
		text_printf(text, "and %zu less costly syscalls\n", count - ROWS_SHOWN);
}

#define SINCE_START(name) (counters.name - counters_at_start.name)

static void report_counter(struct text *text, uint64_t count, const char *meaning)
{
	text_printf(text, "%10" PRIu64 "  %s\n", count, meaning);
}

void profile_report(struct text *text)
{
	if (!rows)
		return;
	text_printf(
		text,
		"profile of %.3f s; busy time is the sentry's, without the trip to it and back\n",
		(double)(clock_now() - started_at) / NS_PER_SECOND);
	report_syscalls(text);
	report_counter(text, SINCE_START(calls_answered_in_stub),
		       "calls answered in the stub, the cheapest way");
	report_counter(text, SINCE_START(patched_calls), "calls from patched sites");
	report_counter(text, SINCE_START(trapped_calls),
		       "calls that trapped, as in short-lived programs");
	if (counters.notified_calls)
		report_counter(text, SINCE_START(notified_calls),
			       "calls that came as notifications");
	report_counter(text, SINCE_START(calls_while_spinning),
		       "calls served from a spare core, with no context switch");
	report_counter(text, SINCE_START(sites_patched), "sites patched");
	report_counter(text, SINCE_START(core_changes), "moves of a sentry thread to another core");
	report_counter(text, SINCE_START(grants),
		       "host calls granted to stubs, for mappings and new processes");
	report_counter(text, SINCE_START(direct_copies),
		       "copies too large or too rare for the channel");
	report_counter(text, SINCE_START(gofer_requests),
		       "gofer requests, for new names and changes to host files");
	report_counter(text, SINCE_START(name_cache_hits), "names found in the cache");
	report_counter(text, SINCE_START(name_cache_misses), "names not in the cache");
}

void profile_log(void)
{
	scoped_text struct text text = { 0 };
	char *rest = NULL;

	profile_report(&text);
	for (char *line = text.bytes ? strtok_r(text.bytes, "\n", &rest) : NULL; line;
	     line = strtok_r(NULL, "\n", &rest))
		log_message(LOG_LEVEL_TRACE, "%s", line);
}
