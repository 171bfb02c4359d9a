/*
 * An input is a byte that says whose file it is, a policy file, a NUL, and lines that are each
 * tried as a path, a host and a request. What loads is also printed and read back.
 */
#include <arpa/inet.h>
#include <assert.h>
#include <limits.h>

#include "base/log.h"
#include "host/files.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/scratch.h"
#include "warden/policy/hosts.h"
#include "warden/policy/load.h"

#define HOME "/home/user"
#define PROJECT HOME "/project"
#define GIVEN_FILE "/policies/given.yaml"
#define PRINTED_FILE "/policies/printed.yaml"
#define PROJECT_FILE PROJECT "/" POLICY_PROJECT_FILE
#define SUBJECTS_MAX 8

DEFINE_CLEANUP(struct policy, policy_free)
#define scoped_loaded scoped(policy_free)

enum source {
	SOURCE_GIVEN,
	SOURCE_UNTRUSTED,
	SOURCE_CONTAINER,
	SOURCE_COUNT,
};

static struct policy *load(enum source source, const char *file, bool network_only)
{
	struct policy_request request = { PROJECT,
					  HOME,
					  HOME "/tools/bin",
					  file,
					  .host_project = PROJECT,
					  .network_only = network_only };
	scoped_text struct text problem = { 0 };

	if (source == SOURCE_CONTAINER) {
		request.root = "/";
	} else {
		request.config_directory = HOME "/.config/picket";
		request.state_directory = HOME "/.state";
	}

	struct policy *policy = policy_load(&request, &problem);

	assert(!policy != !problem.length);
	return policy;
}

static void check_line(struct text *line)
{
	assert(line->length);
	for (size_t i = 0; i < line->length; i++)
		assert(line->bytes[i] >= ' ' && line->bytes[i] <= '~');
	line->length = 0;
}

static bool is_from_project(const struct policy_rule *rule)
{
	return !strncmp(rule->origin, PROJECT_FILE, strlen(PROJECT_FILE));
}

static void check_only_restricts(const struct policy *policy)
{
	assert(!policy_has_egress(policy) && !policy->presets.count);
	assert(!policy->approval_command && !policy->audit_log);
	for (size_t i = 0; i < policy->rule_count; i++)
		assert(!is_from_project(&policy->rules[i]) ||
		       policy->rules[i].verdict != POLICY_ALLOW);
	assert(policy_check_path(policy, PROJECT_FILE, POLICY_CHANGE).verdict == POLICY_DENY);
}

static void try_path(const struct policy *policy, const char *subject)
{
	scoped_text struct text line = { 0 }, path = { 0 }, below = { 0 };

	text_printf(&path, "%s/%s", subject[0] == '/' ? "" : PROJECT, subject);
	pathname_clean(path.bytes);
	text_printf(&below, "%s/below", path.bytes[1] ? path.bytes : "");
	for (enum policy_access access = POLICY_SEE; access <= POLICY_EXECUTE; access++) {
		struct policy_decision decision = policy_check_path(policy, path.bytes, access);
		struct policy_decision inner = policy_check_path(policy, below.bytes, access);

		/* A rule covers what is below, though a deeper share can lift a read-only one. */
		assert(inner.verdict >= decision.verdict || decision.rule->kind == RULE_READ);
		assert(inner.verdict == POLICY_ALLOW || inner.rule->kind == RULE_READ ||
		       policy_restricts_below(policy, path.bytes));
		policy_explain_path(decision, path.bytes, access, &line);
		check_line(&line);
	}

	enum policy_verdict change = policy_check_path(policy, path.bytes, POLICY_CHANGE).verdict;

	assert(policy_check_move(policy, path.bytes, PROJECT "/moved", true).verdict >= change);
	assert(policy_check_symlink(policy, path.bytes).verdict >= change);
}

static void try_egress(const struct policy *policy, const struct policy *reread,
		       const struct policy_egress *egress)
{
	struct policy_decision decision = policy_check_egress(policy, egress);
	scoped_text struct text line = { 0 };

	assert(decision.verdict == POLICY_DENY || policy_has_egress(policy));
	policy_for_each(secret, policy, RULE_SECRET)
		assert(policy_secret_applies(secret, egress, true) >=
		       policy_secret_applies(secret, egress, false));
	assert(policy_check_egress(reread, egress).verdict == decision.verdict);
	policy_explain_egress(decision, egress, &line);
	check_line(&line);
}

