#include "runsc-compat/description.h"

#include <string.h>

#include "base/text.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/options.h"

static struct boot_span add_bytes(struct text *text, const void *bytes, size_t size)
{
	static const uint64_t padding;

	if (text->length % sizeof(padding))
		text_append(text, &padding, -text->length % sizeof(padding));

	struct boot_span span = { text->length, size };

	if (size)
		text_append(text, bytes, size);
	return span;
}

static struct boot_span add_string(struct text *text, const char *string)
{
	return add_bytes(text, string ?: "", strlen(string ?: "") + 1);
}

static struct boot_span add_list(struct text *text, const struct strings *list)
{
	struct boot_span span = add_bytes(text, NULL, 0);

	for (size_t i = 0; i < list->count; i++)
		text_append(text, list->items[i], strlen(list->items[i]) + 1);
	span.size = text->length - span.offset;
	return span;
}

static void add_process(struct text *text, const struct process_config *from,
			struct boot_process *to)
{
	to->arguments = add_list(text, &from->arguments);
	to->environment = add_list(text, &from->environment);
	to->directory = add_string(text, from->directory);
	to->groups = add_bytes(text, from->groups, from->group_count * sizeof(gid_t));
	to->identity = from->identity;
}

static struct boot_span add_mounts(struct text *text, const struct config *config)
{
	struct boot_mount *mounts = arena_array(struct boot_mount, config->mount_count);

	for (size_t i = 0; mounts && i < config->mount_count; i++) {
		const struct mount_config *mount = &config->mounts[i];

		mounts[i].kind = mount->kind;
		mounts[i].flags = mount->flags;
		mounts[i].destination = add_string(text, mount->destination);
		mounts[i].type = add_string(text, mount->type);
		mounts[i].options = add_string(text, mount->data);
		/* The guest has no use for the host's names. */
		mounts[i].source = add_string(
			text, mount->kind == BOOT_MOUNT_EXPORT ? "gofer" : mount->source);
	}
	return add_bytes(text, mounts, mounts ? config->mount_count * sizeof(*mounts) : 0);
}

static struct boot_span add_devices(struct text *text, const struct config *config)
{
	struct boot_device *devices = arena_array(struct boot_device, config->device_count);

	for (size_t i = 0; devices && i < config->device_count; i++) {
		const struct device_config *device = &config->devices[i];

		devices[i] = (struct boot_device){ add_string(text, device->path),
						   device->mode,
						   device->major,
						   device->minor,
						   device->uid,
						   device->gid };
	}
	return add_bytes(text, devices, devices ? config->device_count * sizeof(*devices) : 0);
}

/* Puts the finished `head` in the room that was left for it. */
static int finish(struct text *text, const void *head, size_t size)
{
	if (text->failed || failure_message())
		return fail_no_memory();
	memcpy(text->bytes, head, size);

	int fd = memory_file(text->bytes, text->length);

	return fd < 0 ? fail_errno("cannot make a memory file") : fd;
}

int describe_sandbox(const struct config *config, unsigned terminal_fds)
{
	struct boot_sandbox sandbox = { .options = options.boot,
					.process.terminal_fds = terminal_fds };
	scoped_text struct text text = { 0 };

	add_bytes(&text, &sandbox, sizeof(sandbox));
	add_process(&text, &config->process, &sandbox.process);
	resources_to_limits(&config->resources, &sandbox.limits);
	sandbox.options.ordinary_init = config->ordinary_init;
	sandbox.idle_seconds = config->idle_seconds;
	sandbox.mounts = add_mounts(&text, config);
	sandbox.devices = add_devices(&text, config);
	sandbox.masked_paths = add_list(&text, &config->masked_paths);
	sandbox.read_only_paths = add_list(&text, &config->read_only_paths);
	sandbox.sysctls = add_list(&text, &config->sysctls);
	sandbox.seccomp = add_bytes(&text, config->seccomp.filter,
				    config->seccomp.len * sizeof(struct sock_filter));
	return finish(&text, &sandbox, sizeof(sandbox));
}

int describe_process(const struct process_config *process, unsigned terminal_fds)
{
	struct boot_process described = { .terminal_fds = terminal_fds };
	scoped_text struct text text = { 0 };

	add_bytes(&text, &described, sizeof(described));
	add_process(&text, process, &described);
	return finish(&text, &described, sizeof(described));
}
