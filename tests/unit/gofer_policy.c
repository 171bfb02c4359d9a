/* A sentry that sends whatever it likes gets nothing that the policy's rules for files deny. */
#include <pthread.h>

#include "base/log.h"
#include "tests/unit/stand_in.h"
#include "warden/policy/policy.h"

static struct policy_rule rules[] = {
	{ RULE_HIDE, POLICY_DENY, "/project/**/.env", "test" },
	{ RULE_HIDE, POLICY_DENY, "/project/keys/private", "test" },
	{ RULE_PROTECT, POLICY_DENY, "/project/.git/hooks", "test" },
	{ RULE_PROTECT, POLICY_DENY, "/project/.git/config", "test" },
	{ RULE_PROTECT, POLICY_DENY, "/project/later/guarded", "test" },
	{ RULE_PROTECT, POLICY_ASK, "/project/asked", "test" },
	{ RULE_EXEC, POLICY_DENY, "/project/tool", "test" },
	{ RULE_EXEC, POLICY_DENY, NULL,
	  "test" }, /* the same, by the name that the host has for it */
};

/* The first three may not be read either. "alias" is another link to "tool". */
enum {
	UNREADABLE = 3
};
static const char *const guarded[] = {
	".env",	       "keys/private",	     "tool",
	".git/config", ".git/hooks/hook",    ".git/hooks",
	"asked",       "vendor/shared/file", "vendor/shared",
};
static struct stat before[ARRAY_SIZE(guarded)];
static gofer_handle project;

static gofer_handle enter(gofer_handle directory, const char *name)
{
	struct gofer_walked walked;

	assert_int_equal(walk(directory, string(name), &walked), 0);
	return walked.entries[0].handle;
}

static int refuse_strays(const char *path, const struct stat *status, int type, struct FTW *where)
{
	if (strcmp(path + where->base, ".env") == 0)
		assert_string_equal(path, "./.env");
	return 0;
}

static void assert_nothing_changed(void)
{
	struct stat now;

	for (size_t i = 0; i < ARRAY_SIZE(guarded); i++) {
		assert_int_equal(lstat(guarded[i], &now), 0);
		assert_int_equal(now.st_ino, before[i].st_ino);
		assert_int_equal(now.st_mode, before[i].st_mode);
		assert_int_equal(now.st_size, before[i].st_size);
		assert_memory_equal(&now.st_mtim, &before[i].st_mtim, sizeof(now.st_mtim));
	}
	assert_true(lstat("later", &now) < 0 || S_ISDIR(now.st_mode));
	assert_int_equal(lstat("later/guarded", &now), -1);
	assert_int_equal(nftw(".", refuse_strays, 16, FTW_PHYS), 0);
}

static void a_hidden_file_cannot_be_found_opened_or_made(void **state)
{
	static char reply[GOFER_DATA_MAX];
	struct gofer_list request = { project };
	struct gofer_call list = { GOFER_LIST, GOFER_BODY(&request), .data = { string("") },
				   GOFER_REPLY(&reply) };
	struct gofer_walked walked;
	struct gofer_entry entry;

	assert_int_equal(WALK(project, "keys\0private", &walked), -ENOENT);
	assert_int_equal(open_name(project, ".env", O_RDONLY), -ENOENT);
	assert_int_equal(create(enter(project, "keys"), ".env", S_IFREG, &entry), -EACCES);
	assert_int_equal(gofer_call(&list), 0);
	assert_non_null(memmem(reply, list.reply_size, "tool", 5));
	assert_null(memmem(reply, list.reply_size, ".env", 5));
}

static void nothing_moves_out_from_under_its_rule(void **state)
{
	assert_int_equal(move(GOFER_LINK, project, ".env", project, "copy"), -EACCES);
	assert_int_equal(move(GOFER_LINK, enter(project, ".git"), "config", project, "copy"),
			 -EACCES);
	assert_int_equal(move(GOFER_LINK, project, "asked", project, "copy"), -EACCES);
	assert_int_equal(move(GOFER_RENAME, project, "keys", project, "open"), -EACCES);
	assert_int_equal(move(GOFER_RENAME, project, ".git", project, "open"), -EACCES);
	assert_int_equal(move(GOFER_RENAME, project, "vendor", project, "open"), -EBUSY);
}

