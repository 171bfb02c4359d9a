/* An instance of tmpfs: its options and its limits. */
#include <ctype.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/alloc.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/tmpfs/node.h"

#define DEFAULT_MODE 01777

struct settings {
	uint64_t pages, inodes;
	struct inode_request root;
};

/* Linux sizes a tmpfs by the host's memory, whatever the container's limit. */
static uint64_t host_memory(void)
{
	struct sysinfo host = { 0 };

	sysinfo(&host);
	return host.totalram * host.mem_unit;
}

/* A number, with perhaps a suffix from k to e, or a percentage of `whole`. */
static bool parse_number(const char *text, int base, uint64_t whole, uint64_t *number)
{
	static const char suffixes[] = "kmgtpe";
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	*number = strtoull(text, &end, base);
	if (!*end)
		return true;
	if (whole && strcmp(end, "%") == 0)
		return !mul_overflows(*number, whole / 100, number);

	const char *suffix = strchr(suffixes, *end | ('a' - 'A'));

	return suffix && !end[1] &&
	       !mul_overflows(*number, BIT(10 * (suffix - suffixes + 1)), number);
}

static bool apply_option(struct settings *settings, const char *name, const char *value)
{
	static const char *const without_effect[] = { "", "inode32", "inode64", "noswap", "huge" };
	bool is_size = strcmp(name, "size") == 0, is_mode = strcmp(name, "mode") == 0;
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(without_effect); i++)
		if (strcmp(name, without_effect[i]) == 0)
			return true;
	if (!value || !parse_number(value, is_mode ? 8 : 0, is_size ? host_memory() : 0, &number))
		return false;
	if (is_size)
		settings->pages = number / PAGE_SIZE + !!(number % PAGE_SIZE);
	else if (is_mode)
		settings->root.mode = S_IFDIR | (number & MODE_PERMISSIONS);
	else if (strcmp(name, "nr_blocks") == 0)
		settings->pages = number;
	else if (strcmp(name, "nr_inodes") == 0 && number <= UINT64_MAX / TMPFS_INODE_COST)
		settings->inodes = number;
	else if (strcmp(name, "uid") == 0 && number < UINT32_MAX)
		settings->root.uid = number;
	else if (strcmp(name, "gid") == 0 && number < UINT32_MAX)
		settings->root.gid = number;
	else
		return false;
	return true;
}

static int parse_options(struct settings *settings, const char *options)
{
	scoped_free char *copy = strdup(options);

	if (!copy)
		return -ENOMEM;
	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		const char *name = strsep(&value, "=");

		if (!apply_option(settings, name, value))
			return -EINVAL;
	}
	return 0;
}

static char *describe(const struct settings *settings, const struct settings *defaults)
{
	struct text text = { 0 };

	if (settings->pages != defaults->pages)
		text_printf(&text, ",size=%luk", settings->pages * (PAGE_SIZE / 1024));
	if (settings->inodes != defaults->inodes)
		text_printf(&text, ",nr_inodes=%lu", settings->inodes);
	if (settings->root.mode != defaults->root.mode)
		text_printf(&text, ",mode=%03o", settings->root.mode & MODE_PERMISSIONS);
	if (settings->root.uid)
		text_printf(&text, ",uid=%u", settings->root.uid);
	if (settings->root.gid)
		text_printf(&text, ",gid=%u", settings->root.gid);
	return text.bytes;
}

static int tmpfs_statfs(struct task *task, struct dentry *dentry, struct statfs *result)
{
	const struct tmpfs *tmpfs = tmpfs_from(dentry->inode->fs);

	if (tmpfs->pages.limit) {
		result->f_blocks = tmpfs->pages.limit;
		result->f_bfree = result->f_bavail = tmpfs_pages_left(tmpfs);
	}
	if (tmpfs->metadata.limit) {
		result->f_files = tmpfs->metadata.limit / TMPFS_INODE_COST;
		result->f_ffree = quota_left(&tmpfs->metadata) / TMPFS_INODE_COST;
	}
	return 0;
}

static void tmpfs_show_options(struct filesystem *fs, struct text *text)
{
	text_printf(text, "%s", tmpfs_from(fs)->options ?: "");
}

static const struct filesystem_ops tmpfs_ops = {
	.statfs = tmpfs_statfs,
	.show_options = tmpfs_show_options,
};

static int make_root(struct filesystem *fs, const struct inode_request *request)
{
	scoped_inode struct inode *root = tmpfs_inode_new(fs, request);

	return is_err(root) ? ptr_err(root) : filesystem_set_root(fs, root);
}

static struct filesystem *tmpfs_create(const char *options)
{
	uint64_t half_of_memory = host_memory() / PAGE_SIZE / 2;
	const struct settings defaults = {
		.pages = half_of_memory,
		.inodes = half_of_memory,
		.root.mode = S_IFDIR | DEFAULT_MODE,
	};
	struct settings settings = defaults;
	scoped_free struct tmpfs *tmpfs = new_object(struct tmpfs);
	int error = tmpfs ? parse_options(&settings, options) : -ENOMEM;

	if (error)
		return err_ptr(error);
	filesystem_init(&tmpfs->fs, &tmpfs_type, &tmpfs_ops);
	tmpfs->pages.limit = settings.pages;
	tmpfs->metadata.limit = settings.inodes * TMPFS_INODE_COST;
	error = make_root(&tmpfs->fs, &settings.root);
	if (error)
		return err_ptr(error);
	tmpfs->options = describe(&settings, &defaults);
	return &take(tmpfs)->fs;
}

const struct filesystem_type tmpfs_type = {
	.name = "tmpfs",
	.magic = TMPFS_MAGIC,
	.in_memory = true,
	.create = tmpfs_create,
};
FILESYSTEM_TYPE(tmpfs_type);
