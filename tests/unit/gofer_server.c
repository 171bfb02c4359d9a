/*
 * The gofer, under its filter and with few descriptors, against a client that does not keep to the
 * rules. Beside the two exports, "rw" and "ro", lies a file that no request may reach.
 */
#include <sys/sysmacros.h>

#include "gofer/client/facts.h"
#include "gofer/lane.h"
#include "tests/unit/stand_in.h"

#define SECRET_MODE 0600

enum {
	WRITABLE,
	READ_ONLY,
	NOT_LOCAL,
	PROCESSES
};

static gofer_handle writable, read_only;

static int64_t send_raw(const void *bytes, size_t size)
{
	struct gofer_lane *lane = &shared_lanes[0];

	memcpy(lane->bytes, bytes, min(size, sizeof(lane->bytes)));
	lane->size = size;
	lane->wants_descriptor = false;
	gofer_bell_ring(&lane->asked);
	assert_true(gofer_bell_await(&lane->answered, NO_DEADLINE));
	return lane->result;
}

static void assert_secret_untouched(void)
{
	struct stat status;

	assert_int_equal(stat("secret", &status), 0);
	assert_int_equal(status.st_mode, S_IFREG | SECRET_MODE);
	assert_int_equal(status.st_size, 4);
	assert_int_equal(status.st_nlink, 1);
	assert_int_not_equal(status.st_mtime, 0);
}

static void names_that_leave_a_directory_are_refused(void **state)
{
	const char *const names[] = { "..", ".", "../secret", "/etc/passwd", "a/b" };
	struct gofer_walked walked;
	struct gofer_entry entry;
	gofer_handle pin;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_equal(walk(writable, string(names[i]), &walked), -EINVAL);
		assert_int_equal(open_name(writable, names[i], O_RDONLY), -EINVAL);
		assert_int_equal(create(writable, names[i], S_IFREG, &entry), -EINVAL);
		assert_int_equal(remove_name(writable, names[i], 0, &pin), -EINVAL);
		assert_int_equal(move(GOFER_RENAME, writable, "file", writable, names[i]), -EINVAL);
		assert_int_equal(move(GOFER_LINK, writable, names[i], writable, "new"), -EINVAL);
	}
	assert_secret_untouched();
}

static void links_are_never_followed(void **state)
{
	struct gofer_walked walked;
	struct gofer_entry entry;
	gofer_handle pin;

	assert_int_equal(symlink("..", "rw/up"), 0);
	assert_int_equal(WALK(writable, "up\0secret", &walked), 0);
	assert_int_equal(walked.count, 1);
	assert_true(S_ISLNK(walked.entries[0].attributes.mode));

	assert_int_equal(create(writable, "link", S_IFLNK, &entry), 0);
	assert_int_equal(open_name(writable, "link", O_RDONLY), -EACCES);
	assert_int_equal(create(writable, "link", S_IFREG, &entry), -EEXIST);
	assert_int_equal(set_attributes(writable, "link", GOFER_SET_MODE), -EOPNOTSUPP);
	assert_int_equal(set_attributes(writable, "link", GOFER_SET_SIZE), -EINVAL);
	assert_int_equal(set_attributes(writable, "link", GOFER_SET_TIMES), 0);
	assert_int_equal(set_xattr(writable, "link", "user.a"), -EPERM);
	assert_int_equal(move(GOFER_LINK, writable, "link", writable, "link2"), 0);

	assert_int_equal(remove_name(writable, "up", GOFER_PIN_VICTIM, &pin), 0);
	assert_int_equal(WALK(pin, "secret", &walked), -ENOTDIR);
	assert_secret_untouched();
}

static void a_read_only_export_takes_no_change(void **state)
{
	struct gofer_entry entry;
	gofer_handle pin;

	assert_int_equal(open_name(read_only, "file", O_WRONLY), -EROFS);
	assert_int_equal(open_name(read_only, "file", O_RDONLY | O_TRUNC), -EROFS);
	assert_int_equal(create(read_only, "new", S_IFREG, &entry), -EROFS);
	assert_int_equal(create(read_only, "", S_IFREG, &entry), -EROFS);
	assert_int_equal(remove_name(read_only, "file", 0, &pin), -EROFS);
	assert_int_equal(set_attributes(read_only, "", GOFER_SET_MODE), -EROFS);
	assert_int_equal(set_xattr(read_only, "file", "user.a"), -EROFS);
	assert_int_equal(move(GOFER_LINK, read_only, "file", writable, "alias"), -EROFS);
	assert_int_equal(move(GOFER_RENAME, writable, "file", read_only, "new"), -EROFS);

	scoped_close int fd = open_name(read_only, "file", O_RDONLY);

	assert_int_equal(fcntl(fd, F_GETFL) & O_ACCMODE, O_RDONLY);
}

