/* A policy as a file that says the same. */
#include <string.h>

#include "warden/policy/load.h"

#define WIDE_SIZE 3

/* The escape for a character of three bytes that YAML forbids, or takes for a line break. */
static const char *wide_escape(const char *at)
{
	static const char *const escapes[][2] = {
		{ "\u2028", "\\u2028" },       { "\u2029", "\\u2029" },
		{ "\ufeff", "\\ufeff" },       { "\xef\xbf\xbe", "\\ufffe" },
		{ "\xef\xbf\xbf", "\\uffff" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++)
		if (!strncmp(at, escapes[i][0], WIDE_SIZE))
			return escapes[i][1];
	return NULL;
}

void policy_print_string(struct text *text, const char *string)
{
	text_append(text, "\"", 1);
	for (const uint8_t *at = (const uint8_t *)string; *at; at++) {
		/* In UTF-8 the second set of control codes follows 0xc2. */
		bool is_high_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
		const char *escape = wide_escape((const char *)at);

		at += escape ? WIDE_SIZE - 1 : is_high_control;
		if (escape)
			text_printf(text, "%s", escape);
		else if (is_high_control || *at < ' ' || *at == 0x7f)
			text_printf(text, "\\x%02x", *at);
		else
			text_printf(text, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
	}
	text_append(text, "\"", 1);
}

static void print_words(struct text *text, const char *key, const struct policy_words *words)
{
	if (!words->count)
		return;
	text_printf(text, ", %s: [", key);
	for (size_t i = 0; i < words->count; i++) {
		text_printf(text, "%s", i ? ", " : "");
		policy_print_string(text, words->items[i]);
	}
	text_printf(text, "]");
}

static void print_rule(struct text *text, const struct policy_rule *rule, const char *indent)
{
	bool detailed = rule->programs.count || rule->methods.count || rule->paths.count;

	/* No key can say these two, so they must not be read back as ordinary rules. */
	text_printf(text, "%s  %s- %s", indent, rule->source || rule->only_tightens ? "# " : "",
		    detailed ? "{host: " : "");
	policy_print_string(text, rule->text);
	print_words(text, "programs", &rule->programs);
	print_words(text, "methods", &rule->methods);
	print_words(text, "paths", &rule->paths);
	text_printf(text, "%s  # ", detailed ? "}" : "");
	for (const uint8_t *at = (const uint8_t *)rule->origin; *at; at++)
		text_printf(text, "%c", *at >= ' ' && *at <= '~' ? *at : '?');
	if (rule->source)
		text_printf(text, ", the sandbox's own");
	if (rule->only_tightens)
		text_printf(text, ", if another rule allows it");
	text_printf(text, "\n");
}

struct printer {
	struct text *text;
	const char *section; /* the key of the last setting that was printed in one */
};

/* Gives the indentation of what follows. */
static const char *print_key(struct printer *printer, const char *key)
{
	const char *dot = strchr(key, '.');

	if (dot && strncmp(printer->section, key, dot - key) != 0)
		text_printf(printer->text, "%.*s:\n", (int)(dot - key), key);
	printer->section = key;
	text_printf(printer->text, "%s%s:", dot ? "  " : "", dot ? dot + 1 : key);
	return dot ? "  " : "";
}

static void print_rules(struct printer *printer, const struct policy *policy,
			const struct setting *setting)
{
	const char *indent = NULL;

	policy_for_each(rule, policy, setting->kind) {
		if (rule->verdict != setting->verdict)
			continue;
		if (!indent) {
			indent = print_key(printer, setting->key);
			text_printf(printer->text, "\n");
		}
		print_rule(printer->text, rule, indent);
	}
}

static void print_section(struct printer *printer, const struct policy *policy, const char *prefix)
{
	for (const struct setting *setting = policy_settings; setting->key; setting++)
		if (setting_makes_rules(setting) && !strncmp(setting->key, prefix, strlen(prefix)))
			print_rules(printer, policy, setting);
}

static void print_value(struct printer *printer, const char *key, const char *value)
{
	if (!value)
		return;
	print_key(printer, key);
	text_printf(printer->text, " ");
	policy_print_string(printer->text, value);
	text_printf(printer->text, "\n");
}

void policy_print(const struct policy *policy, struct text *text)
{
	struct printer printer = { text, "" };

	text_printf(text, "version: %d\nmode: %s\n", POLICY_VERSION,
		    policy->read_only ? "read-only" : "workspace-write");
	print_value(&printer, "audit-log", policy->audit_log);
	print_section(&printer, policy, "env");
	print_section(&printer, policy, "secrets");
	print_section(&printer, policy, "files.");
	if (policy->write_limit) {
		print_key(&printer, "files.max-write");
		text_printf(text, " %lu\n", policy->write_limit);
	}
	print_section(&printer, policy, "exec.");
	print_key(&printer, "network.access");
	text_printf(text, " %s\n", policy->network_open ? "open" : "rules");
	print_section(&printer, policy, "network.");
	print_value(&printer, "approvals.command", policy->approval_command);
	print_key(&printer, "approvals.timeout");
	text_printf(text, " %u\n", policy->approval_seconds);
}
