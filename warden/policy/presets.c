/* Presets: the rules that one well-known program needs. */
#include <string.h>

#include "warden/policy/builder.h"

#define WORDS(...)                \
	(const char *const[])     \
	{                         \
		__VA_ARGS__, NULL \
	}
#define BLANKS " \t\r"

const struct preset policy_presets[] = {
	{ "claude", "Claude Code's own sandbox cannot nest: leave \"sandbox\" off in its settings.",
	  .hosts = WORDS("api.anthropic.com:443", "console.anthropic.com:443",
			 "platform.claude.com:443", "claude.ai:443"),
	  "ANTHROPIC_API_KEY", ".claude", "CLAUDE_CONFIG_DIR" },
	{ "codex", "Codex's own sandbox cannot nest: run codex --sandbox danger-full-access.",
	  .hosts = WORDS("api.openai.com:443", "auth.openai.com:443", "chatgpt.com:443"),
	  "OPENAI_API_KEY", ".codex", "CODEX_HOME" },
	{ "gemini", "Gemini's own sandbox cannot nest: run it without --sandbox.",
	  .hosts = WORDS("generativelanguage.googleapis.com:443", "cloudcode-pa.googleapis.com:443",
			 "oauth2.googleapis.com:443"),
	  "GEMINI_API_KEY", ".gemini" },
	{ "npm", .variables = WORDS("npm_config_registry", "NPM_CONFIG_REGISTRY"),
	  WORDS("~/.npmrc", "/usr/local/etc/npmrc", "/etc/npmrc"), "registry" },
	{ "pip", .variables = WORDS("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"),
	  WORDS("~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf"), "index-url" },
	{ "go", .variables = WORDS("GOPROXY"), WORDS("~/.config/go/env"), "GOPROXY" },
	{ "cargo", .variables = (const char *const[]){ NULL }, WORDS("~/.cargo/config.toml"),
	  "registry", .shares_files = true },
	{ NULL },
};

static int set(struct builder *builder, const char *flag, const char *value)
{
	return builder_set(builder, setting_by_flag(flag), value);
}

/* The login is the sandbox's own. The user's real one, with its hooks and settings, stays outside.
 */
static int keep_login(struct builder *builder, const struct preset *preset)
{
	struct policy_rule rule = {
		RULE_WRITE,
		.text = builder_printf(builder, "%s/%s", builder->policy->home, preset->login),
		.source = builder_printf(builder, "%s/logins-v1/%s",
					 builder->request->state_directory, preset->name),
	};

	if (!rule.source || builder_add_rule(builder, rule))
		return -1;
	if (!preset->login_variable)
		return 0;
	return set(builder, "env",
		   builder_printf(builder, "%s=%s", preset->login_variable, rule.text));
}

static int add_agent(struct builder *builder, const struct preset *preset)
{
	const char *key = getenv(preset->key_variable);

	for (const char *const *host = preset->hosts; *host; host++)
		if (set(builder, "allow-host", *host))
			return -1;
	if (builder->policy->for_container)
		return 0;
	if (key && key[0] &&
	    set(builder, "secret",
		builder_printf(builder, "%s=%s", preset->key_variable, preset->hosts[0])))
		return -1;
	return keep_login(builder, preset);
}

struct registry_search {
	struct builder *builder;
	const struct preset *preset;
	bool found, has_main;
};

/* `url` is not terminated. Any user name and password in it stay outside. */
static int add_registry(struct registry_search *search, const char *url, size_t length,
			bool is_main)
{
	struct builder *builder = search->builder;
	const char *host = strchr(url, ':') + strlen("://"), *end = url + length;
	const char *at = memrchr(host, '@', end - host);
	bool secure = url[strlen("http")] == 's';

	host = at ? at + 1 : host;

	const char *path = memchr(host, '/', end - host) ?: end;
	bool has_port = memchr(host, ':', path - host) && path[-1] != ']';

	search->found = true;
	if (set(builder, "allow-host",
		builder_printf(builder, "%.*s%s", (int)(path - host), host,
			       has_port ? ""
			       : secure ? ":443"
					: ":80")))
		return -1;
	if (!is_main || search->has_main || !search->preset->variables[0])
		return 0;
	search->has_main = true;
	return set(builder, "env",
		   builder_printf(builder, "%s=%s://%.*s", search->preset->variables[0],
				  secure ? "https" : "http", (int)(end - host), host));
}