static void no_descriptor_of_a_directory_is_given(void **state)
{
	assert_int_equal(open_name(writable, "", O_RDONLY), -EISDIR);
	assert_int_equal(open_name(writable, "file", O_PATH), -EINVAL);
}

static void devices_are_not_opened(void **state)
{
	if (mknod("rw/null", S_IFCHR | 0666, makedev(1, 3)) < 0)
		skip(); /* making a device node needs CAP_MKNOD */
	assert_int_equal(open_name(writable, "null", O_RDONLY), -EACCES);
}

static void procfs_is_not_served(void **state)
{
	gofer_handle handle;

	assert_int_equal(attach(PROCESSES, &handle), -EACCES);
	assert_int_equal(attach(PROCESSES + 1, &handle), -ENOENT);
}

static void attributes_that_steer_the_host_are_refused(void **state)
{
	assert_int_equal(set_xattr(writable, "file", "trusted.overlay.opaque"), -EOPNOTSUPP);
	assert_int_equal(set_xattr(writable, "file", "security.selinux"), -EOPNOTSUPP);
}

static void a_released_handle_stays_dead(void **state)
{
	struct gofer_entry outer, inner;
	struct gofer_walked walked;

	assert_int_equal(create(writable, "outer", S_IFDIR | 0700, &outer), 0);
	assert_true(outer.empty);
	assert_int_equal(create(outer.handle, "inner", S_IFDIR | 0700, &inner), 0);
	for (int i = 0; i < 3; i++)
		gofer_release(outer.handle);
	assert_int_equal(WALK(outer.handle, "inner", &walked), -EBADF);
	assert_int_equal(WALK(inner.handle, "missing", &walked), -ENOENT);
}

static void a_pinned_file_outlives_its_name(void **state)
{
	gofer_handle pin;
	char text[5] = "";

	make_file("rw/doomed", 0600);
	assert_int_equal(remove_name(writable, "doomed", GOFER_PIN_VICTIM, &pin), 0);

	scoped_close int fd = open_name(pin, "", O_RDONLY);

	assert_int_equal(read(fd, text, 4), 4);
	assert_string_equal(text, "text");
}

static void directories_outnumber_descriptors_across_a_rename(void **state)
{
	gofer_handle handles[4 * DESCRIPTOR_LIMIT] = { writable };
	struct gofer_walked walked;
	struct gofer_entry entry;

	for (size_t i = 1; i < ARRAY_SIZE(handles); i++) {
		assert_int_equal(create(handles[i - 1], "d", S_IFDIR | 0700, &entry), 0);
		handles[i] = entry.handle;
	}
	assert_int_equal(move(GOFER_RENAME, handles[1], "d", writable, "moved"), 0);
	for (size_t i = 2; i < ARRAY_SIZE(handles) - 1; i += DESCRIPTOR_LIMIT / 2) {
		assert_int_equal(WALK(handles[i], "d", &walked), 0);
		assert_int_equal(walked.entries[0].handle, handles[i + 1]);
	}
}

static void a_long_listing_comes_in_pieces(void **state)
{
	enum {
		FILES = 1500
	};
	static uint64_t reply[GOFER_DATA_MAX / sizeof(uint64_t)];
	const struct gofer_listed *listed = (const void *)reply;
	struct gofer_entry directory, entry;
	unsigned count = 0;

	assert_int_equal(create(writable, "many", S_IFDIR | 0700, &directory), 0);
	for (int i = 0; i < FILES; i++) {
		char name[8];

		snprintf(name, sizeof(name), "%d", i);
		assert_int_equal(create(directory.handle, name, S_IFIFO | 0600, &entry), 0);
	}

	struct gofer_list request = { directory.handle };

	do {
		assert_int_equal(gofer_call(&(struct gofer_call){ GOFER_LIST, GOFER_BODY(&request),
								  .data = { string("") },
								  GOFER_REPLY(&reply) }),
				 0);
		count += listed->count;
		request.position = listed->position;
	} while (!listed->finished);
	assert_int_equal(count, FILES);
}

/* sysfs stands in for a remote file system, whose listings use io_uring where there is one. */
static void a_listing_that_is_not_local_has_its_attributes(void **state)
{
	static uint64_t reply[GOFER_DATA_MAX / sizeof(uint64_t)];
	const struct gofer_listed *listed = (const void *)reply;
	const struct gofer_list_record *first = (const void *)(listed + 1);
	struct gofer_list request;

	assert_int_equal(attach(NOT_LOCAL, &request.directory), 0);
	request.position = 0;
	assert_int_equal(
		gofer_call(&(struct gofer_call){ GOFER_LIST, GOFER_BODY(&request),
						 .data = { string("") }, GOFER_REPLY(&reply) }),
		0);
	assert_true(listed->count > 0);
	assert_true(first->attributes.links > 0 && first->attributes.mode & S_IRUSR);
}

