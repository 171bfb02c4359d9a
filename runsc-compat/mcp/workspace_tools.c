/* The tools that act on the sandbox as a whole. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/mcp/tool.h"
#include "runsc-compat/overlay/overlay.h"

#define DIFF_MAX (128 << 10)

static int show_diff(struct call *call)
{
	const struct workspace *workspace = &call->context->workspace;
	scoped_close int output = memfd_create("diff", MFD_CLOEXEC);
	char *operands[] = { (char *)workspace->name, NULL };
	char *bytes = arena_allocate(DIFF_MAX, 1);

	if (!workspace_has_flag(workspace, "overlay"))
		return fail(
			"this sandbox has no overlay, so its changes are already in the project; run `git diff` instead");
	if (!bytes || output < 0 || dup2(output, STDOUT_FILENO) < 0)
		return fail_errno("cannot hold the diff");
	if (command_diff.run(operands) < 0 || fflush(stdout))
		return fail_errno("cannot write the diff");

	off_t total = lseek(output, 0, SEEK_END);
	ssize_t size = pread(output, bytes, DIFF_MAX, 0);

	text_append(&call->text, bytes, max(size, 0L));
	if (total > size)
		text_printf(&call->text, "\n[%ld more bytes left out]", total - size);
	if (!total)
		text_printf(&call->text, "[no changes]");
	return 0;
}

const struct tool tool_diff = {
	"diff",
	"Show how the project in the sandbox differs from the user's own copy. Only the user can apply the changes.",
	show_diff,
	.read_only = true,
};

static int reset(struct call *call)
{
	const struct workspace *workspace = &call->context->workspace;
	scoped_workspace_lock int lock = workspace_lock(workspace);

	if (lock < 0 || workspace_reset(workspace))
		return -1;
	text_printf(&call->text, "The sandbox is fresh. Changes to the project %s.",
		    workspace_has_flag(workspace, "overlay") ? "are discarded"
							     : "remain, since it has no overlay");
	return 0;
}

const struct tool tool_reset = {
	"reset",
	"Start afresh: end every process, withdraw published ports, empty the home and /tmp, and discard every change that `diff` shows.",
	reset,
};
