#include "host/privileges.h"

#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "host/failure.h"

/* Newer than Debian 12's headers. Scopes came with version 6 of Landlock. */
#define LANDLOCK_SCOPES_VERSION 6
#define SCOPE_SIGNAL BIT(1)

#define PROGRAM_ACCESS (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE)

struct ruleset {
	uint64_t handled_files, handled_network, scopes;
};

#if defined(PICKET_COVERAGE)
/* The sentry opens the file of its counters. */
#define HANDLED_ACCESS LANDLOCK_ACCESS_FS_MAKE_SYM
#elif defined(PICKET_SANITIZE)
/* A sanitizer's runtime is a shared library, and reads /proc. */
#define HANDLED_ACCESS (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG)
#else
/* All that the first version knows. */
#define HANDLED_ACCESS (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1)
#endif

int privileges_limit(uint64_t capabilities)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets))
		return fail_errno("cannot read our capabilities");
	/* Ends past the last that the host knows, or at once without CAP_SETPCAP. */
	for (int capability = 0; capability < 64; capability++)
		if (!(capabilities & BIT(capability)) &&
		    prctl(PR_CAPBSET_DROP, capability, 0, 0, 0))
			break;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		uint32_t kept = sets[i].permitted & (uint32_t)(capabilities >> (32 * i));

		sets[i] = (struct __user_cap_data_struct){ .effective = kept, .permitted = kept };
	}
	if (syscall(SYS_capset, &header, sets) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return fail_errno("cannot drop capabilities");
	return 0;
}

int privileges_enclose(int program, bool required)
{
	long version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	if (version < 1)
		return required
			       ? fail("this host allows neither user namespaces nor Landlock, and a "
				      "sandbox needs one; enable either, or run as root")
			       : 0;

	struct ruleset handled = {
		.handled_files = HANDLED_ACCESS,
		.scopes = version >= LANDLOCK_SCOPES_VERSION ? SCOPE_SIGNAL : 0,
	};
	struct landlock_path_beneath_attr rule = {
		.allowed_access = HANDLED_ACCESS & PROGRAM_ACCESS,
		.parent_fd = program,
	};
	scoped_close int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0 ||
	    (rule.allowed_access &&
	     syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0)) ||
	    syscall(SYS_landlock_restrict_self, ruleset, 0))
		return fail_errno("cannot confine the sentry with Landlock");
	return 0;
}