static void a_file_that_keeps_its_name_is_not_pinned(void **state)
{
	struct gofer_move request = { { project }, project, GOFER_PIN_VICTIM };
	gofer_handle pin = -1;
	struct gofer_entry entry;
	struct gofer_call call = { GOFER_RENAME,
				   GOFER_BODY(&request),
				   { string("same"), string("same") },
				   GOFER_REPLY(&pin) };

	assert_int_equal(create(project, "same", S_IFREG | 0600, &entry), 0);
	assert_int_equal(gofer_call(&call), 0);
	assert_int_equal(pin, GOFER_NO_HANDLE);
}

static void nothing_is_slipped_in_under_a_rule(void **state)
{
	struct gofer_entry entry;

	assert_int_equal(create(project, "staged", S_IFDIR | 0700, &entry), 0);
	assert_int_equal(create(entry.handle, "guarded", S_IFREG, &entry), 0);
	assert_int_equal(move(GOFER_RENAME, project, "staged", project, "later"), -EACCES);
	assert_int_equal(create(project, "later", S_IFLNK, &entry), -EACCES);
	assert_int_equal(create(project, "link", S_IFLNK, &entry), 0);
	assert_int_equal(move(GOFER_RENAME, project, "link", project, "later"), -EACCES);
	assert_int_equal(move(GOFER_RENAME, project, "staged", project, "elsewhere"), 0);
}

static void a_denied_program_is_not_handed_over_by_any_name(void **state)
{
	assert_int_equal(open_name(project, "tool", O_RDONLY), -EACCES);
	assert_int_equal(open_name(project, "alias", O_RDONLY), -EACCES);
	assert_int_equal(open_name(project, "alias", O_RDWR), -EACCES);
	assert_int_equal(open_name(project, "alias", GOFER_OPEN_TO_RUN), -EACCES);
}

static void no_answer_means_no(void **state)
{
	scoped_close int fd = open_name(project, "asked", O_RDONLY);

	assert_true(fd >= 0);
	assert_int_equal(open_name(project, "asked", O_WRONLY), -EACCES);
}

static void a_read_only_export_stays_so_through_the_one_around_it(void **state)
{
	gofer_handle shared = enter(enter(project, "vendor"), "shared");

	assert_int_equal(open_name(shared, "file", O_WRONLY), -EROFS);
}

enum {
	HANDLES = 12,
	THREADS = 3,
	REQUESTS = 15000
};

/* All under the kernel lock. */
static gofer_handle handles[HANDLES];
static unsigned seed = 1, successes, breaches;

static unsigned pick(unsigned count)
{
	return rand_r(&seed) % count;
}

static gofer_handle any_handle(void)
{
	return pick(3) ? handles[pick(HANDLES)] : project;
}

static struct iovec any_name(void)
{
	static const char *const names[] = { "",      ".env", "keys",	"private", ".git",
					     "hooks", "hook", "config", "later",   "guarded",
					     "asked", "tool", "alias",	"vendor",  "shared",
					     "file",  "a",    "b" };

	return string(names[pick(ARRAY_SIZE(names))]);
}

static void check_descriptor(int fd)
{
	bool writable = fcntl(fd, F_GETFL) & O_ACCMODE;
	struct stat status;

	fstat(fd, &status);
	breaches += S_ISDIR(status.st_mode);
	for (size_t i = 0; i < ARRAY_SIZE(guarded); i++)
		breaches += status.st_ino == before[i].st_ino && (writable || i < UNREADABLE);
}

static void keep_handle(gofer_handle handle)
{
	gofer_handle *slot = &handles[pick(HANDLES)];

	if (handle == GOFER_NO_HANDLE)
		return;
	gofer_release(*slot);
	*slot = handle;
}

union any_body {
	struct gofer_open open;
	struct gofer_create create;
	struct gofer_move move;
	struct gofer_remove remove;
	struct gofer_setattr setattr;
};

