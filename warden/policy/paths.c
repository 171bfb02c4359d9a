/* Decisions about files. */
#include <string.h>

#include "warden/policy/glob.h"
#include "warden/policy/policy.h"

const struct policy_rule *policy_next_rule(const struct policy *policy,
					   const struct policy_rule *after, enum rule_kind kind)
{
	for (size_t i = after ? after - policy->rules + 1 : 0; i < policy->rule_count; i++)
		if (policy->rules[i].kind == kind)
			return &policy->rules[i];
	return NULL;
}

bool policy_path_is_within(const char *path, const char *directory)
{
	size_t length = directory[1] ? strlen(directory) : 0;

	return !strncmp(path, directory, length) && (!path[length] || path[length] == '/');
}

static bool is_strictly_within(const char *path, const char *directory)
{
	return policy_path_is_within(path, directory) && strcmp(path, directory) != 0;
}

const struct policy_rule *policy_find_share(const struct policy *policy, const char *path)
{
	const struct policy_rule *best = NULL;

	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct policy_rule *rule = &policy->rules[i];

		if (!policy_is_share(rule) || !policy_path_is_within(path, rule->text))
			continue;
		if (!best || is_strictly_within(rule->text, best->text) ||
		    (rule->kind == RULE_READ && !strcmp(rule->text, best->text)))
			best = rule;
	}
	return best;
}

static void tighten(struct policy_decision *decision, const struct policy_rule *rule,
		    enum policy_verdict verdict)
{
	if (verdict > decision->verdict)
		*decision = (struct policy_decision){ verdict, rule };
}

struct policy_decision policy_check_path(const struct policy *policy, const char *path,
					 enum policy_access access)
{
	struct policy_decision decision = { POLICY_ALLOW };

	policy_for_each(rule, policy, RULE_HIDE)
		if (glob_matches(rule->text, path))
			return (struct policy_decision){ POLICY_DENY, rule };
	if (access == POLICY_EXECUTE) {
		policy_for_each(rule, policy, RULE_EXEC)
			if (policy_path_is_within(path, rule->text))
				tighten(&decision, rule, rule->verdict);
	}
	if (access != POLICY_CHANGE)
		return decision;

	const struct policy_rule *share = policy_find_share(policy, path);

	if (share && share->kind == RULE_READ)
		return (struct policy_decision){ POLICY_DENY, share };
	policy_for_each(rule, policy, RULE_PROTECT)
		if (glob_matches(rule->text, path))
			tighten(&decision, rule, rule->verdict);
	return decision;
}

static bool has_pattern(const struct policy_rule *rule)
{
	return rule->kind == RULE_HIDE || rule->kind == RULE_PROTECT;
}

/* Of a rule that restricts one path. */
static bool lies_below(const struct policy_rule *rule, const char *directory)
{
	return (rule->kind == RULE_READ || rule->kind == RULE_EXEC) &&
	       is_strictly_within(rule->text, directory);
}

struct policy_decision policy_check_move(const struct policy *policy, const char *from,
					 const char *to, bool is_directory)
{
	struct policy_decision decision = policy_check_path(policy, from, POLICY_CHANGE);
	struct policy_decision target = policy_check_path(policy, to, POLICY_CHANGE);

	tighten(&decision, target.rule, target.verdict);
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct policy_rule *rule = &policy->rules[i];

		if (has_pattern(rule) && is_directory &&
		    glob_follow(rule->text, from) != glob_follow(rule->text, to))
			tighten(&decision, rule, rule->verdict);
		else if (lies_below(rule, from) || lies_below(rule, to))
			tighten(&decision, rule, POLICY_DENY);
	}
	return decision;
}

struct policy_decision policy_check_symlink(const struct policy *policy, const char *path)
{
	struct policy_decision decision = policy_check_path(policy, path, POLICY_CHANGE);

	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct policy_rule *rule = &policy->rules[i];

		if (has_pattern(rule) && glob_leads_through(rule->text, path))
			tighten(&decision, rule, rule->verdict);
	}
	return decision;
}

bool policy_restricts_below(const struct policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct policy_rule *rule = &policy->rules[i];
		bool covers = rule->kind == RULE_EXEC ||
			      (rule->kind == RULE_READ && policy->for_container);

		if (has_pattern(rule) ? glob_follow(rule->text, path) != 0 : lies_below(rule, path))
			return true;
		if (covers && policy_path_is_within(path, rule->text))
			return true;
	}
	return false;
}
