/*
 * ps: a container's processes. The sentry says which stub runs each. Its word only chooses among
 * its own children, so it cannot make an engine show a stranger.
 */
#include <dirent.h>
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"
#include "runsc-compat/host_process.h"

#define PROCESSES_MAX (1 << 22)
#define STUB_DEPTH_MAX 4

static const char *format = "table";

DEFINE_CLEANUP(DIR, closedir)

static bool is_stub_of(pid_t pid, pid_t gofer)
{
	struct host_process process = { .parent = pid };

	for (int depth = 1; depth <= STUB_DEPTH_MAX && !host_process_read(process.parent, &process);
	     depth++)
		if (process.parent == gofer)
			return depth > 1;
	return false;
}

/* An object that gives each stub's host pid for its pid in the sentry's namespace. */
static json_t *find_stubs(pid_t gofer)
{
	scoped(closedir) DIR *proc = opendir("/proc");
	json_t *stubs = json_object();
	char inner[16];

	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || !is_stub_of(pid, gofer))
			continue;
		snprintf(inner, sizeof(inner), "%d", host_process_inner_pid(pid));
		json_object_set_new(stubs, inner, json_integer(pid));
	}
	return stubs;
}

/* A paused sentry cannot be asked, so every stub is listed. */
static int print_stubs(json_t *stubs)
{
	json_t *pids = json_array(), *pid;
	const char *inner;

	json_object_foreach(stubs, inner, pid)
		json_array_append(pids, pid);
	return document_print(pids, false);
}

static int print_guests(int replies, json_t *stubs, bool json)
{
	json_auto_t *pids = json_array();
	struct control_reply reply;
	char inner[16];

	if (!json)
		printf("%-10s %7s %7s %9s %s\n", "UID", "PID", "PPID", "HOST-PID", "CMD");
	for (int i = 0; i < PROCESSES_MAX && !reply_receive(replies, "the container", &reply) &&
			reply.kind == CONTROL_PROCESS;
	     i++) {
		snprintf(inner, sizeof(inner), "%d", reply.stub_pid);

		json_t *pid = json_object_get(stubs, inner);

		json_array_append(pids, pid);
		if (json)
			continue;
		printf("%-10u %7d %7d %9lld ", reply.uid, reply.value, reply.parent,
		       json_integer_value(pid));
		print_line_as_text(reply.text);
	}
	return failure_status() ?: json ? document_print(json_incref(pids), false) : 0;
}

static int run_ps(char **operands)
{
	int json = format_is_json(format);
	struct container container;

	if (json < 0 || container_load_live(&container, operands[0]))
		return -1;

	json_auto_t *stubs = find_stubs(container.pid);

	if (container_status(&container) == CONTAINER_PAUSED)
		return json ? print_stubs(stubs)
			    : fail("container %s is paused; resume it, or use --format json",
				   container.id);

	scoped_close int control = container_connect(&container);
	scoped_close int replies =
		control < 0
			? -1
			: control_ask(control, (struct control_request){ .kind = CONTROL_LIST });

	return replies < 0 ? -1 : print_guests(replies, stubs, json);
}

static const struct flag ps_flags[] = {
	{ "format", .text = &format, "FORMAT", "table, or json for the host's pids",
	  .letter = 'f' },
	{ 0 },
};

const struct command command_ps = {
	"ps",
	"ID",
	"list the processes in a container",
	"picket ps web",
	1,
	1,
	.flags = ps_flags,
	.run = run_ps,
};
