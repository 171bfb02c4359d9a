/* why: which rule decides about a path or a host. It asks no resolver and connects to nothing. */
#include <string.h>

#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/policy/flags.h"
#include "warden/policy/hosts.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define STATUS_DENIED 1
#define STATUS_FAILED 2

static const char *program, *method;

static int print_line(struct text *line, struct policy_decision decision)
{
	if (line->failed)
		return fail_no_memory();
	puts(line->bytes);
	return decision.verdict == POLICY_DENY ? STATUS_DENIED : 0;
}

static int explain_access(const struct policy *policy, const char *path, enum policy_access access)
{
	struct policy_decision decision = policy_check_path(policy, path, access);
	scoped_text struct text line = { 0 };

	if (!decision.rule) {
		decision.rule = policy_find_share(policy, path);
		decision.verdict = decision.rule ? POLICY_ALLOW : POLICY_DENY;
	}
	policy_explain_path(decision, path, access, &line);
	return print_line(&line, decision);
}

static int explain_path(struct policy *policy, const char *name)
{
	const char *path = policy_resolve(policy, name);

	if (!path)
		return fail("that path is too long");

	int status = explain_access(policy, path, POLICY_SEE);

	if (status)
		return status;
	explain_access(policy, path, POLICY_CHANGE);
	if (policy_check_path(policy, path, POLICY_EXECUTE).rule)
		explain_access(policy, path, POLICY_EXECUTE);
	return failure_status();
}

static int explain_egress(const struct policy *policy, const struct policy_egress *egress)
{
	struct policy_decision decision = policy_check_egress(policy, egress);
	scoped_text struct text line = { 0 };

	policy_explain_egress(decision, egress, &line);
	return print_line(&line, decision);
}

static int explain_host(struct policy *policy, const char *operand)
{
	const char *scheme_end = strstr(operand, "://");
	const char *start = scheme_end ? scheme_end + strlen("://") : operand;
	const char *target = strchrnul(start, '/');
	const char *host = arena_printf("%.*s", (int)(target - start), start);
	struct host_pattern pattern;
	host_name name;

	if (!host)
		return -1;
	if (strchr(host, '*') || host_pattern_parse(&pattern, name, host))
		return fail("\"%s\" is neither a host nor a file; write a path as ./%s", operand,
			    operand);

	bool is_plain = !strncmp(operand, "http://", strlen("http://"));
	struct policy_egress egress = {
		pattern.name,
		pattern.name ? NULL : &pattern.address,
		pattern.port
			?: is_plain ? HTTP_PORT
				    : HTTPS_PORT,
		program ? policy_resolve(policy, program) : NULL,
	};
	int status = explain_egress(policy, &egress);

	if (status || !(scheme_end || method))
		return status;
	egress.method = method ?: "GET";
	egress.target = target[0] ? target : "/";
	return explain_egress(policy, &egress);
}

static bool is_path(const char *operand)
{
	return !strstr(operand, "://") &&
	       (strchr(operand, '/') || strchr(".~", operand[0]) || !access(operand, F_OK));
}

static int run_why(char **operands)
{
	struct policy *policy = policy_from_flags();

	if (!policy)
		return -1;
	return is_path(operands[0]) ? explain_path(policy, operands[0])
				    : explain_host(policy, operands[0]);
}

static const struct flag why_flags[] = {
	{ "program", .text = &program, "PATH", "the program that connects" },
	{ "method", .text = &method, "METHOD", "of a request to a URL; GET by default" },
	{ 0 },
};

const struct command command_why = {
	"why",
	"PATH|HOST[:PORT]|URL",
	"name the rule that decides about a path or a host",
	"picket why .git/hooks",
	1,
	1,
	.failure_status = STATUS_FAILED,
	.flags = why_flags,
	.takes_policy = true,
	.run = run_why,
};
