/*
 * While the gofer's tripwire is intact, the host has changed nothing that the sentry has not heard
 * of: a walk need not ask for events, and stubs may answer lookups. Any event trips it, the
 * guest's own too. Setting it again takes a request, so that waits until going without has cost
 * about as much, with no event in between.
 */
#include "sentry/fs/host/tripwire.h"

#include "base/counters.h"
#include "platform/names.h"
#include "sentry/fs/host/watch.h"

/* In host calls that find no events. */
enum {
	COST_OF_ASKING = 1,
	COST_OF_TRIP = 24,
	COST_OF_SETTING = 128
};

static int gofer = -1;

void host_tripwire_init(int socket)
{
	gofer = socket;
}

bool host_tripwire_may_work(void)
{
	return gofer >= 0 && platform_names_exist();
}

/* May block. Gives the offset of the word to watch, or 0. */
static uint32_t ask_gofer(void)
{
	uint32_t offset = 0;

	counters.gofer_requests++;
	kernel_unlock();

	bool answered = TEMP_FAILURE_RETRY(write(gofer, "", 1)) == 1 &&
			TEMP_FAILURE_RETRY(read(gofer, &offset, sizeof(offset))) == sizeof(offset);

	kernel_lock();
	if (!answered) {
		log_debug(
			"no io_uring of Linux 6.5 on the host: stubs will answer no path lookups");
		close(take_fd(&gofer));
	}
	return offset;
}

/* May block. What came before the gofer's answer is drained, and what comes after trips it. */
static void set_again(void)
{
	static bool under_way;

	if (under_way)
		return;
	under_way = true;
	platform_tripwire_distrust();

	uint32_t offset = ask_gofer();

	host_watch_drain();
	if (offset)
		platform_tripwire_trust(offset);
	under_way = false;
}

static void count_loss(unsigned cost)
{
	static uint64_t since;
	static unsigned lost;

	if (platform_tripwire_is_intact())
		return;
	if (since != host_moment())
		lost = 0;
	since = host_moment();
	lost += cost;
	if (lost >= COST_OF_SETTING && host_tripwire_may_work()) {
		lost = 0;
		set_again();
	}
}

void host_tripwire_note_walk(void)
{
	count_loss(COST_OF_ASKING);
}

void host_tripwire_note_needless_trip(void)
{
	count_loss(COST_OF_TRIP);
}
