/*
 * Messages are JSON-RPC, one to a line. Each call of a tool runs in a worker process, so that calls
 * overlap, one can be cancelled with a signal, and nothing piles up in the server. Only the server
 * writes to the client: a worker leaves its reply in a memory file.
 */
#include "runsc-compat/mcp/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/text.h"
#include "host/failure.h"
#include "host/files.h"

#define WORKERS_MAX 32
#define CHUNK_SIZE 65536

enum rpc_error {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_INVALID_PARAMETERS = -32602,
	RPC_INTERNAL_ERROR = -32603,
};

/* The newest is first. */
static const char *const protocol_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
						 "2024-11-05" };

struct worker {
	pid_t pid; /* 0 for a free slot */
	json_t *id;
	int reply;
	bool cancelled;
};

struct server {
	struct tool_context *context;
	struct worker workers[WORKERS_MAX];
	struct text line;
	bool line_too_long, input_ended, done;
};

static void send_message(struct server *server, json_t *id, const char *key, json_t *value)
{
	if (document_print(json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", id, key, value), false))
		server->done = true;
}

static void send_error(struct server *server, json_t *id, enum rpc_error code, const char *message)
{
	send_message(server, id, "error", json_pack("{si ss}", "code", code, "message", message));
}

static json_t *initialize(const struct server *server, const json_t *parameters)
{
	const char *wanted = json_string_value(json_object_get(parameters, "protocolVersion"));
	const char *version = protocol_versions[0];

	for (size_t i = 0; wanted && i < ARRAY_SIZE(protocol_versions); i++)
		if (!strcmp(wanted, protocol_versions[i]))
			version = wanted;
	return json_pack(
		"{ss s{s{}} s{ss ss} so}", "protocolVersion", version, "capabilities", "tools",
		"serverInfo", "name", "picket", "version", PICKET_VERSION, "instructions",
		json_sprintf(
			"These tools work in the Linux sandbox \"%s\", on the project in %s. Its policy is fixed: if something is denied, tell the user.",
			server->context->workspace.name, server->context->workspace.project));
}

static _Noreturn void worker_main(struct server *server, const struct tool *tool, json_t *arguments,
				  int reply)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	for (struct worker *other = server->workers; other < server->workers + WORKERS_MAX; other++)
		if (other->pid)
			close(other->reply);
	_exit(detach_stdio(true) ||
	      json_dumpfd(tool_call(tool, server->context, arguments), reply, JSON_COMPACT));
}

static struct worker *find_worker(struct server *server, pid_t pid)
{
	for (struct worker *worker = server->workers; worker < server->workers + WORKERS_MAX;
	     worker++)
		if (worker->pid == pid)
			return worker;
	return NULL;
}

static void call_tool(struct server *server, json_t *id, const json_t *parameters)
{
	const struct tool *tool = tool_find(json_string_value(json_object_get(parameters, "name")));
	json_t *arguments = json_object_get(parameters, "arguments");
	struct worker *worker = find_worker(server, 0);

	if (!tool || (arguments && !json_is_object(arguments))) {
		send_error(server, id, RPC_INVALID_PARAMETERS,
			   "name a tool from tools/list, and give its arguments as an object");
		return;
	}

	scoped_close int reply = memfd_create("reply", MFD_CLOEXEC);
	pid_t pid = worker && reply >= 0 ? fork() : -1;

	if (pid == 0)
		worker_main(server, tool, arguments, reply);
	if (pid < 0)
		send_error(server, id, RPC_INTERNAL_ERROR,
			   "too many calls are under way; wait for one");
	else
		*worker = (struct worker){ pid, json_incref(id), take_fd(&reply) };
}

static void cancel(struct worker *worker)
{
	worker->cancelled = true;
	kill(worker->pid, SIGTERM);
}

static void cancel_request(struct server *server, const json_t *id)
{
	for (struct worker *worker = server->workers; worker < server->workers + WORKERS_MAX;
	     worker++)
		if (worker->pid && json_equal(worker->id, id))
			cancel(worker);
}

static void finish_worker(struct server *server, struct worker *worker)
{
	scoped_close int reply = worker->reply;
	json_auto_t *id = worker->id;
	FILE *file = lseek(reply, 0, SEEK_SET) ? NULL : fdopen(take_fd(&reply), "r");
	json_auto_t *result = file ? json_loadf(file, JSON_ALLOW_NUL, NULL) : NULL;

	if (file)
		fclose(file);
	worker->pid = 0;
	if (worker->cancelled)
		return;
	if (result)
		send_message(server, id, "result", json_incref(result));
	else
		send_error(server, id, RPC_INTERNAL_ERROR,
			   "the call was killed before it had a result");
}

static void answer(struct server *server, json_t *id, const char *method, const json_t *parameters)
{
	if (!strcmp(method, "initialize"))
		send_message(server, id, "result", initialize(server, parameters));
	else if (!strcmp(method, "ping"))
		send_message(server, id, "result", json_object());
	else if (!strcmp(method, "tools/list"))
		send_message(server, id, "result", tools_list());
	else if (!strcmp(method, "tools/call"))
		call_tool(server, id, parameters);
	else
		send_error(server, id, RPC_NO_METHOD, "this server has only tools");
}

static void take_message(struct server *server, const char *line, size_t length)
{
	json_auto_t *message = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
	const char *method = json_string_value(json_object_get(message, "method"));
	const json_t *parameters = json_object_get(message, "params");
	json_t *id = json_object_get(message, "id");

	if (!message)
		send_error(server, NULL, RPC_PARSE_ERROR, "a message is one line of JSON");
	else if (!method)
		send_error(server, id, RPC_INVALID_REQUEST,
			   "a message is one object with a method");
	else if (id)
		answer(server, id, method, parameters);
	else if (!strcmp(method, "notifications/cancelled"))
		cancel_request(server, json_object_get(parameters, "requestId"));
}

static void end_line(struct server *server)
{
	const struct text *line = &server->line;

	if (server->line_too_long || line->failed)
		send_error(server, NULL, RPC_INVALID_REQUEST, "a message may have 16 MiB at most");
	else if (line->length && strspn(line->bytes, " \t\r") < line->length)
		take_message(server, line->bytes, line->length);
	text_release(&server->line);
	server->line = (struct text){ 0 };
	server->line_too_long = false;
}

static void take_input(struct server *server)
{
	static char chunk[CHUNK_SIZE];
	ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));

	server->input_ended = !size || (size < 0 && errno != EAGAIN);
	for (const char *next = chunk; next < chunk + size;) {
		const char *newline = memchr(next, '\n', chunk + size - next);
		size_t length = (newline ?: chunk + size) - next;

		server->line_too_long |= server->line.length + length > DOCUMENT_SIZE_MAX;
		if (!server->line_too_long)
			text_append(&server->line, next, length);
		if (newline)
			end_line(server);
		next += length + 1;
	}
}

