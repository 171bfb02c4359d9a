/* --profile: where the time in a sandbox's syscalls goes. */
#pragma once

#include "base/clock.h"
#include "base/text.h"

extern bool profile_running;
/* For how long this sentry thread's tasks have slept while the profile ran. */
extern __thread nanoseconds time_asleep;

/* Does nothing if it is running already. Returns 0 or -ENOMEM. */
int profile_start(void);
void profile_stop(void);

/* `waited` is the part of `elapsed` that the task was asleep for. */
void profile_record(uint64_t number, nanoseconds elapsed, nanoseconds waited);

/* Prints what has happened since the start, as lines of plain text. */
void profile_report(struct text *text);
/* Writes the report to the log, if the profile is running. */
void profile_log(void);
