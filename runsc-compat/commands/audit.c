/* audit: checking and reading an audit log, which picket-clerk does. */
#include <unistd.h>

#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/companion.h"
#include "runsc-compat/oversight.h"
#include "runsc-compat/relay.h"

static const char *public_key;

static int run_audit(char **operands)
{
	struct strings arguments = { 0 };

	strings_add(&arguments, companion_program(CLERK_PROGRAM));
	if (public_key)
		strings_add(&arguments, arena_printf("--key=%s", public_key));
	strings_add(&arguments, "--");
	for (; *operands; operands++)
		strings_add(&arguments, *operands);
	if (failure_status())
		return -1;
	relay_reset_signals();
	execv(arguments.items[0], (char **)arguments.items);
	return fail_errno("cannot run %s", arguments.items[0]);
}

static const struct flag audit_flags[] = {
	{ "key", .text = &public_key, "FILE", "verify with this public key, and not your own" },
	{ 0 },
};

const struct command command_audit = {
	"audit",
	"verify FILE | show FILE | key",
	"check an audit log, read one, or print the public key that checks yours",
	"picket audit verify ~/agent.log",
	1,
	2,
	.flags = audit_flags,
	.run = run_audit,
};