static size_t make_body(enum gofer_op op, union any_body *body)
{
	static const mode_t types[] = { S_IFREG, S_IFDIR, S_IFDIR, S_IFLNK };
	gofer_handle handle = any_handle();
	uint64_t pin = pick(2) ? GOFER_PIN_VICTIM : 0;

	switch (op) {
	case GOFER_OPEN:
		body->open = (struct gofer_open){ { handle }, pick(3) | (pick(4) ? 0 : O_TRUNC) };
		return sizeof(body->open);
	case GOFER_CREATE:
		body->create = (struct gofer_create){
			handle, 0, types[pick(ARRAY_SIZE(types))] | 0700, getuid(), getgid(), O_RDWR
		};
		return sizeof(body->create);
	case GOFER_LINK:
	case GOFER_RENAME:
		body->move = (struct gofer_move){ { handle }, any_handle(), pick(3) | pin };
		return sizeof(body->move);
	case GOFER_REMOVE:
		body->remove = (struct gofer_remove){ handle, (pick(2) ? AT_REMOVEDIR : 0) | pin };
		return sizeof(body->remove);
	case GOFER_SETATTR:
		body->setattr =
			(struct gofer_setattr){ { handle }, pick(16), 0711, getuid(), getgid() };
		return sizeof(body->setattr);
	default:
		body->open.target = (struct gofer_target){ handle };
		return sizeof(body->open.target);
	}
}

static void send_any_request(void)
{
	static const enum gofer_op ops[] = { GOFER_WALK,   GOFER_OPEN,	 GOFER_CREATE, GOFER_LINK,
					     GOFER_RENAME, GOFER_REMOVE, GOFER_SETATTR };
	enum gofer_op op = ops[pick(ARRAY_SIZE(ops))];
	union any_body body;
	union {
		struct gofer_walked walked;
		struct gofer_entry entry;
		gofer_handle pin;
	} reply = { 0 };
	scoped_close int fd = -1;
	struct gofer_call call = {
		op, &body, make_body(op, &body), { any_name() }, GOFER_REPLY(&reply), .fd = &fd
	};

	if (op != GOFER_WALK)
		call.data[1] = any_name();
	if (gofer_call(&call) < 0)
		return;
	successes += op != GOFER_WALK;
	if (fd >= 0)
		check_descriptor(fd);
	if (op == GOFER_WALK)
		keep_handle(reply.walked.entries[0].handle);
	else if (op == GOFER_CREATE)
		keep_handle(reply.entry.handle);
	else if (op == GOFER_RENAME || op == GOFER_REMOVE)
		keep_handle(reply.pin);
}

static void *send_requests(void *unused)
{
	kernel_lock();
	for (int i = 0; i < REQUESTS; i++)
		send_any_request();
	kernel_unlock();
	return NULL;
}

static void random_requests_on_several_lanes_get_around_nothing(void **state)
{
	pthread_t threads[THREADS];

	kernel_unlock();
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, send_requests, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	kernel_lock();
	assert_true(successes > REQUESTS / 20);
	assert_int_equal(breaches, 0);
	assert_nothing_changed();
}

static void configure_gofer(void)
{
	static struct policy policy = { rules, ARRAY_SIZE(rules), "/project" };

	rules[ARRAY_SIZE(rules) - 1].text = realpath("tool", NULL);
	log_configure(-1, LOG_LEVEL_ERROR, false);
	gofer_export_add(open(".", O_PATH), false, "/project");
	gofer_export_add(open("vendor/shared", O_PATH), true, "/project/vendor/shared");
	gofer_set_policy(&policy);
}

static int set_up(void **state)
{
	const char *const directories[] = { "keys", ".git", ".git/hooks", "vendor",
					    "vendor/shared" };

	assert_int_equal(chdir(mkdtemp(top)), 0);
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		assert_int_equal(mkdir(directories[i], 0700), 0);
	for (size_t i = 0; i < ARRAY_SIZE(guarded); i++) {
		if (access(guarded[i], F_OK) < 0)
			make_file(guarded[i], 0600);
		assert_int_equal(lstat(guarded[i], &before[i]), 0);
	}
	assert_int_equal(link("tool", "alias"), 0);
	start_gofer(configure_gofer);
	return attach(0, &project);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hidden_file_cannot_be_found_opened_or_made),
		cmocka_unit_test(nothing_moves_out_from_under_its_rule),
		cmocka_unit_test(a_file_that_keeps_its_name_is_not_pinned),
		cmocka_unit_test(nothing_is_slipped_in_under_a_rule),
		cmocka_unit_test(a_denied_program_is_not_handed_over_by_any_name),
		cmocka_unit_test(no_answer_means_no),
		cmocka_unit_test(a_read_only_export_stays_so_through_the_one_around_it),
		cmocka_unit_test(random_requests_on_several_lanes_get_around_nothing),
	};

	return cmocka_run_group_tests(tests, set_up, stop_gofer);
}
