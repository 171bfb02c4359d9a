/* Credentials across execve(), by the rules that capabilities(7) gives. */
#include <linux/securebits.h>

#include "sentry/fs/context.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/exec.h"

static int read_file_capabilities(struct task *task, struct file *file,
				  struct file_capabilities *result)
{
	static const ssize_t size_of_revision[] = { -1, XATTR_CAPS_SZ_1, XATTR_CAPS_SZ_2,
						    XATTR_CAPS_SZ_3 };
	struct vfs_ns_cap_data stored = { 0 };
	ssize_t size =
		vfs_get_xattr(task, &file->path, "security.capability", &stored, sizeof(stored));

	if (size == -ENODATA || size == -EOPNOTSUPP)
		return 0;
	if (size < 0)
		return size;

	unsigned revision = stored.magic_etc >> VFS_CAP_REVISION_SHIFT;

	if (revision >= ARRAY_SIZE(size_of_revision) || size != size_of_revision[revision])
		return -EINVAL;
	/* They were granted by the root of some other user namespace. */
	if (stored.rootid != ROOT_UID)
		return 0;
	*result = (struct file_capabilities){
		.present = true,
		.effective = stored.magic_etc & VFS_CAP_FLAGS_EFFECTIVE,
		.permitted = capability_join(stored.data[0].permitted, stored.data[1].permitted),
		.inheritable =
			capability_join(stored.data[0].inheritable, stored.data[1].inheritable),
	};
	return 0;
}

static void apply_set_id_bits(struct cred *cred, const struct attributes *file)
{
	if (file->mode & S_ISUID)
		cred->euid = file->uid;
	/* Without the group's execute bit, the set-gid bit asked for mandatory locking. */
	if ((file->mode & S_ISGID) && (file->mode & S_IXGRP))
		cred->egid = file->gid;
}

static bool root_is_privileged(const struct cred *cred)
{
	return !(cred->securebits & SECBIT_NOROOT);
}

/* A set-uid-root file that has capabilities of its own gets only those. */
static void apply_root_privilege(struct cred *cred, struct file_capabilities *file)
{
	if (!root_is_privileged(cred) || (file->present && cred->uid != ROOT_UID))
		return;
	if (cred->uid == ROOT_UID || cred->euid == ROOT_UID)
		cred->permitted = cred->bounding | cred->inheritable;
	if (cred->euid == ROOT_UID)
		file->effective = true;
}

/* True if another process could steer the new program, through ptrace or its root directory. */
static bool is_under_outside_control(const struct task *task)
{
	uint64_t sharers = 0;

	for_each_thread(thread, task->process)
		sharers += thread->fs == task->fs;
	return task->tracee || task->fs->ref.count > sharers;
}

static void withhold_privilege(const struct task *task, struct cred *cred)
{
	if (task->no_new_privileges || !cred_capable(task->cred, CAP_SETUID)) {
		cred->euid = cred->uid;
		cred->egid = cred->gid;
	}
	cred->permitted &= task->cred->permitted;
}

void exec_settle_identity(const struct task *task, struct exec_identity *identity)
{
	struct file_capabilities *file = &identity->file;
	const struct cred *old = task->cred;
	struct cred *cred = identity->cred;
	bool is_set_id = cred->euid != old->uid || cred->egid != old->gid;

	apply_root_privilege(cred, file);

	bool gains = cred->permitted & ~old->permitted;

	identity->clears_personality = gains || cred->euid != old->euid || cred->egid != old->egid;
	if ((is_set_id || gains) && (task->no_new_privileges || is_under_outside_control(task)))
		withhold_privilege(task, cred);
	cred->suid = cred->fsuid = cred->euid;
	cred->sgid = cred->fsgid = cred->egid;
	if (file->present || is_set_id)
		cred->ambient = 0;
	cred->permitted |= cred->ambient;
	cred->effective = file->effective ? cred->permitted : cred->ambient;
	cred->securebits &= ~SECBIT_KEEP_CAPS;
	identity->secure = is_set_id || (cred->uid != ROOT_UID &&
					 (file->effective || (cred->permitted & ~cred->ambient)));
}

/* Root gets all that a file could give, so the commonest case saves the request for it. */
static bool file_capabilities_matter(const struct cred *cred)
{
	return !root_is_privileged(cred) || cred->uid != ROOT_UID || cred->euid != ROOT_UID ||
	       cred->ambient;
}

int exec_prepare_identity(struct task *task, struct file *file, struct exec_identity *identity)
{
	bool may_grant = !(file->path.mount->flags & MOUNT_NO_SUID);
	struct file_capabilities capabilities = { 0 };

	if (may_grant && file_capabilities_matter(task->cred)) {
		int error = read_file_capabilities(task, file, &capabilities);

		if (error)
			return error;
	}

	scoped_cred struct cred *cred = cred_copy(task->cred);

	if (!cred)
		return -ENOMEM;
	if (may_grant && !task->no_new_privileges)
		apply_set_id_bits(cred, &file->inode->attr);
	cred->permitted = (cred->bounding & capabilities.permitted) |
			  (cred->inheritable & capabilities.inheritable);
	/* A program that does not check its capabilities must not run with only some of them. */
	if (capabilities.effective && (capabilities.permitted & ~cred->permitted))
		return -EPERM;
	identity->cred = take(cred);
	identity->file = capabilities;
	return 0;
}
