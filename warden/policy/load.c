/*
 * The sources of a policy, read in this order: the user's file, a file given by name, the project's
 * file, the flags. A project's file is trusted while it is byte for byte the copy that `picket
 * trust` kept, under the project's own path in the user's configuration.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "warden/policy/builder.h"

#define APPROVAL_SECONDS_DEFAULT 60
#define TRUSTED_COPY "%s/trusted-v1%s/" POLICY_PROJECT_FILE
#define SAVED_HEADER "picket policy request 1"

#define REQUEST_STRINGS(request)                                                                  \
	{                                                                                         \
		&(request)->project, &(request)->home, &(request)->search_path, &(request)->file, \
			&(request)->config_directory, &(request)->state_directory,                \
			&(request)->runtime_directory, &(request)->host_project, &(request)->root \
	}

static int copy_request(struct builder *builder, const struct policy_request *request)
{
	struct policy_request *copy = &builder->policy->storage->request;
	const char **strings[] = REQUEST_STRINGS(copy);

	*copy = *request;
	copy->flags = (struct policy_words){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		if (*strings[i] && !(*strings[i] = builder_printf(builder, "%s", *strings[i])))
			return -1;
	for (size_t i = 0; i < request->flags.count; i++)
		if (builder_add_word(builder, &copy->flags,
				     builder_printf(builder, "%s", request->flags.items[i])))
			return -1;
	builder->request = copy;
	builder->policy->project = copy->project;
	builder->policy->home = copy->home;
	builder->policy->for_container = copy->root;
	return 0;
}

static int read_trusted_file(struct builder *builder, const char *path, bool required)
{
	char *content;
	size_t length;

	if (builder_read(builder, path, &content, &length))
		return -1;
	if (content)
		return builder_parse_document(builder, path, content, length);
	return required ? builder_fail(builder, "there is no policy file %s", path) : 0;
}

static int read_project_file(struct builder *builder)
{
	const struct policy_request *request = builder->request;
	const char *path = builder_absolute_path(builder, POLICY_PROJECT_FILE);
	char *trusted;
	size_t length;

	/* Naming it trusts it, and it has been read. */
	if (path && request->file && !strcmp(path, request->file))
		return 0;
	if (builder_read(builder, path, &builder->project_file, &builder->project_length) ||
	    builder_read(builder,
			 builder_printf(builder, TRUSTED_COPY, request->config_directory,
					request->project),
			 &trusted, &length))
		return -1;
	if (!builder->project_file)
		return 0;
	builder->untrusted =
		!builder->trusts_project && (!trusted || length != builder->project_length ||
					     memcmp(trusted, builder->project_file, length) != 0);
	if (builder_parse_document(builder, path, builder->project_file, builder->project_length))
		return -1;
	builder->untrusted = false;
	if (!builder->first_ignored)
		return 0;
	return builder_warn(builder,
			    "%s: this file %s, so only its restrictions apply; read it, and run "
			    "`picket trust` to allow the rest",
			    builder->first_ignored,
			    trusted ? "has changed since you trusted it" : "is not trusted");
}

static int apply_flags(struct builder *builder)
{
	const struct policy_words *flags = &builder->request->flags;

	for (size_t i = 0; i + 1 < flags->count; i += 2) {
		builder->origin = builder_printf(builder, "--%s", flags->items[i]);
		if (!builder->origin ||
		    builder_set(builder, setting_by_flag(flags->items[i]), flags->items[i + 1]))
			return -1;
	}
	return 0;
}

static int read_sources(struct builder *builder)
{
	const struct policy_request *request = builder->request;
	const char *config = request->config_directory;

	if (config &&
	    read_trusted_file(builder, builder_printf(builder, "%s/" POLICY_USER_FILE, config),
			      false))
		return -1;
	if (request->file && read_trusted_file(builder, request->file, true))
		return -1;
	if ((config && read_project_file(builder)) || apply_flags(builder))
		return -1;
	return request->network_only ? 0 : builder_add_defaults(builder);
}

static struct policy *build(struct builder *builder, const struct policy_request *request)
{
	scoped_free struct policy *policy = new_object(struct policy);

