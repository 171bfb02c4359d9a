#include "warden/proxy/current_policy.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/list.h"
#include "base/log.h"
#include "warden/event.h"

struct edition {
	struct list link;
	struct policy *policy;
	size_t users; /* the newest counts itself */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static DEFINE_LIST(editions); /* the newest first */

static void leave(struct edition *edition)
{
	if (--edition->users)
		return;
	list_remove(&edition->link);
	policy_free(edition->policy);
	free(edition);
}

void current_policy_init(struct policy *policy)
{
	struct edition *edition = new_object(struct edition);

	/* To go on by rules that are out of date would be worse than to stop. */
	ensure(edition);
	*edition = (struct edition){ .policy = policy, .users = 1 };
	list_add(&editions, &edition->link);
}

static void reload(void)
{
	struct edition *old = list_first(&editions, struct edition, link);
	scoped_text struct text problem = { 0 };
	struct policy *policy = policy_reload(old->policy, &problem);

	if (problem.length)
		log_warning("%s", problem.bytes);
	if (!policy)
		return;
	current_policy_init(policy);
	leave(old);
	event_report(&(struct event){ EVENT_POLICY, .subject = "the network's rules",
				      .detail = "reloaded" });
}

const struct policy *current_policy_get(void)
{
	pthread_mutex_lock(&lock);
	reload();

	struct edition *edition = list_first(&editions, struct edition, link);

	edition->users++;
	pthread_mutex_unlock(&lock);
	return edition->policy;
}

void current_policy_put(const struct policy *policy)
{
	pthread_mutex_lock(&lock);
	list_for_each(struct edition, edition, &editions, link) {
		if (edition->policy == policy) {
			leave(edition);
			break;
		}
	}
	pthread_mutex_unlock(&lock);
}
