/* Each change is worked out on a draft, a plain copy that shares the original's groups. */
#include "sentry/task/privilege.h"

#include <linux/securebits.h>

struct ids {
	uint32_t real, effective, saved, fs;
};

static int commit(struct task *task, const struct cred *draft)
{
	struct cred *cred = cred_copy(draft);

	if (!cred)
		return -ENOMEM;
	task_set_cred(task, cred);
	return 0;
}

static struct ids ids_of(const struct cred *cred, enum id_kind kind)
{
	if (kind == USER_IDS)
		return (struct ids){ cred->uid, cred->euid, cred->suid, cred->fsuid };
	return (struct ids){ cred->gid, cred->egid, cred->sgid, cred->fsgid };
}

static struct cred draft_with_ids(const struct cred *cred, enum id_kind kind, struct ids ids)
{
	struct cred draft = *cred;

	if (kind == USER_IDS) {
		draft.uid = ids.real;
		draft.euid = ids.effective;
		draft.suid = ids.saved;
		draft.fsuid = ids.fs;
	} else {
		draft.gid = ids.real;
		draft.egid = ids.effective;
		draft.sgid = ids.saved;
		draft.fsgid = ids.fs;
	}
	return draft;
}

static bool holds_id(struct ids ids, uint32_t id)
{
	return id == ids.real || id == ids.effective || id == ids.saved;
}

static bool may_pick_any_id(const struct task *task, enum id_kind kind)
{
	return task_capable(task, kind == USER_IDS ? CAP_SETUID : CAP_SETGID);
}

/* Capabilities follow the root user, for programs that know only of that. */
static void follow_root(struct cred *draft, const struct cred *old)
{
	if (old->securebits & SECBIT_NO_SETUID_FIXUP)
		return;
	if (holds_id(ids_of(old, USER_IDS), ROOT_UID) &&
	    !holds_id(ids_of(draft, USER_IDS), ROOT_UID)) {
		if (!(old->securebits & SECBIT_KEEP_CAPS))
			draft->permitted = draft->effective = 0;
		draft->ambient = 0;
	}
	if ((old->euid == ROOT_UID) != (draft->euid == ROOT_UID))
		draft->effective = draft->euid == ROOT_UID ? draft->permitted : 0;
}

static int commit_ids(struct task *task, enum id_kind kind, struct ids ids)
{
	ids.fs = ids.effective;

	struct cred draft = draft_with_ids(task->cred, kind, ids);

	follow_root(&draft, task->cred);
	return commit(task, &draft);
}

static uint32_t or_unchanged(uint32_t id, uint32_t old)
{
	return id == NO_ID ? old : id;
}

int task_set_id(struct task *task, enum id_kind kind, uint32_t id)
{
	struct ids ids = ids_of(task->cred, kind);

	if (id == NO_ID)
		return -EINVAL;
	if (may_pick_any_id(task, kind))
		ids.real = ids.saved = id;
	else if (id != ids.real && id != ids.saved)
		return -EPERM;
	ids.effective = id;
	return commit_ids(task, kind, ids);
}

int task_set_two_ids(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective)
{
	struct ids old = ids_of(task->cred, kind), new = old;

	new.real = or_unchanged(real, old.real);
	new.effective = or_unchanged(effective, old.effective);
	if (!may_pick_any_id(task, kind) &&
	    ((new.real != old.real &&new.real != old.effective) || !holds_id(old, new.effective)))
		return -EPERM;
	if (real != NO_ID || (effective != NO_ID && effective != old.real))
		new.saved = new.effective;
	return commit_ids(task, kind, new);
}

int task_set_three_ids(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective,
		       uint32_t saved)
{
	struct ids old = ids_of(task->cred, kind);
	struct ids new = {
		.real = or_unchanged(real, old.real),
		.effective = or_unchanged(effective, old.effective),
		.saved = or_unchanged(saved, old.saved),
	};

	if (!may_pick_any_id(task, kind) &&
	    !(holds_id(old, new.real) && holds_id(old, new.effective) && holds_id(old, new.saved)))
		return -EPERM;
	return commit_ids(task, kind, new);
}

uint32_t task_set_fs_id(struct task *task, enum id_kind kind, uint32_t id)
{
	struct ids ids = ids_of(task->cred, kind);
	uint32_t previous = ids.fs;

	if (id == NO_ID || id == previous || (!holds_id(ids, id) && !may_pick_any_id(task, kind)))
		return previous;
	ids.fs = id;

	struct cred draft = draft_with_ids(task->cred, kind, ids);

	if (kind == USER_IDS && !(draft.securebits & SECBIT_NO_SETUID_FIXUP)) {
		if (previous == ROOT_UID)
			draft.effective &= ~CAPABILITIES_FS;
		if (id == ROOT_UID)
			draft.effective |= draft.permitted & CAPABILITIES_FS;
	}
	commit(task, &draft);
	return previous;
}

static bool is_subset(capability_set part, capability_set whole)
{
	return !(part & ~whole);
}

int task_set_capabilities(struct task *task, capability_set effective, capability_set permitted,
			  capability_set inheritable)
{
	const struct cred *old = task->cred;
	struct cred draft = *old;

	draft.effective = effective;
	draft.permitted = permitted;
	draft.inheritable = inheritable;
	if (!cred_capable(old, CAP_SETPCAP) &&
	    !is_subset(draft.inheritable, old->inheritable | old->permitted))
		return -EPERM;
	if (!is_subset(draft.inheritable, old->inheritable | old->bounding) ||
	    !is_subset(draft.permitted, old->permitted) ||
	    !is_subset(draft.effective, draft.permitted))
		return -EPERM;
	draft.ambient &= draft.permitted & draft.inheritable;
	return commit(task, &draft);
}

int task_drop_from_bounding_set(struct task *task, uint64_t capability)
{
	struct cred draft = *task->cred;

	if (!task_capable(task, CAP_SETPCAP))
		return -EPERM;
	if (capability > CAPABILITY_LAST)
		return -EINVAL;
	draft.bounding &= ~BIT(capability);
	return commit(task, &draft);
}

int task_set_ambient_set(struct task *task, capability_set ambient)
{
	struct cred draft = *task->cred;
	capability_set raised = ambient & ~draft.ambient;

	if (raised && ((draft.securebits & SECBIT_NO_CAP_AMBIENT_RAISE) ||
		       !is_subset(raised, draft.permitted & draft.inheritable)))
		return -EPERM;
	draft.ambient = ambient;
	return commit(task, &draft);
}

int task_set_securebits(struct task *task, uint64_t bits)
{
	struct cred draft = *task->cred;
	unsigned locks = draft.securebits & SECURE_ALL_LOCKS;
	unsigned frozen = locks | locks >> 1;

	if (((bits ^ draft.securebits) & frozen) ||
	    (bits & ~(SECURE_ALL_BITS | SECURE_ALL_LOCKS)) || !task_capable(task, CAP_SETPCAP))
		return -EPERM;
	draft.securebits = bits;
	return commit(task, &draft);
}

int task_set_keep_capabilities(struct task *task, bool keep)
{
	struct cred draft = *task->cred;

	if (draft.securebits & SECBIT_KEEP_CAPS_LOCKED)
		return -EPERM;
	draft.securebits = (draft.securebits & ~SECBIT_KEEP_CAPS) | (keep ? SECBIT_KEEP_CAPS : 0);
	return commit(task, &draft);
}
