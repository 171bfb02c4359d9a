/* The tools that run a command in the sandbox. */
#include <string.h>

#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/mcp/tool.h"
#include "runsc-compat/publish.h"
#include "runsc-compat/workspace/job.h"

#define TIMEOUT_DEFAULT 120
#define TIMEOUT_MAX 86400
#define OUTPUT_MAX (32 << 10) /* of each stream: what a model can take in */
#define READ_MAX (64 << 10)
#define DEPTH_MAX 32
#define PORT_MAX 65535

static int number_argument(struct call *call, const char *name, int64_t least, int64_t most,
			   int64_t *number)
{
	*number = node_signed(node_get(call->arguments, name), *number);
	if (*number < least || *number > most)
		return fail("\"%s\" must be from %ld to %ld", name, least, most);
	return 0;
}

/* So that no program takes it for a flag. */
static const char *path_argument(struct call *call)
{
	const char *path = node_string(node_get(call->arguments, "path"), ".");

	return arena_printf("%s%s", path[0] == '-' ? "./" : "", path);
}

static int run_in_sandbox(struct call *call, struct sandbox *sandbox, struct job *job)
{
	if (failure_status() ||
	    workspace_open(&call->context->workspace, &call->context->plan, sandbox))
		return -1;
	job->signals = call->context->signals;
	job->signal_cancels = true;
	job->timeout = job->timeout ?: TIMEOUT_DEFAULT * NS_PER_SECOND;
	job->capture_limit = job->capture_limit ?: OUTPUT_MAX;
	job_run(job, sandbox);
	call->failed = job->status;
	return 0;
}

static void add_text(struct call *call, const char *heading, const json_t *string)
{
	size_t length = json_string_length(string);

	if (!length)
		return;
	text_printf(&call->text, "%s", heading);
	text_append(&call->text, json_string_value(string), length);
	if (json_string_value(string)[length - 1] != '\n')
		text_printf(&call->text, "\n");
}

/* Gives what it printed, and then in words whatever else there is to know. */
static void report(struct call *call, const struct sandbox *sandbox, const struct job *job)
{
	json_t *result = job_to_json(job, sandbox), *denial;
	size_t i;

	add_text(call, "", json_object_get(result, "stdout"));
	add_text(call, "[stderr]\n", json_object_get(result, "stderr"));
	json_array_foreach(json_object_get(result, "denials"), i, denial)
		add_text(call, "[only the user can change the policy] ", denial);
	if (job->oom_killed)
		text_printf(&call->text,
			    "[a process was killed for passing the sandbox's memory limit]\n");
	if (job->timed_out)
		text_printf(
			&call->text,
			"[timed out after %ld s, and killed; raise timeout_seconds, or run it in the background]",
			job->timeout / NS_PER_SECOND);
	else if (job->error)
		text_printf(&call->text, "[%s]", job->error);
	else if (job->signal)
		text_printf(&call->text, "[killed by signal %d]", job->signal);
	else
		text_printf(&call->text, "[exit code %d]", job->status);
	call->structured = result;
}

/* For a command of a tool's own: if that went wrong, the report is the tool's result. */
static int run_helper(struct call *call, struct job *job)
{
	struct sandbox sandbox = SANDBOX_INIT;

	if (run_in_sandbox(call, &sandbox, job))
		return -1;
	if (call->failed)
		report(call, &sandbox, job);
	return 0;
}

static int run_command(struct call *call)
{
	static const char background_script[] =
		"log=$(mktemp /tmp/job-XXXXXX) || exit\n"
		"setsid \"$0\" -c \"$1\" >\"$log\" 2>&1 &\n"
		"echo \"Started as process group $!. Its output goes to $log; kill -- -$! stops it.\"";
	const char *shell = access("/bin/bash", X_OK) ? "sh" : "bash";
	const char *command = node_required_string(node_get(call->arguments, "command"));
	const char *foreground[] = { shell, "-c", command, NULL };
	const char *background[] = { shell, "-c", background_script, shell, command, NULL };
	const char *directory = node_string(node_get(call->arguments, "directory"), NULL);
	struct sandbox sandbox = SANDBOX_INIT;
	int64_t timeout = TIMEOUT_DEFAULT;

	if (number_argument(call, "timeout_seconds", 1, TIMEOUT_MAX, &timeout))
		return -1;
	if (directory && directory[0] != '/')
		directory = arena_printf("%s/%s", call->context->plan.config.process.directory,
					 directory);

	struct job job = {
		.arguments = node_bool(node_get(call->arguments, "background")) ? background
										: foreground,
		.directory = directory,
		.timeout = timeout * NS_PER_SECOND,
	};

	if (run_in_sandbox(call, &sandbox, &job))
		return -1;
	report(call, &sandbox, &job);
	return 0;
}

const struct tool tool_run = {
	"run",
	"Run a shell command in the sandbox, in the project's directory. Files and background processes last from one call to the next. Of long output, the start and the end are kept.",
	run_command,
	.parameters = {
		{ "command", "string", "The command line.", true },
		{ "directory", "string", "Where to run it, if not in the project's directory." },
		{ "timeout_seconds", "integer", "Kill it and all that it started after this long. The default is 120." },
		{ "background", "boolean", "Return at once, as for a server. The result names a file that gets its output." },
	},
};

