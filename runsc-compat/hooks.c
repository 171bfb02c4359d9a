#include "runsc-compat/hooks.h"

#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/control.h"
#include "runsc-compat/host_process.h"

const struct named_value hook_names[] = {
	{ "prestart", CONTAINER_CREATING },
	{ "createRuntime", CONTAINER_CREATING },
	{ "createContainer", CONTAINER_CREATING },
	{ "startContainer", CONTAINER_CREATED },
	{ "poststart", CONTAINER_RUNNING },
	{ "poststop", CONTAINER_STOPPED },
	{ 0 },
};

struct hook {
	const char *path;
	struct strings arguments, environment;
	int timeout_seconds;
};

static bool read_hook(struct node node, struct hook *hook)
{
	*hook = (struct hook){
		.path = node_required_string(node_get(node, "path")),
		.arguments = node_strings(node_get(node, "args")),
		.environment = node_strings(node_get(node, "env")),
		.timeout_seconds = min_t(int64_t, node_u32(node_get(node, "timeout"), 0), INT_MAX),
	};
	if (hook->path[0] != '/')
		node_complain(node_get(node, "path"), "must be an absolute path");
	return hook->arguments.count || !strings_add(&hook->arguments, hook->path);
}

int hooks_check(struct node hooks)
{
	struct hook hook;

	for (const struct named_value *point = hook_names; point->name; point++) {
		struct node list = node_get(hooks, point->name);

		for (size_t i = 0; i < node_length(list) && !failure_message(); i++)
			read_hook(node_at(list, i), &hook);
	}
	return failure_status();
}

static int run_on_host(const struct hook *hook, const char *what, int input, int output)
{
	return host_command_run(&(struct host_command){
		.what = what,
		.path = hook->path,
		.arguments = hook->arguments.items,
		.environment = hook->environment.items ?: (const char *const *)environ,
		.input = input,
		.output = output,
		.timeout_seconds = hook->timeout_seconds,
	});
}

/* Its path is the container's, so it runs as `picket exec` would. Hanging up on it ends it. */
static int run_as_guest(const struct container *container, struct hook *hook, const char *what,
			int input, int output)
{
	struct stdio stdio = { .fds = { input, output, output }, .count = 3 };
	struct process_config process = { 0 };

	if (config_read_process(container->process, &process))
		return -1;
	process.arguments = hook->arguments;
	process.arguments.items[0] = hook->path;
	process.environment = hook->environment;

	scoped_close int control = container_connect(container);
	scoped_close int replies = control < 0 ? -1 : control_exec(control, &process, &stdio);
	struct timespec timeout = { hook->timeout_seconds };

	if (replies < 0 || reply_await(replies, "the sandbox") < 0)
		return -1;
	if (timeout.tv_sec && !ppoll(&(struct pollfd){ replies, POLLIN }, 1, &timeout, NULL))
		return fail("%s: %s ran past its timeout of %ld s", what, hook->path,
			    timeout.tv_sec);

	int status = reply_await(replies, "the sandbox");

	return status ? fail("%s: %s: exit status %d", what, hook->path, status) : 0;
}

static void add_output_to_failure(int output)
{
	scoped_free char *cause = strdup(failure_message());
	char said[400] = "";

	if (!cause || pread(output, said, sizeof(said) - 1, 0) <= 0)
		return;
	for (char *end = strchr(said, '\0'); end > said && end[-1] == '\n';)
		*--end = '\0';
	failure_clear();
	failure_record("%s: %s", cause, said);
}

static int run_hook(const struct container *container, enum hook_point point, struct node node)
{
	json_auto_t *state = container_state(container, hook_names[point].value);
	scoped_free char *text = json_dumps(state, JSON_COMPACT);
	scoped_close int input = text ? memory_file(text, strlen(text)) : -1;
	scoped_close int output = memory_file("", 0);
	const char *what = arena_printf("error running %s", node.place);
	struct hook hook;

	if (input < 0 || output < 0 || !what || !read_hook(node, &hook))
		return fail_errno("cannot prepare %s", node.place);
	if (point == HOOK_START_CONTAINER ? !run_as_guest(container, &hook, what, input, output)
					  : !run_on_host(&hook, what, input, output))
		return 0;
	add_output_to_failure(output);
	return -1;
}

int hooks_run(const struct container *container, enum hook_point point)
{
	struct node list = node_get(container->hooks, hook_names[point].name);
	bool failed_before = failure_message();

	for (size_t i = 0; i < node_length(list); i++) {
		if (!run_hook(container, point, node_at(list, i)))
			continue;
		if (point < HOOK_POSTSTART)
			return -1;
		if (!failed_before)
			failure_to_warning();
	}
	return 0;
}