	if (!policy || !(policy->storage = new_object(struct policy_storage))) {
		builder_complain(builder, "out of memory");
		return NULL;
	}
	policy->approval_seconds = APPROVAL_SECONDS_DEFAULT;
	builder->policy = policy;
	if (copy_request(builder, request) || read_sources(builder) || builder->problem->length)
		policy_free(take(policy));
	return take(policy);
}

struct policy *policy_load(const struct policy_request *request, struct text *problem)
{
	return build(&(struct builder){ .problem = problem }, request);
}

/* A copy that is cut short matches nothing, so it need not be written in one step. */
static int write_trusted_copy(char *path, const char *content, size_t length)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}

	scoped_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd >= 0 && write(fd, content, length) == (ssize_t)length ? 0 : -1;
}

struct policy *policy_trust(const struct policy_request *request, struct text *problem)
{
	struct builder builder = { .problem = problem, .trusts_project = true };
	struct policy *policy = build(&builder, request);

	if (!policy)
		return NULL;
	builder.origin = NULL;

	char *path =
		builder_printf(&builder, TRUSTED_COPY, request->config_directory, request->project);

	if (!builder.project_file)
		builder_complain(&builder,
				 "there is no " POLICY_PROJECT_FILE
				 " in %s; `picket init` writes one",
				 request->project);
	else if (path && write_trusted_copy(path, builder.project_file, builder.project_length))
		builder_complain(&builder, "cannot write %s: %m", path);
	if (problem->length)
		policy_free(take(policy));
	return policy;
}

int policy_distrust(const struct policy_request *request)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), TRUSTED_COPY, request->config_directory, request->project);
	return unlink(path) && errno != ENOENT ? -1 : 0;
}

static void save_string(struct text *text, const char *string)
{
	text_append(text, string ?: "", strlen(string ?: "") + 1);
}

int policy_save(const struct policy *policy)
{
	struct policy_request *request = &policy->storage->request;
	const char **strings[] = REQUEST_STRINGS(request);
	scoped_text struct text text = { 0 };

	save_string(&text, SAVED_HEADER);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		save_string(&text, *strings[i]);
	for (size_t i = 0; i < request->flags.count; i++)
		save_string(&text, request->flags.items[i]);
	/* A preset makes its secret only if the variable is set, which by then it is no longer. */
	policy_for_each(secret, policy, RULE_SECRET) {
		if (strncmp(secret->origin, ORIGIN_PRESET, strlen(ORIGIN_PRESET)) != 0)
			continue;
		save_string(&text, "secret");
		save_string(&text, secret->text);
	}
	errno = ENOMEM;

	scoped_close int fd = text.failed ? -1 : memfd_create("policy", MFD_CLOEXEC);

	return fd >= 0 && write(fd, text.bytes, text.length) == (ssize_t)text.length ? take_fd(&fd)
										     : -1;
}

struct policy *policy_restore(int fd, struct text *problem)
{
	struct policy_request request = { .network_only = true };
	const char **strings[] = REQUEST_STRINGS(&request);
	size_t size = max(lseek(fd, 0, SEEK_END), 0L), field = 0;
	scoped_free char *saved = zalloc(size + 1);
	scoped_free const char **flags = new_array(const char *, size + 1);

	if (!saved || !flags || pread(fd, saved, size, 0) != (ssize_t)size ||
	    strcmp(saved, SAVED_HEADER) != 0) {
		text_printf(
			problem,
			"cannot read the policy; picket and picket-warden must be of one version");
		return NULL;
	}
	request.flags.items = flags;
	for (const char *at = saved + sizeof(SAVED_HEADER); at < saved + size;
	     at += strlen(at) + 1) {
		if (field < ARRAY_SIZE(strings))
			*strings[field++] = at[0] ? at : NULL;
		else
			flags[request.flags.count++] = at;
	}
	return policy_load(&request, problem);
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

struct policy *policy_reload(struct policy *policy, struct text *problem)
{
	struct policy_storage *storage = policy->storage;
	bool changed = false;

	for (size_t i = 0; i < storage->source_count; i++) {
		struct stat status;

		if (stat(storage->sources[i].path, &status))
			status = (struct stat){ 0 };
		changed |= !is_same_version(&status, &storage->sources[i].status);
		storage->sources[i].status = status;
	}
	return changed ? policy_load(&storage->request, problem) : NULL;
}