static int read_file(struct call *call)
{
	int64_t offset = 0;

	if (number_argument(call, "offset", 0, INT64_MAX - READ_MAX, &offset))
		return -1;

	/* One byte more shows whether there is more. */
	const char *arguments[] = { "dd",
				    arena_printf("if=%s", path_argument(call)),
				    arena_printf("skip=%ld", offset),
				    arena_printf("count=%d", READ_MAX + 1),
				    "bs=64k",
				    "iflag=skip_bytes,count_bytes",
				    "status=none",
				    NULL };
	struct job job = { arguments, .capture_limit = READ_MAX + 1 };

	if (run_helper(call, &job) || call->failed)
		return failure_status();

	size_t size = min_t(uint64_t, job.output.total, READ_MAX);

	/* Stops before a UTF-8 character that would be cut in two. */
	while (size < job.output.total && size > READ_MAX - 3 &&
	       (job.output.bytes[size] & 0xc0) == 0x80)
		size--;
	text_append(&call->text, job.output.bytes, size);
	if (size < job.output.total)
		text_printf(&call->text, "\n[the file goes on; read the rest with offset %ld]",
			    offset + size);
	return 0;
}

const struct tool tool_read_file = {
	"read_file",
	"Read a text file in the sandbox, 64 KiB at a time.",
	read_file,
	.read_only = true,
	.parameters = {
		{ "path", "string", "Absolute, or relative to the project.", true },
		{ "offset", "integer", "The byte to start at." },
	},
};

static int write_file(struct call *call)
{
	static const char script[] = "mkdir -p \"$(dirname \"$1\")\" && cat >\"$1\"";
	const json_t *content = node_get(call->arguments, "content").value;
	const char *path = path_argument(call);
	const char *arguments[] = { "sh", "-c", script, "write_file", path, NULL };
	struct job job = { arguments, .input = memory_file(json_string_value(content),
							   json_string_length(content)) };

	if (job.input < 0)
		return fail_errno("cannot hold the content");
	if (run_helper(call, &job) || call->failed)
		return failure_status();
	text_printf(&call->text, "Wrote %zu bytes to %s.", json_string_length(content), path);
	return 0;
}

const struct tool tool_write_file = {
	"write_file",
	"Create or replace a file in the sandbox, and any directory that it needs.",
	write_file,
	.parameters = {
		{ "path", "string", "Absolute, or relative to the project.", true },
		{ "content", "string", "All of its text.", true },
	},
};

static int list_files(struct call *call)
{
	int64_t depth = 1;

	if (number_argument(call, "depth", 1, DEPTH_MAX, &depth))
		return -1;

	const char *arguments[] = { "find",	   arena_printf("%s/", path_argument(call)),
				    "-mindepth",   "1",
				    "-maxdepth",   arena_printf("%ld", depth),
				    "-type",	   "d",
				    "-printf",	   "%P/\\n",
				    "-o",	   "-type",
				    "l",	   "-printf",
				    "%P -> %l\\n", "-o",
				    "-printf",	   "%P (%s bytes)\\n",
				    NULL };
	struct job job = { arguments };

	if (run_helper(call, &job) || call->failed)
		return failure_status();
	add_text(call, "", capture_to_json(&job.output));
	if (!job.output.total)
		text_printf(&call->text, "[the directory is empty]");
	return 0;
}

const struct tool tool_list_files = {
	"list_files",
	"List a directory in the sandbox.",
	list_files,
	.read_only = true,
	.parameters = {
		{ "path", "string", "Absolute, or relative to the project, which is the default." },
		{ "depth", "integer", "How many levels to show. The default is 1." },
	},
};

static int publish(struct call *call)
{
	/* A server that has just been started gets a few seconds. 0A is the state LISTEN. */
	static const char await_listener[] =
		"for try in $(seq 30); do grep -qs \":$1 0*:0000 0A\" /proc/net/tcp /proc/net/tcp6 && exit; sleep 0.1; done; exit 1";
	struct sandbox sandbox = SANDBOX_INIT;
	int64_t port = 0;

	if (number_argument(call, "port", 1, PORT_MAX, &port))
		return -1;

	const char *arguments[] = {
		"sh", "-c", await_listener, "publish_port", arena_printf("%04lX", port), NULL
	};
	struct job job = { arguments };

	if (run_in_sandbox(call, &sandbox, &job))
		return -1;
	if (job.error)
		return fail("%s", job.error);
	if (job.status)
		return fail(
			"nothing in the sandbox listens on port %ld; start the server with `run` in the background, or read its output to see why it ended",
			port);

	int host_port = publish_port(sandbox.control, arena_printf("0:%ld", port));

	if (host_port < 0)
		return -1;

	const char *url = arena_printf("http://127.0.0.1:%d/", host_port);

	text_printf(&call->text, "Port %ld is reachable on the user's machine at %s", port, url);
	call->structured = json_pack("{si ss}", "host_port", host_port, "url", url);
	return 0;
}

const struct tool tool_publish_port = {
	"publish_port",
	"Let the user reach a TCP server that runs in the sandbox, at a free port on their machine's loopback address.",
	publish,
	.parameters = { { "port", "integer", "The port that the server listens on.", true } },
};
