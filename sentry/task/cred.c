#include "sentry/task/cred.h"

#include <linux/securebits.h>
#include <string.h>

#include "base/alloc.h"

/* For the whole sandbox, since any socket can keep a list alive: 32 MiB. */
#define GROUP_IDS_TOTAL_MAX (8UL << 20)

static size_t group_ids_total;

static void groups_put(struct groups *groups)
{
	if (!groups || !ref_put(&groups->ref))
		return;
	group_ids_total -= groups->count;
	free(groups);
}

struct cred *cred_new(void)
{
	return cred_copy(&(struct cred){ 0 });
}

struct cred *cred_copy(const struct cred *cred)
{
	struct cred *copy = new_object(struct cred);

	if (!copy)
		return NULL;
	*copy = *cred;
	ref_init(&copy->ref);
	if (copy->groups)
		ref_get(&copy->groups->ref);
	return copy;
}

void cred_put(struct cred *cred)
{
	if (!cred || !ref_put(&cred->ref))
		return;
	groups_put(cred->groups);
	free(cred);
}

struct cred *cred_for_access(struct cred *cred)
{
	capability_set effective = cred->effective;

	if (!(cred->securebits & SECBIT_NO_SETUID_FIXUP))
		effective = cred->uid == ROOT_UID ? cred->permitted : 0;
	if (cred->fsuid == cred->uid && cred->fsgid == cred->gid && cred->effective == effective)
		return cred_get(cred);

	struct cred *real = cred_copy(cred);

	if (!real)
		return NULL;
	real->fsuid = cred->uid;
	real->fsgid = cred->gid;
	real->effective = effective;
	return real;
}

static int compare_ids(const void *left, const void *right)
{
	gid_t a = *(const gid_t *)left, b = *(const gid_t *)right;

	return (a > b) - (a < b);
}

int cred_set_groups(struct cred *cred, const gid_t *ids, size_t count)
{
	struct groups *groups = NULL;

	if (count > GROUPS_MAX)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (ids[i] == NO_ID)
			return -EINVAL;
	if (group_ids_total + count > GROUP_IDS_TOTAL_MAX)
		return -ENOMEM;
	if (count) {
		groups = malloc(size_with(groups, ids, count));
		if (!groups)
			return -ENOMEM;
		ref_init(&groups->ref);
		groups->count = count;
		group_ids_total += count;
		memcpy(groups->ids, ids, count * sizeof(*ids));
		qsort(groups->ids, count, sizeof(*ids), compare_ids);
	}
	groups_put(cred->groups);
	cred->groups = groups;
	return 0;
}

static bool groups_equal(const struct groups *a, const struct groups *b)
{
	return a == b || (a && b && a->count == b->count &&
			  memcmp(a->ids, b->ids, a->count * sizeof(*a->ids)) == 0);
}

bool cred_equal(const struct cred *a, const struct cred *b)
{
	return a->uid == b->uid && a->euid == b->euid && a->suid == b->suid &&
	       a->fsuid == b->fsuid && a->gid == b->gid && a->egid == b->egid &&
	       a->sgid == b->sgid && a->fsgid == b->fsgid && a->effective == b->effective &&
	       a->permitted == b->permitted && a->inheritable == b->inheritable &&
	       a->bounding == b->bounding && a->ambient == b->ambient &&
	       a->securebits == b->securebits && groups_equal(a->groups, b->groups);
}

static bool groups_contain(const struct groups *groups, gid_t gid)
{
	return groups && bsearch(&gid, groups->ids, groups->count, sizeof(gid), compare_ids);
}

bool cred_in_group(const struct cred *cred, gid_t gid)
{
	return gid == cred->fsgid || groups_contain(cred->groups, gid);
}
