/*
 * An input is a JSON file. It is read as a bundle's config.json and as the process.json of an exec,
 * and what is accepted is laid out for the sentry, which trusts that layout without checking it.
 */
#include "runsc-compat/config/config.h"

#include <assert.h>
#include <sanitizer/lsan_interface.h>
#include <seccomp.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "host/failure.h"
#include "runsc-compat/description.h"
#include "tests/fuzz/config/samples.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/scratch.h"

#define BUNDLE "/bundle"
#define FILE_NAME BUNDLE "/config.json"

json_t *__real_json_load_callback(json_load_callback_t read, void *data, size_t flags,
				  json_error_t *error);
typeof(__real_json_load_callback) __wrap_json_load_callback;

/* A command keeps its documents until it exits. */
static json_t *document;

json_t *__wrap_json_load_callback(json_load_callback_t read, void *data, size_t flags,
				  json_error_t *error)
{
	return document = __real_json_load_callback(read, data, flags, error);
}

typeof(seccomp_rule_add_array) __real_seccomp_rule_add_array, __wrap_seccomp_rule_add_array;

/* libseccomp 2.5 loses some nodes of its own tree when one rule makes another needless. */
int __wrap_seccomp_rule_add_array(scmp_filter_ctx filter, uint32_t action, int number,
				  unsigned count, const struct scmp_arg_cmp *conditions)
{
	__lsan_disable();

	int error = __real_seccomp_rule_add_array(filter, action, number, count, conditions);

	__lsan_enable();
	return error;
}

static void end_command(int result)
{
	assert(!result == !failure_message());
	failure_clear();
	json_decref(take(document));
	arena_release();
}

/* In memory of just its size, so that the sanitizer sees a span that leads outside. */
static char *read_description(int taken_fd)
{
	scoped_close int fd = taken_fd;
	struct stat status;

	ensure(!fstat(fd, &status));

	char *bytes = malloc(status.st_size);

	ensure(bytes && read(fd, bytes, status.st_size) == status.st_size);
	return bytes;
}

static void check_bytes(const char *description, struct boot_span span, const void *bytes,
			size_t size)
{
	assert(span.offset % sizeof(uint64_t) == 0 && span.size == size);
	assert(!size || !memcmp(description + span.offset, bytes, size));
}

static void check_string(const char *description, struct boot_span span, const char *string)
{
	check_bytes(description, span, string ?: "", strlen(string ?: "") + 1);
}

static void check_list(const char *description, struct boot_span span, const struct strings *list)
{
	scoped_text struct text joined = { 0 };

	for (size_t i = 0; i < list->count; i++)
		text_append(&joined, list->items[i], strlen(list->items[i]) + 1);
	check_bytes(description, span, joined.bytes, joined.length);
}

static void check_process(const char *description, const struct process_config *process)
{
	const struct boot_process *laid = (const void *)description;

	assert(process->arguments.count && process->directory[0] == '/');
	assert(laid->identity.uid != (uid_t)-1 && laid->identity.gid != (gid_t)-1);
	check_list(description, laid->arguments, &process->arguments);
	check_list(description, laid->environment, &process->environment);
	check_string(description, laid->directory, process->directory);
	check_bytes(description, laid->groups, process->groups,
		    process->group_count * sizeof(gid_t));
}

static void check_mount(const char *description, const struct boot_mount *laid,
			const struct mount_config *mount)
{
	assert(mount->destination[0] == '/' && !strstr(mount->destination, "/../"));
	check_string(description, laid->destination, mount->destination);
	check_string(description, laid->type, mount->type);
	check_string(description, laid->options, mount->data);
	check_string(description, laid->source,
		     mount->kind == BOOT_MOUNT_EXPORT ? "gofer" : mount->source);
}

static void check_sandbox(const char *description, const struct config *config)
{
	const struct boot_sandbox *laid = (const void *)description;
	const struct boot_mount *mounts = (const void *)(description + laid->mounts.offset);
	const struct boot_device *devices = (const void *)(description + laid->devices.offset);

	check_process(description, &config->process);
	assert(laid->mounts.size == config->mount_count * sizeof(*mounts));
	for (size_t i = 0; i < config->mount_count; i++)
		check_mount(description, &mounts[i], &config->mounts[i]);
	assert(laid->devices.size == config->device_count * sizeof(*devices));
	for (size_t i = 0; i < config->device_count; i++)
		check_string(description, devices[i].path, config->devices[i].path);
	check_list(description, laid->masked_paths, &config->masked_paths);
	check_list(description, laid->read_only_paths, &config->read_only_paths);
	check_list(description, laid->sysctls, &config->sysctls);
	assert(config->sysctls.count % 2 == 0 && config->seccomp.len <= BPF_MAXINSNS);
	check_bytes(description, laid->seccomp, config->seccomp.filter,
		    config->seccomp.len * sizeof(struct sock_filter));
}

static int load_as_config(void)
{
	struct config config = { 0 };

	if (config_load(BUNDLE, &config))
		return -1;

	scoped_free char *description = read_description(describe_sandbox(&config, 0));

	check_sandbox(description, &config);
	return 0;
}

static int load_as_process(void)
{
	struct process_config process = { 0 };
	struct node root;

	if (document_load(FILE_NAME, &root) || config_read_process(root, &process))
		return -1;

	scoped_free char *description = read_description(describe_process(&process, 0));

	check_process(description, &process);
	return 0;
}

static void run(const uint8_t *data, size_t size)
{
	scratch_write(FILE_NAME, data, size);
	end_command(load_as_config());
	end_command(load_as_process());
}

static void set_up(void)
{
	scratch_require();
	scratch_write_text(BUNDLE "/rootfs/file", "");
	log_configure(STDERR_FILENO, LOG_LEVEL_ERROR, false);
}

const struct fuzz_target fuzz_target = { set_up, samples_add_seeds, run, 8192, 30000 };
