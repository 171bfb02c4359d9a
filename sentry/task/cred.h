/* Who a task is. Credentials are shared and immutable: copy, change the copy, task_set_cred(). */
#pragma once

#include <linux/capability.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/ref.h"

#define ROOT_UID 0
#define NO_ID ((uint32_t)-1) /* "leave it as it is", and never a valid user or group */
#define GROUPS_MAX 65536

/* A set of BIT(CAP_...). */
typedef uint64_t capability_set;
#define CAPABILITY_LAST CAP_CHECKPOINT_RESTORE
#define CAPABILITIES_ALL (BIT(CAPABILITY_LAST + 1) - 1)
/* Those that follow the file system uid. */
#define CAPABILITIES_FS                                                                       \
	(BIT(CAP_CHOWN) | BIT(CAP_MKNOD) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) | \
	 BIT(CAP_FOWNER) | BIT(CAP_FSETID) | BIT(CAP_MAC_OVERRIDE) | BIT(CAP_LINUX_IMMUTABLE))

/* From the two words in which a set is stored or passed. Unknown capabilities are dropped. */
static inline capability_set capability_join(uint32_t low, uint32_t high)
{
	return ((capability_set)high << 32 | low) & CAPABILITIES_ALL;
}

/* Supplementary groups, in ascending order. */
struct groups {
	struct ref ref;
	size_t count;
	gid_t ids[];
};

struct cred {
	struct ref ref;
	uid_t uid, euid, suid, fsuid;
	gid_t gid, egid, sgid, fsgid;
	struct groups *groups; /* NULL for none */
	capability_set effective, permitted, inheritable, bounding, ambient;
	unsigned securebits;
};

/* These give NULL if there is no memory. A new one is root, with no capability. */
struct cred *cred_new(void);
struct cred *cred_copy(const struct cred *cred);
/* What access() checks with: the real ids, and the capabilities that would go with them. */
struct cred *cred_for_access(struct cred *cred);

/* For a credential that is not shared yet. Returns 0, -EINVAL or -ENOMEM. */
int cred_set_groups(struct cred *cred, const gid_t *ids, size_t count);

static inline struct cred *cred_get(struct cred *cred)
{
	ref_get(&cred->ref);
	return cred;
}

/* Accepts NULL. */
void cred_put(struct cred *cred);

DEFINE_CLEANUP(struct cred, cred_put)
#define scoped_cred scoped(cred_put)

static inline bool cred_capable(const struct cred *cred, int capability)
{
	return cred->effective & BIT(capability);
}

bool cred_equal(const struct cred *a, const struct cred *b);

/* True if `gid` is a supplementary group, or else fsgid. */
bool cred_in_group(const struct cred *cred, gid_t gid);

/* True if its real, effective and saved ids are all these. */
static inline bool cred_is_wholly(const struct cred *cred, uid_t uid, gid_t gid)
{
	return cred->uid == uid && cred->euid == uid && cred->suid == uid && cred->gid == gid &&
	       cred->egid == gid && cred->sgid == gid;
}
