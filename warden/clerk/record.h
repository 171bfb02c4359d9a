/* Writing events down, in the audit log and the journal. */
#pragma once

#include <jansson.h>

#include "warden/event.h"

/* `audit_log` may be NULL, and `journal` -1. Returns 0, or -1 and a failure. */
int record_open(const char *audit_log, int journal, const char *sandbox);

/*
 * From any thread. `approval` says how a question was settled, or is NULL. If the log cannot be
 * written the clerk exits, after which the gofer and the warden refuse what they cannot report.
 */
void record_event(const struct event *event, const char *approval);

/* Seals the log. Any later call to record_event() waits for ever. */
void record_close(void);

const char *event_kind_name(enum event_kind kind);
/* What was asked for, without the decision. NULL without memory. */
json_t *event_to_json(const struct event *event);
