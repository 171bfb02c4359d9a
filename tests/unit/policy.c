/* Reading policies, and what they decide. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "warden/policy/glob.h"
#include "warden/policy/load.h"

#define PUBLIC "::ffff:192.0.2.7"

/* The brackets in its name must not be taken for a pattern. */
static char project[PATH_MAX];
static struct policy_request request;
static struct policy *policy;
static struct text problem;

static void write_file(const char *path, const char *content)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(content, file);
	fclose(file);
}

static int set_up(void **state)
{
	static char home[PATH_MAX + 8], config[PATH_MAX + 8];
	char made[] = "/tmp/picket-policy[1].XXXXXX";

	if (!mkdtemp(made) || !realpath(made, project) || chdir(project))
		return -1;
	snprintf(home, sizeof(home), "%s.home", project);
	snprintf(config, sizeof(config), "%s/.config", project);
	request = (struct policy_request){ project,
					   home,
					   "/usr/bin",
					   .config_directory = config,
					   .state_directory = "/state",
					   .host_project = project };
	return mkdir(config, 0700);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int tear_down(void **state)
{
	policy_free(take(policy));
	text_release(&problem);
	return nftw(project, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void try_load(const char *user_file)
{
	write_file(".config/" POLICY_USER_FILE, user_file);
	policy_free(policy);
	text_release(&problem);
	problem = (struct text){ 0 };
	policy = policy_load(&request, &problem);
}

#define load(body)                                            \
	do {                                                  \
		try_load("version: 1\n" body);                \
		assert_string_equal(problem.bytes ?: "", ""); \
	} while (0)

static void assert_refused(const char *content, const char *complaint)
{
	try_load(content);
	assert_null(policy);
	if (!strstr(problem.bytes, complaint))
		fail_msg("\"%s\" lacks \"%s\"", problem.bytes, complaint);
}

/* In one of two buffers in turn. */
static const char *in_project(const char *name)
{
	static char paths[2][2 * PATH_MAX];
	static unsigned turn;

	snprintf(paths[++turn % 2], sizeof(paths[0]), "%s/%s", project, name);
	return paths[turn % 2];
}

static enum policy_verdict see(const char *name)
{
	return policy_check_path(policy, in_project(name), POLICY_SEE).verdict;
}

static enum policy_verdict change(const char *name)
{
	return policy_check_path(policy, in_project(name), POLICY_CHANGE).verdict;
}

static enum policy_verdict move(const char *from, const char *to)
{
	return policy_check_move(policy, in_project(from), in_project(to), true).verdict;
}

static struct policy_decision decide(const char *name, const char *address_text, uint16_t port)
{
	struct in6_addr address;

	assert_true(!address_text || inet_pton(AF_INET6, address_text, &address) == 1);
	return policy_check_egress(
		policy, &(struct policy_egress){ name, address_text ? &address : NULL, port });
}

static enum policy_verdict send_request(const char *method, const char *target)
{
	struct policy_egress egress = { "api.test", NULL, 443, NULL, method, target };

	return policy_check_egress(policy, &egress).verdict;
}

#define assert_allowed(verdict) assert_int_equal(verdict, POLICY_ALLOW)
#define assert_asked(verdict) assert_int_equal(verdict, POLICY_ASK)
#define assert_denied(verdict) assert_int_equal(verdict, POLICY_DENY)

static void patterns_match_by_component_and_cover_what_is_below(void **state)
{
	assert_true(glob_matches("/a/*.pem", "/a/.key.pem/inside"));
	assert_false(glob_matches("/a/*.pem", "/a/b/key.pem"));
	assert_true(glob_matches("/a/**/**/x", "/a/x"));
	assert_true(glob_matches("/a/**/x/y", "/a/x/x/y"));
	assert_true(glob_matches("/", "/a"));
	assert_int_equal(glob_follow("/a/b", "/ab"), 0);
	assert_int_not_equal(glob_follow("/a/b", "/a"), 0);
}

static void mistakes_are_refused_with_their_line(void **state)
{
	assert_refused("version: 1\nnetwork:\n  alow: [a.test]\n",
		       ":3: unknown key \"alow\"; did you mean \"allow\"");
	assert_refused("version: 1\nmode: readonly\n",
		       ":2: unknown mode \"readonly\"; did you mean \"read-only\"");
	assert_refused("mode: read-only\n", "version: 1");
	assert_refused("", "version: 1");
	assert_refused("version: 2\nnews: 1\n", "only version 1");
	assert_refused("version: 1\nenv: []\nenv: []\n", ":3: env is given twice");
	assert_refused("version: 1\nfiles: [a]\n", "must hold keys");
	assert_refused("version: 1\nfiles:\n  hide: [*.pem]\n", "quotes");
	assert_refused("version: 1\nenv: &a [A]\nsecrets: *a\n", "quotes");
	assert_refused("version: 1\nenv: [[[[[[[[[[A]]]]]]]]]]\n", "levels deep");
	assert_refused("version: 1\n---\nversion: 1\n", "one document");
	assert_refused("version: 1\nfiles: {hide: \"a\\0b\"}\n", "plain text");
	assert_refused("version: 1\nfiles: {hide: \"*.{a,b}\"}\n", "no ! or {}");
	assert_refused("version: 1\nfiles: {read: missing}\n", "cannot share missing");
	assert_refused("version: 1\nfiles: {max-write: 9999999999t}\n", "not a size");
	assert_refused("version: 1\nnetwork: {allow: \"https://a.test\"}\n", "is a URL");
	assert_refused("version: 1\nnetwork: {allow: \"a.test:0\"}\n", "port");
	assert_refused("version: 1\nnetwork: {allow: \"127.1\"}\n", "not a host");
	assert_refused("version: 1\nnetwork: {allow: [{host: a.test, methods: []}]}\n",
		       "from 1 to");
	assert_refused("version: 1\nnetwork: {allow: [{paths: /a}]}\n", "no host");
	assert_refused("version: 1\nsecrets: [\"T=*\"]\n", "anyone");
	assert_refused("version: 1\npresets: [nmp]\n", "did you mean \"npm\"");
}

static void bom_crlf_and_case_change_nothing(void **state)
{
	try_load("\xef\xbb\xbfversion: 1\r\nnetwork:\r\n  allow:\r\n    - API.Test.\r\n");
	assert_non_null(policy);
	assert_allowed(decide("api.TEST.", PUBLIC, 443).verdict);
}

static void hidden_names_cannot_be_moved_into_view(void **state)
{
	assert_int_equal(symlink("real", "link"), 0);
	write_file("real", "");
	load("files: {hide: [.env, keys/*.pem, link], ask: [docs/]}");
	assert_denied(see("a/b/.env"));
	assert_denied(see("keys/a.pem"));
	assert_denied(see("real"));
	assert_allowed(see("a/keys/a.pem"));
	assert_asked(change("docs/a"));
	assert_allowed(move("a", "b/c"));
	assert_denied(move("keys", "other"));
	assert_denied(move("other", "keys"));
	assert_denied(policy_check_symlink(policy, in_project("keys")).verdict);
	assert_allowed(policy_check_symlink(policy, in_project("a/b")).verdict);
}

static void deepest_share_decides(void **state)
{
	assert_int_equal(mkdir("a", 0700) | mkdir("a/b", 0700) | mkdir("a/b/c", 0700), 0);
	load("files: {read: a/b, write: a/b/c}");
	assert_allowed(change("a/bc"));
	assert_denied(change("a/b/x"));
	assert_allowed(change("a/b/c/x"));
	assert_denied(move("a", "z"));
	assert_false(policy_restricts_below(policy, "/usr"));
	load("mode: read-only");
	assert_denied(change("x"));
}

static void link_in_the_project_cannot_redirect_a_share(void **state)
{
	assert_int_equal(symlink("/etc", "out"), 0);
	assert_refused("version: 1\nfiles: {write: out}", "leads out of the project");
}

static void repository_controls_are_protected_once_they_exist(void **state)
{
	load("");
	assert_allowed(change(".git/config"));
	assert_denied(change(POLICY_PROJECT_FILE));
	assert_denied(change(".config/" POLICY_USER_FILE));
	assert_int_equal(mkdir(".git", 0700), 0);
	load("");
	assert_denied(change(".git/config"));
	assert_denied(change(".git/hooks/pre-commit"));
	assert_denied(change(".git/modules/a/b/hooks/pre-commit"));
	assert_denied(move(".git", "old"));
	assert_allowed(change(".git/objects/ab"));
	load("files: {write: .git}");
	assert_allowed(change(".git/config"));
}

static void hosts_match_by_name_range_and_port(void **state)
{
	load("network: {allow: ['*.a.test', 'b.test:443', '198.51.100.0/25', '[2001:db8::/32]:22'],"
	     " deny: bad.a.test, ask: ask.a.test}");
	assert_allowed(decide("x.y.a.test", NULL, 1).verdict);
	assert_denied(decide("a.test", NULL, 1).verdict);
	assert_denied(decide("xa.test", NULL, 1).verdict);
	assert_denied(decide("bad.a.test", NULL, 1).verdict);
	assert_asked(decide("ask.a.test", NULL, 1).verdict);
	assert_denied(decide("b.test", NULL, 80).verdict);
	assert_allowed(decide(NULL, "::ffff:198.51.100.127", 1).verdict);
	assert_denied(decide(NULL, "::ffff:198.51.100.128", 1).verdict);
	assert_allowed(decide(NULL, "2001:db8::1", 22).verdict);
	assert_denied(decide(NULL, PUBLIC, 443).verdict);
	assert_allowed(policy_check_name(policy, "b.test").verdict);
	assert_asked(policy_check_name(policy, "ask.a.test").verdict);
	assert_denied(policy_check_name(policy, "bad.a.test").verdict);
	assert_denied(policy_check_name(policy, "data.b.test").verdict);
	assert_denied(policy_check_name(policy, "x y.a.test").verdict);
}

static void private_address_must_be_named(void **state)
{
	static const char *const private[] = { "::ffff:127.0.0.1",
					       "::ffff:0.0.0.0",
					       "::ffff:10.1.1.2",
					       "::ffff:169.254.1.1",
					       "::1",
					       "fe80::1",
					       "fd00::1",
					       "64:ff9b::10.0.0.1" };

	load("network: {allow: ['*', 'localhost:5432', '10.1.1.1']}");
	for (size_t i = 0; i < ARRAY_SIZE(private); i++) {
		assert_true(decide("a.test", private[i], 5432).private_address);
		assert_denied(decide(NULL, private[i], 80).verdict);
	}
	assert_allowed(decide("a.test", "::ffff:10.1.1.1", 80).verdict);
	assert_allowed(decide("localhost", "::1", 5432).verdict);
	assert_allowed(decide(NULL, "::ffff:127.0.0.1", 5432).verdict);
	load("network: {access: open, deny: localhost}");
	assert_allowed(decide("a.test", "fd00::1", 80).verdict);
	assert_denied(decide("a.test", "::ffff:127.0.0.9", 80).verdict);
}

static void requests_are_judged_by_their_plain_path(void **state)
{
	load("secrets: [T=api.test]\n"
	     "network:\n"
	     "  allow: [{host: api.test, methods: GET, paths: /v1}]\n"
	     "  deny: [{host: api.test, paths: /v1/*/keys}]\n"
	     "  ask: [{host: api.test, methods: POST}]\n");
	assert_true(decide("api.test", NULL, 443).inspect);
	assert_allowed(decide("api.test", NULL, 443).verdict);
	assert_allowed(send_request("GET", "/v1/me?next=../x"));
	assert_asked(send_request("POST", "/v2"));
	assert_denied(send_request("DELETE", "/v1/me"));
	assert_denied(send_request("GET", "/v10"));
	assert_denied(send_request("GET", "/v1%2fme"));
	assert_denied(send_request("GET", "/v1/%2e%2e/admin"));
	assert_denied(send_request("GET", "/v1//me/%6beys"));
	assert_denied(send_request("GET", "/v1/me/keys;x"));
}

static void rule_by_program_needs_that_program(void **state)
{
	struct policy_egress egress = { "a.test", NULL, 443, "/usr/bin/git" };

	load("network: {allow: [{host: a.test, programs: git}]}");
	assert_allowed(policy_check_egress(policy, &egress).verdict);
	assert_false(policy_check_egress(policy, &egress).inspect);
	egress.program = "/usr/bin/curl";
	assert_denied(policy_check_egress(policy, &egress).verdict);
	assert_denied(decide("a.test", NULL, 443).verdict);
}

static void secret_goes_in_the_clear_only_to_a_named_port(void **state)
{
	load("secrets: [T=a.test, 'U=a.test:80', 'V=a.test:443']");

	const struct policy_rule *any_port = policy_next_rule(policy, NULL, RULE_SECRET);
	struct policy_egress egress = { "a.test", NULL, 80 };

	assert_true(policy_secret_applies(any_port, &egress, true));
	assert_false(policy_secret_applies(any_port, &egress, false));
	assert_true(policy_secret_applies(any_port + 1, &egress, false));
	egress.port = 443;
	assert_true(policy_secret_applies(any_port + 2, &egress, true));
	assert_false(policy_secret_applies(any_port + 2, &egress, false));
	egress.name = "b.test";
	assert_false(policy_secret_applies(any_port, &egress, true));
}

static void project_only_tightens_until_that_content_is_trusted(void **state)
{
	static const char wishes[] =
		"version: 1\nmode: workspace-write\napprovals: {command: 'true'}\n"
		"files: {hide: x, read: /var, max-write: 2k}\n"
		"network: {access: open, ask: [a.test, b.test]}\n";

	write_file(POLICY_PROJECT_FILE, wishes);
	load("mode: read-only\nfiles: {max-write: 1k}\nnetwork: {allow: a.test}");
	assert_int_equal(policy->warnings.count, 1);
	assert_true(policy->read_only && !policy->network_open && !policy->approval_command);
	assert_int_equal(policy->write_limit, 1024);
	assert_null(policy_find_share(policy, "/var"));
	assert_denied(see("x"));
	assert_asked(decide("a.test", NULL, 1).verdict);
	assert_denied(decide("b.test", NULL, 1).verdict);

	policy_free(policy_trust(&request, &problem));
	load("");
	assert_true(policy->network_open);
	write_file(POLICY_PROJECT_FILE, "version: 1\nnetwork: {access: open}\n");
	load("");
	assert_false(policy->network_open);
}

static void saved_policy_follows_its_files(void **state)
{
	request.flags = (struct policy_words){ (const char *[]){ "allow-host", "flag.test" }, 2 };
	load("network: {allow: old.test}");

	scoped_close int saved = policy_save(policy);

	policy_free(policy);
	policy = policy_restore(saved, &problem);
	assert_null(policy_reload(policy, &problem));
	write_file(".config/" POLICY_USER_FILE, "broken");
	assert_null(policy_reload(policy, &problem));
	assert_true(problem.length > 0);
	problem.length = 0;
	write_file(".config/" POLICY_USER_FILE, "version: 1\nnetwork: {allow: new.test}");

	struct policy *old = policy;

	policy = policy_reload(old, &problem);
	policy_free(old);
	assert_denied(decide("old.test", NULL, 1).verdict);
	assert_allowed(decide("new.test", NULL, 1).verdict);
	assert_allowed(decide("flag.test", NULL, 1).verdict);
}

static void denial_keeps_a_guests_text_as_text(void **state)
{
	scoped_text struct text line = { 0 };

	policy_explain_name((struct policy_decision){ POLICY_DENY }, "a\033[2J", &line);
	assert_string_equal(line.bytes,
			    "denied lookup of a\\x1b[2J (no rule allows it); add it with "
			    "--allow-host a\\x1b[2J");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(patterns_match_by_component_and_cover_what_is_below),
		TEST(mistakes_are_refused_with_their_line),
		TEST(bom_crlf_and_case_change_nothing),
		TEST(hidden_names_cannot_be_moved_into_view),
		TEST(deepest_share_decides),
		TEST(link_in_the_project_cannot_redirect_a_share),
		TEST(repository_controls_are_protected_once_they_exist),
		TEST(hosts_match_by_name_range_and_port),
		TEST(private_address_must_be_named),
		TEST(requests_are_judged_by_their_plain_path),
		TEST(rule_by_program_needs_that_program),
		TEST(secret_goes_in_the_clear_only_to_a_named_port),
		TEST(project_only_tightens_until_that_content_is_trusted),
		TEST(saved_policy_follows_its_files),
		TEST(denial_keeps_a_guests_text_as_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
