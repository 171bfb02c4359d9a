/* All that a policy can say. The keys of a file and the flags both come from the one table. */
#include <string.h>

#include "base/log.h"
#include "warden/policy/builder.h"
#include "warden/policy/hosts.h"

#define APPROVAL_SECONDS_MAX 86400
#define VARIABLE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

/* Notes what was wanted, and says whether it must be left out. */
static bool lacks_trust(struct builder *builder)
{
	if (builder->untrusted && !builder->first_ignored)
		builder->first_ignored = builder->origin;
	return builder->untrusted;
}

/* Sets `*tight` by one of two words. Only the first is within an untrusted file's power. */
static int choose(struct builder *builder, const struct setting *setting, const char *value,
		  const char *words[2], bool *tight)
{
	if (!strcmp(value, words[0]))
		*tight = true;
	else if (strcmp(value, words[1]) != 0)
		return builder_fail_choice(builder, setting->flag, value,
					   &(struct policy_words){ words, 2 });
	else if (*tight && !lacks_trust(builder))
		*tight = false;
	return 0;
}

static int apply_mode(struct builder *builder, const struct setting *setting, const char *value)
{
	return choose(builder, setting, value, (const char *[]){ "read-only", "workspace-write" },
		      &builder->policy->read_only);
}

static int apply_network(struct builder *builder, const struct setting *setting, const char *value)
{
	bool closed = !builder->policy->network_open;
	int result = choose(builder, setting, value, (const char *[]){ "rules", "open" }, &closed);

	builder->policy->network_open = !closed;
	return result;
}

static int parse_host(struct builder *builder, struct host_pattern *pattern, const char *text)
{
	host_name name;
	const char *complaint = host_pattern_parse(pattern, name, text);

	if (complaint)
		return builder_fail(builder, "\"%.80s\" %s", text, complaint);
	if (!pattern->name)
		return 0;
	pattern->name = builder_printf(builder, "%s", name);
	return pattern->name ? 0 : -1;
}

int builder_add_host(struct builder *builder, const struct setting *setting, const char *host,
		     struct policy_rule rule)
{
	rule.kind = RULE_HOST;
	rule.verdict = setting->verdict;
	rule.text = builder_printf(builder, "%s", host);
	if (parse_host(builder, &rule.host, host))
		return -1;
	rule.only_tightens = rule.verdict != POLICY_DENY && lacks_trust(builder);
	return rule.only_tightens && rule.verdict == POLICY_ALLOW ? 0
								  : builder_add_rule(builder, rule);
}

static int apply_host(struct builder *builder, const struct setting *setting, const char *value)
{
	return builder_add_host(builder, setting, value, (struct policy_rule){ 0 });
}

/* The length of the NAME in NAME or NAME=..., or 0. */
static size_t variable_length(const char *text)
{
	size_t length = strspn(text, VARIABLE_LETTERS);

	return !text[length] || text[length] == '=' ? length : 0;
}

static int apply_variable(struct builder *builder, const struct setting *setting, const char *value)
{
	if (!variable_length(value))
		return builder_fail(builder,
				    "\"%.*s\" is not a variable's name; write NAME or NAME=VALUE",
				    (int)strcspn(value, "="), value);
	return builder_add_rule(
		builder,
		(struct policy_rule){ RULE_ENV, .text = builder_printf(builder, "%s", value) });
}

/* What follows the "=" is not repeated in a complaint: it may be the secret, given by mistake. */
static int apply_secret(struct builder *builder, const struct setting *setting, const char *value)
{
	size_t length = variable_length(value);
	char *name = builder_allocate(builder, sizeof(host_name));
	struct policy_rule rule = {
		RULE_SECRET,
		.text = builder_printf(builder, "%s", value),
		.variable = builder_printf(builder, "%.*s", (int)length, value),
	};

	if (!name || !rule.variable)
		return -1;
	if (!length || !value[length] || host_pattern_parse(&rule.host, name, value + length + 1))
		return builder_fail(builder,
				    "write a secret as VARIABLE=HOST[:PORT], with its value in "
				    "that variable of your environment");
	if (rule.host.name ? !strcmp(name, "*") : rule.host.prefix_bits != ADDRESS_BITS)
		return builder_fail(builder, "%s could be sent to anyone; name its host",
				    rule.variable);
	return builder_add_rule(builder, rule);
}

static int apply_command(struct builder *builder, const struct setting *setting, const char *value)
{
	builder->policy->approval_command = builder_printf(builder, "%s", value);
	return builder->policy->approval_command ? 0 : -1;
}

static int apply_timeout(struct builder *builder, const struct setting *setting, const char *value)
{
	char *end;
	long seconds = strtol(value, &end, 10);

	if (*end || seconds < 1 || seconds > APPROVAL_SECONDS_MAX)
		return builder_fail(builder, "\"%.80s\" is not a number of seconds from 1 to %d",
				    value, APPROVAL_SECONDS_MAX);
	builder->policy->approval_seconds = seconds;
	return 0;
}

