#include "sentry/fs/host/terms.h"

#include "sentry/fs/host/operations.h"

static struct gofer_terms terms;
static bool greeted;
static uint64_t bytes_written;

int host_greet_gofer(void)
{
	static int events = -1;
	struct gofer_call call = { GOFER_HELLO, GOFER_REPLY(&terms), .fd = &events };

	if (!greeted)
		greeted = gofer_call(&call) == 0;
	return events;
}

bool host_learn_terms(void)
{
	host_greet_gofer();
	return greeted;
}

/* Joins them with spaces. What is left out is marked, since a person may decide by the rest. */
static void join_arguments(const struct text *arguments, char line[GOFER_ARGUMENTS_MAX + 1])
{
	static const char more[] = " [and more]";
	size_t length = min_t(size_t, arguments->length, GOFER_ARGUMENTS_MAX + 1);

	for (size_t i = 0; i + 1 < length; i++)
		line[i] = arguments->bytes[i] ?: (char)' ';
	if (length < arguments->length)
		memcpy(line + length - sizeof(more), more, sizeof(more));
}

static int report_exec(struct file *file, const struct text *arguments)
{
	char path[PATH_MAX] = "", line[GOFER_ARGUMENTS_MAX + 1] = "";
	struct gofer_target target = { GOFER_NO_HANDLE };
	struct gofer_call call = { GOFER_EXEC, GOFER_BODY(&target) };
	ssize_t length = path_format(&file->path, NULL, path, sizeof(path));

	if (length < 0)
		return length;
	call.data[1] = host_string(path);
	if (arguments) {
		join_arguments(arguments, line);
		call.data[2] = host_string(line);
	}
	if (file->inode->ops == &host_inode_ops)
		return host_call_on(file->path.dentry, &target, &call);
	return gofer_call(&call);
}

int host_exec_permitted(struct file *file, const struct text *arguments)
{
	return terms.report_execs ? report_exec(file, arguments) : 0;
}

int host_charge(uint64_t bytes)
{
	static bool reported;

	if (!terms.write_limit)
		return 0;
	if (bytes <= terms.write_limit - bytes_written) {
		bytes_written += bytes;
		return 0;
	}
	if (!reported) {
		reported = true;
		gofer_call(&(struct gofer_call){ GOFER_LIMIT_REACHED });
	}
	return -EDQUOT;
}

int host_charge_growth(struct task *task, struct dentry *dentry, off_t offset, size_t size)
{
	if (!terms.write_limit)
		return 0;
	host_refresh(task, dentry);
	return host_charge(max(offset - dentry->inode->attr.size, 0L) + size);
}
