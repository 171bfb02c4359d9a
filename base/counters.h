/* What the sentry has done so far, for --profile. The kernel lock guards these. */
#pragma once

#include <stdint.h>

extern struct counters {
	uint64_t patched_calls, trapped_calls, calls_answered_in_stub, calls_while_spinning;
	uint64_t notified_calls, sites_patched, grants, direct_copies, core_changes;
	uint64_t gofer_requests, name_cache_hits, name_cache_misses;
} counters;
