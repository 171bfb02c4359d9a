/* Decisions about names, connections and requests. */
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "warden/policy/glob.h"
#include "warden/policy/hosts.h"

/* A connection or a request, in the form that rules are compared with. */
struct subject {
	const struct policy_egress *egress;
	host_name name; /* empty for a bare address */
	bool is_localhost;
	char path[PATH_MAX];
	bool path_is_plain; /* every server takes it to mean the same */
};

static bool decode_path(char *path, size_t size, const char *target)
{
	size_t length = 0;

	for (; *target && *target != '?'; target++) {
		char letter = *target;

		if (letter == '%' && isxdigit((uint8_t)target[1]) && isxdigit((uint8_t)target[2])) {
			letter = (char)strtoul((char[]){ target[1], target[2], 0 }, NULL, 16);
			target += 2;
			/* Some servers take an encoded slash for a separator, and some do not. */
			if (letter == '/')
				return false;
		}
		if ((uint8_t)letter < ' ' || strchr("\\%;#", letter) || length + 1 == size)
			return false;
		path[length++] = letter;
	}
	path[length] = '\0';
	return path[0] == '/' && !glob_matches("/**/..", path) && !glob_matches("/**/.", path);
}

static bool describe(struct subject *subject, const struct policy_egress *egress)
{
	subject->egress = egress;
	if (egress->name ? !host_name_normalise(subject->name, egress->name) : !egress->address)
		return false;
	subject->is_localhost = !strcmp(subject->name, "localhost");
	subject->path_is_plain =
		egress->target && decode_path(subject->path, sizeof(subject->path), egress->target);
	return true;
}

static bool name_matches(const char *pattern, const char *name)
{
	size_t length = strlen(name), suffix = strlen(pattern) - 1;

	if (pattern[0] != '*')
		return !strcmp(pattern, name);
	return !suffix || (length > suffix && !strcmp(name + length - suffix, pattern + 1));
}

/* By its address, or as localhost: the only two ways to reach a private one. */
static bool names_address(const struct policy_rule *rule, const struct subject *subject)
{
	const struct host_pattern *host = &rule->host;
	const struct in6_addr *address = subject->egress->address;

	if (!address && !subject->is_localhost)
		return false;
	address = address ?: &address_ipv4_localhost;
	if (!host->name)
		return address_in_range(address, &host->address, host->prefix_bits);
	if (strcmp(host->name, "localhost") != 0)
		return false;
	if (rule->verdict == POLICY_DENY)
		return address_is_loopback(address);
	return address_is_localhost(address) && (subject->is_localhost || !subject->name[0]);
}

static bool host_matches(const struct policy_rule *rule, const struct subject *subject)
{
	if (rule->host.port && rule->host.port != subject->egress->port)
		return false;
	return names_address(rule, subject) ||
	       (rule->host.name && name_matches(rule->host.name, subject->name));
}

static bool grants(const struct policy_rule *rule)
{
	return rule->verdict != POLICY_DENY && !rule->only_tightens;
}

static bool looks_at_requests(const struct policy_rule *rule)
{
	return rule->methods.count || rule->paths.count;
}

/* What is not known for sure, as NULL, matches only the rules that restrict. */
static bool any_matches(const struct policy_rule *rule, const struct policy_words *patterns,
			const char *path)
{
	if (!patterns->count)
		return true;
	if (!path)
		return !grants(rule);
	for (size_t i = 0; i < patterns->count; i++)
		if (glob_matches(patterns->items[i], path))
			return true;
	return false;
}

static bool request_matches(const struct policy_rule *rule, const struct subject *subject)
{
	bool method_matches = !rule->methods.count;

	for (size_t i = 0; i < rule->methods.count; i++)
		method_matches |= !strcasecmp(rule->methods.items[i], subject->egress->method);
	/* An unclear path must not slip past a question either. */
	if (rule->verdict == POLICY_ASK && !subject->path_is_plain)
		return method_matches;
	return method_matches &&
	       any_matches(rule, &rule->paths, subject->path_is_plain ? subject->path : NULL);
}

/* What the rules that apply have said. */
struct tally {
	const struct policy_rule *granted, *asked, *denied;
	bool host_has_rule, names_address, grants_any_request, restricts_requests;
};

static void count_grant(struct tally *tally, const struct policy_rule *rule,
			const struct subject *subject)
{
	tally->granted = tally->granted ?: rule;
	tally->names_address |= names_address(rule, subject);
	tally->grants_any_request |= !looks_at_requests(rule);
}