static void facts_are_given_only_about_stubs(void **state)
{
	scoped_text struct text text = { 0 };
	struct gofer_stub_facts facts;

	assert_int_equal(gofer_stub_facts(getpid(), &facts), -ESRCH);
	assert_int_equal(gofer_stub_facts(gofer, &facts), -ESRCH);
	assert_int_equal(gofer_host_text(GOFER_TEXT_MEMORY_IN_USE + 1, &text), -EINVAL);
	assert_int_equal(gofer_host_text(GOFER_TEXT_MEMORY_IN_USE, &text), -EIO);
	assert_int_equal(gofer_host_text(GOFER_TEXT_MEMINFO, &text), 0);
	assert_non_null(strstr(text.bytes, "MemTotal"));
}

static void malformed_requests_are_answered(void **state)
{
	static char oversized[2 * GOFER_DATA_MAX];
	const struct gofer_request_header headers[] = {
		{ GOFER_OP_LIMIT },
		{ GOFER_SETATTR },
		{ GOFER_NOTHING, .releases = 1 },
		{ GOFER_NOTHING, .releases = UINT16_MAX },
	};

	assert_int_equal(send_raw("x", 1), -EPROTO);
	assert_int_equal(send_raw(oversized, sizeof(oversized)), -EPROTO);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		assert_int_equal(send_raw(&headers[i], sizeof(headers[i])), -EPROTO);
}

static void random_requests_leave_it_serving(void **state)
{
	struct {
		struct gofer_request_header header;
		gofer_handle handle;
		uint8_t rest[96];
	} request = { .header.cpu = -1 };
	struct gofer_walked walked;
	unsigned seed = 1;

	for (int i = 0; i < 5000; i++) {
		request.header.op = rand_r(&seed) % GOFER_SOCKET_FIRST;
		request.handle = rand_r(&seed) % 2 ? read_only : (gofer_handle)rand_r(&seed) << 16;
		for (size_t j = 0; j < sizeof(request.rest); j++)
			request.rest[j] = rand_r(&seed) % 4 ? 0 : rand_r(&seed);
		send_raw(&request, sizeof(request) - rand_r(&seed) % sizeof(request.rest));
	}
	assert_int_equal(WALK(read_only, "file", &walked), 0);
	assert_int_equal(walked.entries[0].attributes.size, 4);
}

/* Last, since it leaves no gofer. */
static void a_request_to_a_dead_gofer_fails(void **state)
{
	kill(gofer, SIGKILL);
	assert_int_equal(waitid(P_PID, gofer, NULL, WEXITED | WNOWAIT), 0);
	assert_int_equal(open_name(read_only, "file", O_RDONLY), -EIO);
}

static void add_exports(void)
{
	gofer_export_add(open("rw", O_PATH), false, "/rw");
	gofer_export_add(open("ro", O_PATH), true, "/ro");
	gofer_export_add(open("/sys/devices", O_PATH), true, "/sys/devices");
	gofer_export_add(open("/proc", O_PATH), true, "/proc");
}

static int set_up(void **state)
{
	assert_int_equal(chdir(mkdtemp(top)) | mkdir("rw", 0700) | mkdir("ro", 0700), 0);
	make_file("secret", SECRET_MODE);
	make_file("rw/file", 0600);
	make_file("ro/file", 0600);
	start_gofer(add_exports);
	return attach(WRITABLE, &writable) || attach(READ_ONLY, &read_only);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_that_leave_a_directory_are_refused),
		cmocka_unit_test(links_are_never_followed),
		cmocka_unit_test(a_read_only_export_takes_no_change),
		cmocka_unit_test(no_descriptor_of_a_directory_is_given),
		cmocka_unit_test(devices_are_not_opened),
		cmocka_unit_test(procfs_is_not_served),
		cmocka_unit_test(attributes_that_steer_the_host_are_refused),
		cmocka_unit_test(a_released_handle_stays_dead),
		cmocka_unit_test(a_pinned_file_outlives_its_name),
		cmocka_unit_test(directories_outnumber_descriptors_across_a_rename),
		cmocka_unit_test(a_long_listing_comes_in_pieces),
		cmocka_unit_test(a_listing_that_is_not_local_has_its_attributes),
		cmocka_unit_test(facts_are_given_only_about_stubs),
		cmocka_unit_test(malformed_requests_are_answered),
		cmocka_unit_test(random_requests_leave_it_serving),
		cmocka_unit_test(a_request_to_a_dead_gofer_fails),
	};

	return cmocka_run_group_tests(tests, set_up, stop_gofer);
}
