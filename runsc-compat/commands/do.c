/* do: a command in a sandbox made of the host's own files, with no image, daemon or root. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"
#include "runsc-compat/options.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/policy/flags.h"
#include "runsc-compat/workspace/changes.h"
#include "runsc-compat/workspace/job.h"
#include "runsc-compat/workspace/lifetime.h"
#include "runsc-compat/workspace/settings.h"

#define CAPTURE_MAX (1 << 20) /* of each stream */

static const char *timeout, *draft_path;
static bool dry_run, json;

/* The usual case, and the quickest: the command is pid 1, and the sandbox ends with it. */
static int run_alone(char **operands, int journal)
{
	struct plan plan = { .attached = true, .journal = journal };
	struct stdio stdio;
	struct launch launch = { &plan.config, &stdio };
	int signals = foreground_prepare();

	if (signals < 0 || plan_describe(&plan, operands) ||
	    stdio_prepare(&stdio, &plan.config.process, &(struct stdio_request){ 0 }))
		return -1;
	if (plan_launch(&plan, &launch, NULL))
		return status_for_failure();
	if (control_notify(launch.control, (struct control_request){ .kind = CONTROL_START }))
		return -1;
	return foreground_wait(signals, &launch, &stdio);
}

struct run {
	struct workspace workspace;
	struct plan plan;
	struct sandbox sandbox;
	struct job job;
	json_t *changes;
};

static int open_sandbox(struct run *run)
{
	if (!settings.name && (settings.persist || settings.idle_timeout))
		return fail(
			"--persist and --idle-timeout are for a sandbox that lives on; give it a --name");
	if (!settings.name && !settings.overlay)
		return plan_describe(&run->plan, NULL)
			       ?: sandbox_start_unnamed(&run->sandbox, &run->plan, json);
	return workspace_adopt(&run->workspace, settings.name, &run->plan)
		       ?: workspace_open(&run->workspace, &run->plan, &run->sandbox);
}

static void close_sandbox(struct run *run)
{
	sandbox_end(&run->sandbox);
	if (!json)
		sandbox_show_log(&run->sandbox);
	if (run->sandbox.control >= 0 && run->workspace.unnamed &&
	    workspace_finish(&run->workspace))
		failure_to_warning();
}

static void run_inheriting(struct run *run, struct stdio *stdio)
{
	run->job.stdio = stdio;
	job_run(&run->job, &run->sandbox);
	stdio_restore(stdio);
}

/* NULL where a project that is not shared has left the command in the sandbox's own home. */
static json_t *look_at_project(const struct sandbox *sandbox)
{
	const char *home = arena_printf("HOME=%s", sandbox->process.directory) ?: "";

	for (size_t i = 0; i < sandbox->process.environment.count; i++)
		if (!strcmp(sandbox->process.environment.items[i], home))
			return NULL;
	return snapshot_take(sandbox->process.directory);
}

static void run_capturing(struct run *run)
{
	scoped_close int input = isatty(STDIN_FILENO) ? 0 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 1);
	json_t *before = settings.overlay ? NULL : look_at_project(&run->sandbox);

	run->job.input = max(input, 0);
	job_run(&run->job, &run->sandbox);
	sandbox_end(&run->sandbox);
	if (settings.overlay)
		run->changes = overlay_changes(workspace_path(&run->workspace, "overlay"),
					       run->workspace.project);
	else if (before)
		run->changes = snapshot_compare(before, look_at_project(&run->sandbox));
}

static int print_result(const struct run *run)
{
	json_t *result = job_to_json(&run->job, &run->sandbox);
	const char *name = run->workspace.name;

	json_object_set_new(result, "files_changed", run->changes ?: json_null());
	json_object_set_new(result, "name",
			    name && workspace_exists(name) ? json_string(name) : json_null());
	return document_print(result, false) ?: run->job.status;
}

static int explain_result(const struct job *job)
{
	if (job->oom_killed)
		log_error("a process was killed for passing --memory %s", settings.memory ?: "");
	if (job->timed_out)
		log_error("the command was killed for passing --timeout %s", timeout);
	else if (job->error)
		log_error("%s", job->error);
	return job->status;
}

/* The command joins a sandbox that outlasts it, if only to tell how it ended. */
static int run_as_job(char **operands, int journal)
{
	struct stdio stdio;
	struct run run = {
		.plan = { .attached = !settings.name, .journal = journal },
		.sandbox = SANDBOX_INIT,
		.job = { (const char **)operands, .signals = foreground_prepare(),
			 .capture_limit = CAPTURE_MAX },
	};

	if (run.job.signals < 0 ||
	    (timeout && parse_seconds("--timeout", timeout, &run.job.timeout)) ||
	    stdio_prepare(&stdio, &(struct process_config){ 0 }, &(struct stdio_request){ 0 }) ||
	    open_sandbox(&run))
		job_fail(&run.job);
	else if (json)
		run_capturing(&run);
	else
		run_inheriting(&run, &stdio);
	close_sandbox(&run);
	return json ? print_result(&run) : explain_result(&run.job);
}

static int show_policy(void)
{
	struct workspace workspace;
	const struct policy *policy = settings.name && workspace_exists(settings.name)
					      ? workspace_policy(&workspace, settings.name)
					      : policy_from_flags();

	return policy ? policy_show(policy) : -1;
}

static int run_do(char **operands)
{
	if (dry_run)
		return show_policy();
	if (!operands[0])
		return fail("usage: picket do [--] COMMAND...; see `picket do --help`");
	if (draft_path && settings.name)
		return fail(
			"--learn drafts a policy when the sandbox ends, so it cannot go with --name");

	int journal = draft_path ? memfd_create("journal", MFD_CLOEXEC) : 0;

	if (journal < 0)
		return fail_errno("cannot make a journal");

	int status = json || timeout || settings_need_idle_init() ? run_as_job(operands, journal)
								  : run_alone(operands, journal);

	return draft_path && !failure_message() && policy_write_draft(journal, draft_path) ? -1
											   : status;
}

static const struct flag do_flags[] = {
	{ "json", .on = &json, .help = "print one JSON object with its output and how it ended" },
	{ "timeout", .text = &timeout, "SECONDS",
	  "kill it and all that it started after this long" },
	{ "name", .text = &settings.name, "NAME",
	  "run in this sandbox, which lives on; start it if need be" },
	SETTINGS_FLAGS,
	{ "learn", .text = &draft_path, "FILE", "draft a policy from the run", .implied = "-" },
	{ "dry-run", .on = &dry_run, .help = "print the policy that would apply, and run nothing" },
	{ "strace", .on = &options.boot.strace, .help = "print each guest syscall" },
	{ 0 },
};

const struct command command_do = {
	"do",
	"[--] COMMAND...",
	"run a command from the host's files, with only this directory writable",
	"picket do -- sh -c 'cc hello.c && ./a.out'",
	0,
	ANY_NUMBER,
	.failure_status = STATUS_PICKET_FAILED,
	.flags = do_flags,
	.takes_policy = true,
	.run = run_do,
};
