#include "sentry/boot/idle.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/poller.h"

/* A timer that is this late was held up by a pause, and time spent paused is not idleness. */
#define PAUSE_MIN NS_PER_SECOND

static nanoseconds timeout;
static unsigned long commands;
static struct timer timer;

static void restart_timer(void)
{
	if (timeout && !commands)
		timer_start(&timer, deadline_after(timeout));
}

static void expire(struct timer *expired)
{
	if (clock_now() - expired->deadline < PAUSE_MIN)
		_exit(EXIT_SUCCESS);
	restart_timer();
}

void idle_set_timeout(unsigned seconds)
{
	timeout = seconds * NS_PER_SECOND;
	timer.expired = expire;
	restart_timer();
}

void idle_command_began(void)
{
	commands++;
	timer_stop(&timer);
}

void idle_command_ended(void)
{
	commands--;
	restart_timer();
}
