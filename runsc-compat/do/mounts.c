/* The guest's tree: an empty root with the policy's shares, each at its path on the host. */
#include <limits.h>
#include <string.h>
#include <sys/mount.h>

#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/do/do.h"
#include "warden/policy/load.h"

static const struct mount_config internal_mounts[] = {
	{ BOOT_MOUNT_INTERNAL, "/", "tmpfs", "tmpfs", "mode=755", MS_RDONLY | MS_NOSUID },
	{ BOOT_MOUNT_INTERNAL, "/proc", "proc", "proc", "", MS_NOSUID | MS_NOEXEC },
	{ BOOT_MOUNT_INTERNAL, "/sys", "sysfs", "sysfs", "", MS_RDONLY | MS_NOSUID | MS_NOEXEC },
	{ BOOT_MOUNT_INTERNAL, "/dev", "tmpfs", "tmpfs", "mode=755", MS_NOSUID },
	{ BOOT_MOUNT_INTERNAL, "/dev/pts", "devpts", "devpts", "ptmxmode=0666,mode=0620",
	  MS_NOSUID },
	{ BOOT_MOUNT_INTERNAL, "/dev/shm", "tmpfs", "shm", "mode=1777", MS_NOSUID | MS_NODEV },
	{ BOOT_MOUNT_INTERNAL, "/tmp", "tmpfs", "tmpfs", "mode=1777", MS_NOSUID | MS_NODEV },
	{ BOOT_MOUNT_INTERNAL, "/var/tmp", "tmpfs", "tmpfs", "mode=1777", MS_NOSUID | MS_NODEV },
};

/* Keeps the table in order of depth, so that no mount hides one that lies within it. */
static void add_mount(struct config *config, struct mount_config mount)
{
	size_t at = config->mount_count++;

	for (; at && strlen(config->mounts[at - 1].destination) > strlen(mount.destination); at--)
		config->mounts[at] = config->mounts[at - 1];
	config->mounts[at] = mount;
}

static bool is_mounted(const struct config *config, const char *path)
{
	for (size_t i = 0; i < config->mount_count; i++)
		if (config->mounts[i].kind == BOOT_MOUNT_EXPORT &&
		    !strcmp(path, config->mounts[i].destination))
			return true;
	return false;
}

static int add_share(struct config *config, const struct policy_rule *share)
{
	unsigned long flags =
		MS_REC | MS_NOSUID | MS_NODEV | (share->kind == RULE_READ ? MS_RDONLY : 0);

	if (share->source && make_directories(share->source, 0700))
		return fail_errno("cannot make %s", share->source);
	add_mount(config,
		  (struct mount_config){ BOOT_MOUNT_EXPORT, share->text,
					 .source = share->source ?: share->text, .flags = flags });
	return 0;
}

/* Of several shares of one path, one counts. What is hidden is left out whole. */
static bool counts(const struct policy *policy, const struct policy_rule *rule)
{
	return policy_is_share(rule) && policy_find_share(policy, rule->text) == rule &&
	       policy_check_path(policy, rule->text, POLICY_SEE).verdict != POLICY_DENY;
}

static void add_system_link(struct config *config, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlink(path, target, sizeof(target) - 1) > 0)
		add_mount(config, (struct mount_config){ BOOT_MOUNT_SYMLINK, path,
							 .source = arena_printf("%s", target) });
}

static void add_empty_home(struct config *config, const char *home)
{
	const char *data = arena_printf("mode=700,uid=%u,gid=%u", geteuid(), getegid());

	add_mount(config, (struct mount_config){ BOOT_MOUNT_INTERNAL, home, "tmpfs", "tmpfs", data,
						 MS_NOSUID | MS_NODEV });
}

int do_describe_mounts(struct config *config, const struct policy *policy)
{
	size_t room = ARRAY_SIZE(internal_mounts) + policy->rule_count + 1;

	for (const char *const *path = policy_system_directories; *path; path++)
		room++;
	config->mounts = arena_array(struct mount_config, room);
	if (!config->mounts)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(internal_mounts); i++)
		add_mount(config, internal_mounts[i]);
	for (const char *const *path = policy_system_directories; *path; path++)
		add_system_link(config, *path);
	for (size_t i = 0; i < policy->rule_count; i++)
		if (counts(policy, &policy->rules[i]) && add_share(config, &policy->rules[i]))
			return -1;
	if (!is_mounted(config, policy->home))
		add_empty_home(config, policy->home);
	config->process.directory =
		is_mounted(config, policy->project) ? policy->project : policy->home;
	return failure_status();
}
