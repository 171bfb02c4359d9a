/*
 * What every kind of guest timer is made of: an expiry on some clock, and perhaps a period.
 *
 * A periodic countdown fires once and then waits for its owner to collect the expirations, which
 * are counted by division. A period of a nanosecond therefore costs no more than the guest's own
 * pace of consuming it.
 */
#pragma once

#include "base/poller.h"
#include "sentry/time/guest_clock.h"

struct countdown_setting {
	nanoseconds value; /* 0 for stopped */
	nanoseconds period;
};

struct countdown {
	struct guest_clock clock;		    /* held */
	void (*fired)(struct countdown *countdown); /* must not block */
	bool armed;				    /* it has yet to fire, or is periodic */

	/* Private. */
	bool absolute;
	nanoseconds expiry, period;
	struct timer check;
	nanoseconds last_reading, patience; /* for a CPU clock */
};

void countdown_init(struct countdown *countdown, const struct guest_clock *clock,
		    void (*fired)(struct countdown *countdown));
void countdown_destroy(struct countdown *countdown);

/* Fires at once if the time has already come. */
void countdown_set(struct countdown *countdown, struct countdown_setting setting, bool absolute);
/* The value is the time until the next expiry. */
struct countdown_setting countdown_get(const struct countdown *countdown);

/* After it has fired: returns how many times it has expired since, at least 1, and runs it on. */
uint64_t countdown_collect(struct countdown *countdown);
/* The same when nobody took notice, so that it need not fire again very soon. */
uint64_t countdown_skip(struct countdown *countdown);

/* As struct itimerspec. Return 0, -EFAULT or -EINVAL. */
int countdown_setting_import(struct task *task, struct countdown_setting *setting, guest_addr from);
int countdown_setting_export(struct task *task, guest_addr to, struct countdown_setting setting);
