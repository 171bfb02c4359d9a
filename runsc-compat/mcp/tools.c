/* Describing tools, and checking a call against the description. */
#include <string.h>

#include "host/failure.h"
#include "runsc-compat/mcp/tool.h"
#include "runsc-compat/workspace/capture.h"

static const struct tool *const tools[] = {
	&tool_run,  &tool_read_file,	&tool_write_file, &tool_list_files,
	&tool_diff, &tool_publish_port, &tool_reset,
};

static json_t *describe_tool(const struct tool *tool)
{
	json_t *properties = json_object(), *required = json_array();

	for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
		json_object_set_new(properties, parameter->name,
				    json_pack("{ss ss}", "type", parameter->type, "description",
					      parameter->description));
		if (parameter->required)
			json_array_append_new(required, json_string(parameter->name));
	}
	return json_pack("{ss ss s{ss so so sb} s{sb}}", "name", tool->name, "description",
			 tool->description, "inputSchema", "type", "object", "properties",
			 properties, "required", required, "additionalProperties", false,
			 "annotations", "readOnlyHint", tool->read_only);
}

json_t *tools_list(void)
{
	json_t *list = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
		json_array_append_new(list, describe_tool(tools[i]));
	return json_pack("{so}", "tools", list);
}

const struct tool *tool_find(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(tools); i++)
		if (!strcmp(tools[i]->name, name))
			return tools[i];
	return NULL;
}

static bool has_type(const json_t *value, const char *type)
{
	return !strcmp(type, json_is_string(value)    ? "string"
			     : json_is_integer(value) ? "integer"
			     : json_is_boolean(value) ? "boolean"
						      : "");
}

static bool has_parameter(const struct tool *tool, const char *name)
{
	for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
		if (!strcmp(parameter->name, name))
			return true;
	return false;
}

static int check_arguments(const struct tool *tool, json_t *arguments)
{
	const char *name;
	json_t *value;

	json_object_foreach(arguments, name, value)
		if (!has_parameter(tool, name))
			return fail("%s has no argument \"%.80s\"", tool->name, name);
	for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
		value = json_object_get(arguments, parameter->name);
		if (value && !json_is_null(value) ? !has_type(value, parameter->type)
						  : parameter->required)
			return fail("%s needs \"%s\" to be of type %s", tool->name, parameter->name,
				    parameter->type);
	}
	return 0;
}

json_t *tool_call(const struct tool *tool, struct tool_context *context, json_t *arguments)
{
	struct call call = { context, { arguments, tool->name } };

	if (check_arguments(tool, arguments) || tool->run(&call)) {
		text_printf(&call.text, "%s", failure_message());
		call.failed = true;
	}
	return json_pack("{s[{ss so}] so* sb}", "content", "type", "text", "text",
			 json_text(call.text.bytes, call.text.length), "structuredContent",
			 call.structured, "isError", call.failed);
}
