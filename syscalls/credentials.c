/* Users, groups and capabilities. */
#include "base/alloc.h"
#include "sentry/task/privilege.h"
#include "syscalls/table.h"

static long sys_getuid(struct task *task)
{
	return task->cred->uid;
}
SYSCALL(getuid);

static long sys_geteuid(struct task *task)
{
	return task->cred->euid;
}
SYSCALL(geteuid);

static long sys_getgid(struct task *task)
{
	return task->cred->gid;
}
SYSCALL(getgid);

static long sys_getegid(struct task *task)
{
	return task->cred->egid;
}
SYSCALL(getegid);

static long sys_getresuid(struct task *task, guest_addr real, guest_addr effective,
			  guest_addr saved)
{
	const struct cred *cred = task->cred;

	if (put_guest(task, real, &cred->uid) || put_guest(task, effective, &cred->euid))
		return -EFAULT;
	return put_guest(task, saved, &cred->suid);
}
SYSCALL(getresuid, PTR, PTR, PTR);

static long sys_getresgid(struct task *task, guest_addr real, guest_addr effective,
			  guest_addr saved)
{
	const struct cred *cred = task->cred;

	if (put_guest(task, real, &cred->gid) || put_guest(task, effective, &cred->egid))
		return -EFAULT;
	return put_guest(task, saved, &cred->sgid);
}
SYSCALL(getresgid, PTR, PTR, PTR);

static long sys_setuid(struct task *task, uid_t uid)
{
	return task_set_id(task, USER_IDS, uid);
}
SYSCALL(setuid, INT);

static long sys_setgid(struct task *task, gid_t gid)
{
	return task_set_id(task, GROUP_IDS, gid);
}
SYSCALL(setgid, INT);

static long sys_setreuid(struct task *task, uid_t real, uid_t effective)
{
	return task_set_two_ids(task, USER_IDS, real, effective);
}
SYSCALL(setreuid, INT, INT);

static long sys_setregid(struct task *task, gid_t real, gid_t effective)
{
	return task_set_two_ids(task, GROUP_IDS, real, effective);
}
SYSCALL(setregid, INT, INT);

static long sys_setresuid(struct task *task, uid_t real, uid_t effective, uid_t saved)
{
	return task_set_three_ids(task, USER_IDS, real, effective, saved);
}
SYSCALL(setresuid, INT, INT, INT);

static long sys_setresgid(struct task *task, gid_t real, gid_t effective, gid_t saved)
{
	return task_set_three_ids(task, GROUP_IDS, real, effective, saved);
}
SYSCALL(setresgid, INT, INT, INT);

static long sys_setfsuid(struct task *task, uid_t uid)
{
	return task_set_fs_id(task, USER_IDS, uid);
}
SYSCALL(setfsuid, INT);

static long sys_setfsgid(struct task *task, gid_t gid)
{
	return task_set_fs_id(task, GROUP_IDS, gid);
}
SYSCALL(setfsgid, INT);

static long sys_getgroups(struct task *task, int room, guest_addr to)
{
	const struct groups *groups = task->cred->groups;
	int count = groups ? (int)groups->count : 0;

	if (room < 0 || (room && room < count))
		return -EINVAL;
	if (room && count && copy_to_guest(task, to, groups->ids, count * sizeof(gid_t)))
		return -EFAULT;
	return count;
}
SYSCALL(getgroups, INT, PTR);

static long sys_setgroups(struct task *task, unsigned count, guest_addr from)
{
	if (!task_capable(task, CAP_SETGID))
		return -EPERM;
	if (count > GROUPS_MAX)
		return -EINVAL;

	scoped_free gid_t *ids = new_array(gid_t, count + 1);
	scoped_cred struct cred *cred = cred_copy(task->cred);

	if (!ids || !cred)
		return -ENOMEM;
	if (count && copy_from_guest(task, ids, from, count * sizeof(*ids)))
		return -EFAULT;

	int error = cred_set_groups(cred, ids, count);

	if (!error)
		task_set_cred(task, take(cred));
	return error;
}
SYSCALL(setgroups, INT, PTR);

typedef struct __user_cap_data_struct capability_words[_LINUX_CAPABILITY_U32S_3];

/* Gives the size of the data that goes with the header. A wrong version is corrected in place. */
static ssize_t read_capability_header(struct task *task, guest_addr from, pid_t *pid)
{
	const uint32_t preferred = _LINUX_CAPABILITY_VERSION_3;
	struct __user_cap_header_struct header;

	if (get_guest(task, &header, from))
		return -EFAULT;
	*pid = header.pid;
	if (header.version == _LINUX_CAPABILITY_VERSION_1)
		return sizeof(struct __user_cap_data_struct);
	if (header.version == _LINUX_CAPABILITY_VERSION_2 || header.version == preferred)
		return sizeof(capability_words);
	return put_guest(task, from, &preferred) ?: -EINVAL;
}

static long sys_capget(struct task *task, guest_addr header, guest_addr to)
{
	pid_t pid = 0;
	ssize_t size = read_capability_header(task, header, &pid);

	if (!to && size != -EFAULT)
		return 0;
	if (size < 0)
		return size;
	if (pid < 0)
		return -EINVAL;

	struct task *target = task_find_or_self(task, pid);

	if (!target)
		return -ESRCH;

	const struct cred *cred = target->cred;
	capability_words words = {
		{ cred->effective, cred->permitted, cred->inheritable },
		{ cred->effective >> 32, cred->permitted >> 32, cred->inheritable >> 32 },
	};

	return copy_to_guest(task, to, words, size);
}
SYSCALL(capget, PTR, PTR);

static long sys_capset(struct task *task, guest_addr header, guest_addr from)
{
	capability_words words = { 0 };
	pid_t pid = 0;
	ssize_t size = read_capability_header(task, header, &pid);

	if (size < 0)
		return size;
	if (pid && pid != task->tid)
		return -EPERM;
	if (copy_from_guest(task, words, from, size))
		return -EFAULT;
	return task_set_capabilities(task, capability_join(words[0].effective, words[1].effective),
				     capability_join(words[0].permitted, words[1].permitted),
				     capability_join(words[0].inheritable, words[1].inheritable));
}
SYSCALL(capset, PTR, PTR);