static int apply_write_limit(struct builder *builder, const struct setting *setting,
			     const char *value)
{
	static const char units[] = "kmgt";
	uint64_t *limit = &builder->policy->write_limit;
	char *end;
	long bytes = strtol(value, &end, 10);
	const char *unit = *end ? strchr(units, *end | ' ') : NULL;

	if (bytes < 1 || end[!!unit] ||
	    mul_overflows(bytes, unit ? 1L << 10 * (unit - units + 1) : 1, &bytes))
		return builder_fail(builder, "\"%.80s\" is not a size such as 4096, 500m or 2g",
				    value);
	if (!*limit || (uint64_t)bytes <= *limit || !lacks_trust(builder))
		*limit = bytes;
	return 0;
}

static int apply_audit_log(struct builder *builder, const struct setting *setting,
			   const char *value)
{
	if (builder->policy->for_container && value[0] != '/')
		return builder_fail(builder,
				    "give a container's audit log as an absolute path on the host");

	const char *path = builder_absolute_path(builder, value);

	/* A slash at the end asks for a log of its own, in that directory, for each run. */
	if (path && value[strlen(value) - 1] == '/')
		path = builder_printf(builder, "%s/", path);
	builder->policy->audit_log = path;
	return builder->policy->audit_log ? 0 : -1;
}

const struct setting policy_settings[] = {
	{ "mode", "mode", "MODE", "read-only, or workspace-write (the default)", apply_mode },
	{ "presets", "preset", "NAME", "allow what an agent or a package manager needs",
	  apply_preset, .is_list = true, .widens = true },
	{ "env", "env", "NAME[=VALUE]", "set a variable, or pass ours on", apply_variable,
	  .is_list = true, .widens = true, RULE_ENV },
	{ "secrets", "secret", "VAR=HOST[:PORT]",
	  "send VAR to HOST, and give the guest a placeholder", apply_secret, .is_list = true,
	  .widens = true, RULE_SECRET },
	{ "audit-log", "audit-log", "FILE", "keep a signed record of the run", apply_audit_log,
	  .widens = true },

	{ "files.read", "read", "PATH", "also share PATH, read-only", apply_share, .is_list = true,
	  .widens = true, RULE_READ },
	{ "files.write", "write", "PATH", "also share PATH, writable", apply_share, .is_list = true,
	  .widens = true, RULE_WRITE },
	{ "files.hide", "hide", "GLOB", "act as if matching files did not exist", apply_pattern,
	  .is_list = true, .kind = RULE_HIDE, POLICY_DENY },
	{ "files.protect", "protect", "GLOB", "refuse changes to matching files", apply_pattern,
	  .is_list = true, .kind = RULE_PROTECT, POLICY_DENY },
	{ "files.ask", "ask-write", "GLOB", "ask before matching files change", apply_pattern,
	  .is_list = true, .kind = RULE_PROTECT, POLICY_ASK },
	{ "files.max-write", "max-write", "SIZE", "the most that it may add to the host's files",
	  apply_write_limit },

	{ "exec.deny", "deny-exec", "PROGRAM", "refuse to run or read a program", apply_program,
	  .is_list = true, .kind = RULE_EXEC, POLICY_DENY },
	{ "exec.ask", "ask-exec", "PROGRAM", "ask before a program runs", apply_program,
	  .is_list = true, .kind = RULE_EXEC, POLICY_ASK },

	{ "network.access", "network", "ACCESS", "open, or rules (the default)", apply_network },
	{ "network.allow", "allow-host", "HOST[:PORT]",
	  "allow connections to a name, *.name or range", apply_host, .is_list = true,
	  .kind = RULE_HOST, POLICY_ALLOW },
	{ "network.ask", "ask-host", "HOST[:PORT]", "ask before each connection to it", apply_host,
	  .is_list = true, .kind = RULE_HOST, POLICY_ASK },
	{ "network.deny", "deny-host", "HOST[:PORT]", "refuse it, whatever else allows it",
	  apply_host, .is_list = true, .kind = RULE_HOST, POLICY_DENY },

	{ "approvals.command", "approver", "COMMAND", "let a command of yours answer questions",
	  apply_command, .widens = true },
	{ "approvals.timeout", "approval-timeout", "SECONDS", "how long a question waits",
	  apply_timeout, .widens = true },
	{ NULL },
};

const struct setting *setting_by_flag(const char *flag)
{
	const struct setting *setting = policy_settings;

	while (setting->key && strcmp(setting->flag, flag) != 0)
		setting++;
	ensure(setting->key);
	return setting;
}

const struct setting *setting_of_rule(const struct policy_rule *rule)
{
	const struct setting *setting = policy_settings;

	while (setting->key && (!setting_makes_rules(setting) || setting->kind != rule->kind ||
				setting->verdict != rule->verdict))
		setting++;
	ensure(setting->key);
	return setting;
}

bool setting_makes_rules(const struct setting *setting)
{
	return setting->is_list && setting->apply != apply_preset;
}

int builder_set(struct builder *builder, const struct setting *setting, const char *value)
{
	bool is_about_files = setting->apply == apply_share || setting->apply == apply_pattern ||
			      setting->apply == apply_program;

	if (!value)
		return -1;
	if (!value[0])
		return builder_fail(builder, "%s is empty; give %s", setting->key,
				    setting->argument);
	if ((setting->widens && lacks_trust(builder)) ||
	    (is_about_files && builder->request->network_only))
		return 0;
	return setting->apply(builder, setting, value);
}