static void take_signal(struct server *server)
{
	struct signalfd_siginfo info;

	if (read(server->context->signals, &info, sizeof(info)) == sizeof(info))
		server->done |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT ||
				info.ssi_signo == SIGHUP;
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
		struct worker *worker = find_worker(server, pid);

		if (worker)
			finish_worker(server, worker);
	}
}

static bool has_work(const struct server *server)
{
	bool busy = false;

	for (size_t i = 0; i < WORKERS_MAX; i++)
		busy |= server->workers[i].pid != 0;
	return !server->done && (busy || !server->input_ended);
}

int server_run(struct tool_context *context)
{
	struct server server = { context };

	while (has_work(&server)) {
		struct pollfd events[] = {
			{ server.input_ended ? -1 : STDIN_FILENO, POLLIN },
			{ context->signals, POLLIN },
			{ STDOUT_FILENO, 0 }, /* tells when nobody reads it any more */
		};

		poll(events, ARRAY_SIZE(events), -1);
		server.done = events[2].revents;
		if (events[1].revents)
			take_signal(&server);
		if (events[0].revents)
			take_input(&server);
	}
	for (struct worker *worker = server.workers; worker < server.workers + WORKERS_MAX;
	     worker++) {
		if (!worker->pid)
			continue;
		cancel(worker);
		waitpid(worker->pid, NULL, 0);
		finish_worker(&server, worker);
	}
	text_release(&server.line);
	return failure_status();
}
