/* state, wait and list. */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/options.h"
#include "runsc-compat/workspace/lifetime.h"

static const char *format = "table";
static bool quiet;

static int run_state(char **operands)
{
	struct container container;

	if (container_load(&container, operands[0]))
		return -1;
	return document_print(container_state(&container, container_status(&container)), true);
}

static int run_wait(char **operands)
{
	struct container container;

	if (container_load(&container, operands[0]))
		return -1;
	if (container_status(&container) == CONTAINER_CREATING)
		return fail("container %s is still being created; try again", container.id);
	return document_print(
		json_pack("{ss si}", "id", container.id, "exitStatus", container_wait(&container)),
		false);
}

static const char *text_of(json_t *state, const char *key)
{
	return json_string_value(json_object_get(state, key));
}

static void print_table(json_t *states)
{
	int id_width = 2;
	json_t *state;
	size_t i;

	json_array_foreach(states, i, state)
		id_width = max(id_width, (int)strlen(text_of(state, "id")));
	if (!quiet)
		printf("%-*s  %-8s %-9s %-31s %s\n", id_width, "ID", "PID", "STATUS", "CREATED",
		       "BUNDLE");
	json_array_foreach(states, i, state) {
		if (quiet) {
			puts(text_of(state, "id"));
			continue;
		}
		printf("%-*s  %-8lld %-9s %-31s ", id_width, text_of(state, "id"),
		       json_integer_value(json_object_get(state, "pid")), text_of(state, "status"),
		       text_of(state, "created"));
		print_line_as_text(text_of(state, "bundle"));
	}
}

void print_line_as_text(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		printf(*at < ' ' || *at > '~' ? "\\x%02x" : "%c", *at);
	putchar('\n');
}

int format_is_json(const char *name)
{
	if (strcmp(name, "table") != 0 && strcmp(name, "json") != 0)
		return fail("--format cannot be \"%s\"; use table or json", name);
	return !strcmp(name, "json");
}

static void add_state(json_t *states, const char *id)
{
	struct container container;

	if (id[0] == '.')
		return;
	if (container_load(&container, id))
		failure_to_warning();
	else
		json_array_append_new(states,
				      container_state(&container, container_status(&container)));
	container_close(&container);
}

static int run_list(char **operands)
{
	json_auto_t *states = json_array();
	struct dirent **entries = NULL;
	int json = format_is_json(format);
	int count = json < 0 ? 0 : scandir(options.root, &entries, NULL, alphasort);

	if (json < 0 || (count < 0 && errno != ENOENT))
		return fail_errno("cannot read %s", options.root);
	for (int i = 0; i < count; i++) {
		add_state(states, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	workspace_list_stopped(states);
	if (json && !quiet)
		return document_print(json_incref(states), false);
	print_table(states);
	return 0;
}

const struct command command_state = {
	"state",	  "ID", "print a container's state as JSON", "picket state web", 1, 1,
	.run = run_state,
};

const struct command command_wait = {
	"wait",
	"ID",
	"wait for a container to end, and print its status as JSON",
	"picket wait web",
	1,
	1,
	.run = run_wait,
};

static const struct flag list_flags[] = {
	{ "format", .text = &format, "FORMAT", "table or json", .letter = 'f' },
	{ "quiet", .on = &quiet, .help = "print only the ids", .letter = 'q' },
	{ 0 },
};

const struct command command_list = {
	"list",
	"",
	"list the containers under --root",
	"picket --root /run/docker/runtime-runc/moby list",
	0,
	0,
	.flags = list_flags,
	.run = run_list,
};
