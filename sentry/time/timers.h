/* The timers of a process that raise signals: interval timers and POSIX timers. */
#pragma once

#include "base/text.h"
#include "sentry/time/countdown.h"

struct signal_timer;

/* `which` is ITIMER_*. These return 0 or -errno. */
int interval_timer_get(struct process *process, int which, struct countdown_setting *setting);
int interval_timer_set(struct process *process, int which, struct countdown_setting setting);

/* As timer_create(). `event` may be NULL. Returns the new timer's id, or -errno. */
int posix_timer_create(struct task *task, clockid_t clock_id, const struct sigevent *event);
/* Gives no reference, and NULL if there is no such timer. */
struct signal_timer *posix_timer_find(struct process *process, int id);
void posix_timer_delete(struct signal_timer *timer);

struct countdown_setting posix_timer_get(const struct signal_timer *timer);
/* Returns 0, or -ESRCH if the timer's clock has ended. */
int posix_timer_set(struct signal_timer *timer, struct countdown_setting setting, bool absolute);
/* The expirations that the last signal taken stood for, beyond the first. */
int posix_timer_overrun(const struct signal_timer *timer);

/* The text of /proc/PID/timers. */
void posix_timers_print(struct process *process, struct text *text);