static int add_registries(struct registry_search *search, const char *text, bool is_main)
{
	while ((text = strstr(text, "http"))) {
		size_t length = strcspn(text, BLANKS "\"',|");

		if ((!strncmp(text, "http://", strlen("http://")) ||
		     !strncmp(text, "https://", strlen("https://"))) &&
		    add_registry(search, text, length, is_main))
			return -1;
		text += length;
	}
	return 0;
}

/* All four tools write KEY = VALUE on a line. */
static int search_lines(struct registry_search *search, char *content)
{
	const char *wanted = search->preset->key;

	for (char *line; (line = strsep(&content, "\n"));) {
		const char *key = line + strspn(line, BLANKS), *value = strchr(key, '=');
		size_t length = strcspn(key, BLANKS "="), suffix = strlen(wanted);

		if (!value || strchr("#;", key[0]) || length < suffix ||
		    memcmp(key + length - suffix, wanted, suffix) != 0)
			continue;
		if (add_registries(search, value, length == suffix))
			return -1;
	}
	return 0;
}

static int search_file(struct registry_search *search, const char *name)
{
	struct builder *builder = search->builder;
	const char *path = builder_absolute_path(builder, name);
	char *content;
	size_t length;

	/* A container's "~" is no place on the host. */
	if (builder->policy->for_container && name[0] == '~')
		return 0;
	if (builder_read(builder, path, &content, &length))
		return -1;
	if (!content)
		return 0;

	int result = search_lines(search, content);

	/* These files hold tokens too, and the gofer inherits this memory. */
	explicit_bzero(content, length);
	return result || !search->preset->shares_files ? result : set(builder, "read", path);
}

static int add_package_manager(struct builder *builder, const struct preset *preset)
{
	struct registry_search search = { builder, preset };

	for (const char *const *variable = preset->variables; *variable; variable++)
		if (add_registries(&search, getenv(*variable) ?: "", !strstr(*variable, "EXTRA")))
			return -1;
	for (const char *const *file = preset->files; *file; file++)
		if (search_file(&search, *file))
			return -1;
	if (search.found)
		return 0;
	return builder_warn(builder,
			    "preset %s allows nothing, since your configuration names no "
			    "registry; set %s in %s, or use --allow-host",
			    preset->name, preset->key, preset->files[0]);
}

static int fail_unknown(struct builder *builder, const char *name)
{
	struct policy_words names = { 0 };

	for (const struct preset *preset = policy_presets; preset->name; preset++)
		if (builder_add_word(builder, &names, preset->name))
			return -1;
	return builder_fail_choice(builder, "preset", name, &names);
}

int apply_preset(struct builder *builder, const struct setting *setting, const char *name)
{
	struct policy_words *applied = &builder->policy->presets;
	const struct preset *preset = policy_presets;
	const char *origin = builder->origin;

	while (preset->name && strcmp(preset->name, name) != 0)
		preset++;
	if (!preset->name)
		return fail_unknown(builder, name);
	for (size_t i = 0; i < applied->count; i++)
		if (applied->items[i] == preset->name)
			return 0;
	builder->origin = builder_printf(builder, ORIGIN_PRESET "%s", name);
	if (!builder->origin || builder_add_word(builder, applied, preset->name) ||
	    (preset->hosts ? add_agent(builder, preset) : add_package_manager(builder, preset)))
		return -1;
	builder->origin = origin;
	return 0;
}