/* HOST[:PORT][ TARGET] */
static void try_host(const struct policy *policy, const struct policy *reread, char *subject)
{
	const char *host = strsep(&subject, " ");
	struct host_pattern parsed = { 0 };
	scoped_text struct text line = { 0 };
	host_name name;
	bool is_address = !host_pattern_parse(&parsed, name, host) && !parsed.name;
	struct policy_egress egress = { is_address ? NULL : parsed.name ?: host,
					is_address ? &parsed.address : NULL, parsed.port ?: 443 };

	policy_explain_name(policy_check_name(policy, host), host, &line);
	check_line(&line);
	try_egress(policy, reread, &egress);
	egress.address = egress.address ?: &address_ipv4_localhost;
	egress.program = "/usr/bin/gh";
	try_egress(policy, reread, &egress);
	egress.method = "GET";
	egress.target = subject ?: "/";
	try_egress(policy, reread, &egress);
}

static struct policy *print_and_reread(const struct policy *policy, enum source source)
{
	scoped_text struct text text = { 0 };

	policy_print(policy, &text);
	scratch_write(PRINTED_FILE, text.bytes, text.length);
	unlink(PROJECT_FILE);
	return load(source, PRINTED_FILE, true);
}

static void run(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	enum source source = fuzz_take(&input, uint8_t) % SOURCE_COUNT;
	bool untrusted = source == SOURCE_UNTRUSTED;
	size_t length = strnlen((const char *)input.data, input.size);

	unlink(PROJECT_FILE);
	scratch_write(untrusted ? PROJECT_FILE : GIVEN_FILE, input.data, length);

	scoped_loaded struct policy *policy = load(source, untrusted ? NULL : GIVEN_FILE, false);

	if (!policy)
		return;
	if (untrusted)
		check_only_restricts(policy);

	scoped_loaded struct policy *reread = print_and_reread(policy, source);
	size_t skipped = min(length + 1, input.size);
	scoped_free char *subjects =
		strndup((const char *)input.data + skipped, input.size - skipped);
	char *rest = subjects;

	assert(reread && reread->read_only == policy->read_only);
	assert(reread->write_limit == policy->write_limit);
	for (int i = 0; rest && i < SUBJECTS_MAX; i++) {
		char *subject = strsep(&rest, "\n");

		try_path(policy, subject);
		try_host(policy, reread, subject);
	}
}

static void set_up(void)
{
	scratch_require();
	scratch_write_text(PROJECT "/.git/config", "");
	scratch_write_text(HOME "/data/file", "");
	scratch_write_text(HOME "/tools/bin/ssh", "");
	scratch_write_text(HOME "/.npmrc", "registry=https://npm.test:8443/\n");
	ensure(!symlink("../data", PROJECT "/link") && !symlink("loop", PROJECT "/loop"));
	clearenv();
}

static void seed(void)
{
	static const char *const files[][2] = {
		{ "mode: workspace-write\npresets: [claude, npm]\nenv: [CI, A=b]\naudit-log: /log/\n"
		  "approvals: {command: \"true\", timeout: 5}\n",
		  "npm.test:8443" },
		{ "files:\n  read: [~/data]\n  write: .git\n  hide: [.env, \"*.pem\", link]\n"
		  "  protect: [\"~/**/[a-z]?\"]\n  ask: [a/b]\n  max-write: 5m\n"
		  "exec: {deny: [ssh], ask: [./run]}\n",
		  "a/b\nx/.env\n/home/user/data\nrun" },
		{ "secrets: [\"A=a.test:80\", B=127.0.0.1]\nnetwork:\n  access: rules\n  allow:\n"
		  "    - localhost:5432\n    - \"*.b.test\"\n"
		  "    - {host: \"a.test\", methods: [GET], paths: [/a/*], programs: [gh, /b]}\n"
		  "  ask: [192.0.2.0/24]\n  deny: [\"[::1]:1\", {host: c.b.test, paths: /x}]\n",
		  "a.test:80 /a/%41?b\nlocalhost:5432\n192.0.2.1\nc.b.test /x\n[::1]:1" },
	};

	for (size_t i = 0; i < SOURCE_COUNT * ARRAY_SIZE(files); i++) {
		scoped_text struct text text = { 0 };
		const char *const *file = files[i / SOURCE_COUNT];

		text_printf(&text, "%cversion: 1\n%s%c%s", (int)(i % SOURCE_COUNT), file[0], 0,
			    file[1]);
		fuzz_add_seed(text.bytes, text.length);
	}
}

const struct fuzz_target fuzz_target = { set_up, seed, run, 2048, 20000 };
