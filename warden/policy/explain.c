/* Decisions in words. Whatever came from a guest is printed as text, never as control codes. */
#include <string.h>

#include "warden/policy/hosts.h"
#include "warden/policy/load.h"

#define SHOWN_MAX 400

static const char *const verdict_words[] = { "allowed", "asking about", "denied" };

static void print_foreign(struct text *line, const char *text, size_t length)
{
	for (size_t i = 0; i < min(length, (size_t)SHOWN_MAX); i++) {
		uint8_t letter = text[i];

		text_printf(line, letter >= ' ' && letter <= '~' ? "%c" : "\\x%02x", letter);
	}
	if (length > SHOWN_MAX)
		text_printf(line, "...");
}

static void print_string(struct text *line, const char *text)
{
	print_foreign(line, text, strlen(text));
}

static void print_rule(struct text *line, const struct policy_rule *rule)
{
	const struct setting *setting = setting_of_rule(rule);
	bool is_flag = rule->origin[0] == '-';

	text_printf(line, " (%s%s ", is_flag ? "--" : "", is_flag ? setting->flag : setting->key);
	print_string(line, rule->text);
	if (!is_flag) {
		text_printf(line, ", from ");
		print_string(line, rule->origin);
	}
	text_printf(line, ")");
}

static void print_removal(struct text *line)
{
	text_printf(line, "; remove that rule to allow it");
}

void policy_explain_path(struct policy_decision decision, const char *path,
			 enum policy_access access, struct text *line)
{
	static const char *const actions[] = { "access to", "write to", "exec of" };
	const struct policy_rule *rule = decision.rule;

	text_printf(line, "%s %s ", verdict_words[decision.verdict], actions[access]);
	print_string(line, path);
	if (rule)
		print_rule(line, rule);
	else if (decision.verdict == POLICY_DENY)
		text_printf(line, " (no rule shares it)");
	if (decision.verdict != POLICY_DENY)
		return;
	if (rule && rule->kind != RULE_READ && !rule->yields) {
		if (strcmp(rule->origin, ORIGIN_DEFAULT) != 0)
			print_removal(line);
		else
			text_printf(line, "; only you can change it, from outside");
		return;
	}
	text_printf(line, "; allow it with --%s ", access == POLICY_CHANGE ? "write" : "read");
	print_string(line, rule && rule->yields ? rule->yields : path);
}

static void print_host(struct text *line, const struct policy_egress *egress)
{
	if (egress->name)
		print_string(line, egress->name);
	else if (egress->address)
		address_print(line, egress->address);
	if (egress->port)
		text_printf(line, ":%u", egress->port);
}

static void print_grounds(struct text *line, struct policy_decision decision,
			  const struct policy_egress *egress)
{
	if (decision.rule) {
		print_rule(line, decision.rule);
		if (decision.verdict == POLICY_DENY)
			print_removal(line);
	} else if (decision.verdict != POLICY_DENY) {
		text_printf(line, " (the network is open)");
	} else if (decision.private_address) {
		text_printf(line, " (its address is private); add it with --allow-host ");
		print_host(line, &(struct policy_egress){ NULL, egress->address, egress->port });
	} else {
		text_printf(line, " (no rule allows it); add it with --allow-host ");
		print_host(line, egress);
	}
}

void policy_explain_name(struct policy_decision decision, const char *name, struct text *line)
{
	text_printf(line, "%s lookup of ", verdict_words[decision.verdict]);
	print_string(line, name);
	print_grounds(line, decision, &(struct policy_egress){ name });
}

void policy_explain_egress(struct policy_decision decision, const struct policy_egress *egress,
			   struct text *line)
{
	text_printf(line, "%s ", verdict_words[decision.verdict]);
	print_string(line, egress->method ?: "connect");
	if (egress->target) {
		/* A query may hold a token. */
		text_printf(line, " ");
		print_foreign(line, egress->target, strcspn(egress->target, "?"));
	}
	text_printf(line, " to ");
	print_host(line, egress);
	print_grounds(line, decision, egress);
}