static void count_rule(struct tally *tally, const struct policy_rule *rule,
		       const struct subject *subject)
{
	bool is_request = subject->egress->method;

	tally->host_has_rule |= grants(rule) && (rule->host.name || !subject->name[0]);
	if (!any_matches(rule, &rule->programs, subject->egress->program) ||
	    (is_request && !request_matches(rule, subject)))
		return;
	if (grants(rule))
		count_grant(tally, rule, subject);
	if (rule->verdict == POLICY_ALLOW)
		return;
	if (!is_request && looks_at_requests(rule))
		tally->restricts_requests = true;
	else if (rule->verdict == POLICY_DENY)
		tally->denied = rule;
	else if (!is_request || looks_at_requests(rule))
		tally->asked = rule;
}

static struct policy_decision conclude(const struct policy *policy, const struct tally *tally)
{
	if (tally->denied || (!tally->granted && !policy->network_open))
		return (struct policy_decision){ POLICY_DENY, tally->denied };
	if (tally->asked)
		return (struct policy_decision){ POLICY_ASK, tally->asked };
	return (struct policy_decision){ POLICY_ALLOW, tally->granted };
}

/* Another name on the secret's address is another site. */
static bool secret_matches(const struct policy_rule *secret, const struct subject *subject)
{
	return host_matches(secret, subject) &&
	       (secret->host.name || !subject->name[0] || subject->is_localhost);
}

struct policy_decision policy_check_egress(const struct policy *policy,
					   const struct policy_egress *egress)
{
	struct subject subject = { 0 };
	struct tally tally = { .grants_any_request = policy->network_open };
	bool has_secret = false;

	if (!describe(&subject, egress))
		return (struct policy_decision){ POLICY_DENY };
	policy_for_each(rule, policy, RULE_HOST)
		if (host_matches(rule, &subject))
			count_rule(&tally, rule, &subject);
	/* A secret opens its host, but does not undo the limits of a rule for that host. */
	policy_for_each(secret, policy, RULE_SECRET) {
		if (!secret_matches(secret, &subject))
			continue;
		has_secret = true;
		if (!tally.host_has_rule)
			count_grant(&tally, secret, &subject);
	}

	struct policy_decision decision = conclude(policy, &tally);

	if (decision.verdict == POLICY_DENY)
		return decision;
	if (egress->address && policy_address_is_private(egress->address) && !tally.names_address &&
	    !policy->network_open)
		return (struct policy_decision){ POLICY_DENY, .private_address = true };
	decision.inspect = has_secret || tally.restricts_requests || !tally.grants_any_request;
	return decision;
}

struct policy_decision policy_check_name(const struct policy *policy, const char *name)
{
	struct tally tally = { 0 };
	bool freely = policy->network_open;
	host_name normal;

	if (!host_name_normalise(normal, name))
		return (struct policy_decision){ POLICY_DENY };
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct policy_rule *rule = &policy->rules[i];
		bool whole = !rule->host.port && !rule->programs.count && !looks_at_requests(rule);

		if (!rule->host.name || !name_matches(rule->host.name, normal))
			continue;
		if (grants(rule))
			tally.granted = rule;
		freely |=
			grants(rule) && (rule->verdict == POLICY_ALLOW || looks_at_requests(rule));
		if (whole && rule->verdict != POLICY_ALLOW)
			*(rule->verdict == POLICY_DENY ? &tally.denied : &tally.asked) = rule;
	}
	if (!freely && !tally.asked)
		tally.asked = tally.granted;
	return conclude(policy, &tally);
}

/* The guest chooses whether to speak TLS, so a rule for a port that has it must not allow less. */
static bool is_meant_for_plain_http(const struct policy_rule *secret,
				    const struct policy_egress *egress)
{
	enum {
		HTTP_PORT = 80,
		HTTPS_PORT = 443
	};

	return secret->host.port == HTTP_PORT ||
	       (secret->host.port && secret->host.port != HTTPS_PORT && egress->address &&
		policy_address_is_private(egress->address));
}

bool policy_secret_applies(const struct policy_rule *secret, const struct policy_egress *egress,
			   bool tls)
{
	struct subject subject = { 0 };

	if (!describe(&subject, egress) || !secret_matches(secret, &subject))
		return false;
	return tls || subject.is_localhost ||
	       (!egress->name && address_is_localhost(egress->address)) ||
	       is_meant_for_plain_http(secret, egress);
}

bool policy_has_egress(const struct policy *policy)
{
	policy_for_each(rule, policy, RULE_HOST)
		if (grants(rule))
			return true;
	return policy->network_open || policy_next_rule(policy, NULL, RULE_SECRET);
}
