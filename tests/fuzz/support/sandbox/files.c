#include "tests/fuzz/support/sandbox/files.h"

#include <elf.h>
#include <string.h>

#include "sentry/fs/context.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/fs/tmpfs/tmpfs.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define SMALL_TMPFS "size=1m,nr_inodes=64"
#define PROGRAM_ADDRESS 0x400000
#define SETTINGS_MAX 64

extern const struct proc_table *const __start_proc_tables[], *const __stop_proc_tables[];

static struct setting {
	const struct proc_entry *entry;
	long number;
	struct text text;
} settings[SETTINGS_MAX];
static size_t setting_count;

static struct path tmp, queues, overlay, terminal_master;
static struct mount upper_layer;

static struct path find(const char *name)
{
	struct path path = { 0 };

	ensure(path_lookup(vfs_boot_task(), AT_FDCWD, name, 0, &path) == 0);
	return path;
}

static void enter(const struct path *directory)
{
	path_set(&vfs_boot_task()->fs->cwd, directory);
}

int files_create(const char *name, mode_t mode, const void *bytes, size_t size)
{
	scoped_file struct file *file =
		vfs_open(vfs_boot_task(), AT_FDCWD, name, O_WRONLY | O_CREAT | O_EXCL, mode, 0);

	return is_err(file) ? ptr_err(file)
			    : min(file_write_buffer(vfs_boot_task(), file, bytes, size, 0), 0L);
}

static void create_program(const char *name, mode_t mode)
{
	const struct {
		Elf64_Ehdr header;
		Elf64_Phdr text;
	} image = {
		{ .e_ident = ELFMAG,
		  .e_type = ET_EXEC,
		  .e_machine = EM_X86_64,
		  .e_entry = PROGRAM_ADDRESS,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1 },
		{ .p_type = PT_LOAD,
		  .p_flags = PF_R | PF_X,
		  .p_vaddr = PROGRAM_ADDRESS,
		  .p_filesz = sizeof(image),
		  .p_memsz = sizeof(image) },
	};

	ensure(files_create(name, mode, &image, sizeof(image)) == 0);
}

static struct mount new_layer(void)
{
	struct filesystem *fs = tmpfs_type.create(SMALL_TMPFS);

	ensure(!is_err(fs));
	return (struct mount){ .root = fs->root };
}

static void catch_up(struct task *task, struct filesystem *fs)
{
}

static void mount_overlay(void)
{
	static struct filesystem_ops lower_ops;
	struct task *task = vfs_boot_task();
	struct mount lower = new_layer();

	enter(&(struct path){ &lower, lower.root });
	ensure(!vfs_mkdir(task, AT_FDCWD, "d", 0777) && !vfs_mkdir(task, AT_FDCWD, "d/d", 0755));
	ensure(!files_create("a", 0666, "lower", 5) && !files_create("d/a", 0644, "", 0));
	ensure(!vfs_symlink(task, "d/a", AT_FDCWD, "link"));
	ensure(!vfs_mknod(task, AT_FDCWD, "fifo", S_IFIFO | 0666, 0, NULL));
	create_program("program", 0755);

	scoped_path struct path file = find("a");

	ensure(!vfs_link(task, &file, AT_FDCWD, "d/b"));
	ensure(!vfs_set_xattr(task, &file, "user.a", "value", 5, 0));
	enter(mount_root());
	upper_layer = new_layer();
	/* A real lower layer is the host's, and has this operation. */
	lower_ops = *lower.root->inode->fs->ops;
	lower_ops.catch_up = catch_up;
	lower.root->inode->fs->ops = &lower_ops;

	struct filesystem *fs =
		overlay_create(lower.root->inode->fs, upper_layer.root->inode->fs, NULL);

	ensure(!is_err(fs) && !mount_filesystem(fs, "overlay", "/overlay", 0));
}

static void save_setting(const struct proc_entry *entry)
{
	ensure(setting_count < SETTINGS_MAX);

	struct setting *setting = &settings[setting_count++];

	setting->entry = entry;
	if (entry->number) {
		setting->number = *entry->number;
		return;
	}
	ensure(entry->show(vfs_boot_task(), entry, &setting->text) == 0);
	*strchrnul(setting->text.bytes, '\n') = '\0';
}

static void save_settings(void)
{
	for (typeof(&*__start_proc_tables) table = __start_proc_tables; table < __stop_proc_tables;
	     table++)
		for (size_t i = 0; i < (*table)->count; i++)
			if ((*table)->entries[i].number || (*table)->entries[i].store)
				save_setting(&(*table)->entries[i]);
}

void files_mount(void)
{
	static const char script[] = "#!" SANDBOX_PROGRAM " argument\n";
	static const char *const mounts[][3] = {
		{ "tmpfs", "/tmp", SMALL_TMPFS },
		{ "proc", "/proc" },
		{ "sysfs", "/sys" },
		{ "cgroup2", "/sys/fs/cgroup" },
		{ "mqueue", "/dev/mqueue" },
		{ "devpts", "/dev/pts", "ptmxmode=0666" },
	};

	ensure(!mount_set_root(tmpfs_type.create(""), "root", 0));
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++)
		ensure(!mount_new(mounts[i][0], mounts[i][0], mounts[i][1], 0, mounts[i][2]));
	ensure(!devices_populate() && !vfs_mkdir(vfs_boot_task(), AT_FDCWD, "/bin", 0755));
	create_program(SANDBOX_PROGRAM, 0755);
	create_program("/bin/setuid", S_ISUID | S_ISGID | 0711);
	ensure(!files_create("/bin/script", 0755, script, strlen(script)));
	mount_overlay();
	mount_root()->mount->flags |= MOUNT_READ_ONLY;
	tmp = find("/tmp");
	tmpfs_use_pool(path_inode(&tmp)->fs, 0);
	queues = find("/dev/mqueue");
	overlay = find("/overlay");
	terminal_master = find("/dev/pts/ptmx");
	save_settings();
}

static struct dentry *first_name(struct dentry *directory)
{
	list_for_each(struct dentry, child, &directory->children, sibling)
		if (child->inode)
			return child;
	return NULL;
}

static void remove_all_below(const struct path *top)
{
	struct dentry *victim;
	char name[NAME_MAX + 1];

	while ((victim = first_name(top->dentry))) {
		while (first_name(victim))
			victim = first_name(victim);
		enter(&(struct path){ top->mount, victim->parent });
		strcpy(name, victim->name);
		ensure(!(inode_is_directory(victim->inode) ? vfs_rmdir : vfs_unlink)(
			vfs_boot_task(), AT_FDCWD, name));
	}
	enter(mount_root());
}

static void reset_attributes(const struct path *path, mode_t mode)
{
	static char names[XATTR_LIST_MAX];
	struct task *task = vfs_boot_task();
	const struct attributes *attr = &path_inode(path)->attr;
	ssize_t size = vfs_list_xattrs(task, path, names, sizeof(names));

	for (char *name = names; name - names < size; name += strlen(name) + 1)
		vfs_set_xattr(task, path, name, NULL, 0, 0);
	if (attr->uid || attr->gid || (attr->mode & ALLPERMS) != mode)
		ensure(!vfs_chown(task, path, 0, 0) && !vfs_chmod(task, path, mode));
}

void files_reset(void)
{
	const struct path upper = { &upper_layer, upper_layer.root };
	const struct path *const writable[] = { &tmp, &queues, &upper };

	/* What the overlay has cached would not see its upper layer change. */
	dentry_shrink(SIZE_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(writable); i++) {
		remove_all_below(writable[i]);
		reset_attributes(writable[i], S_ISVTX | 0777);
	}
	reset_attributes(&overlay, S_ISVTX | 0777);
	reset_attributes(&terminal_master, 0666);
	dentry_shrink(SIZE_MAX);
	for (struct setting *setting = settings; setting < settings + setting_count; setting++) {
		if (setting->entry->number)
			*setting->entry->number = setting->number;
		else
			setting->entry->store(vfs_boot_task(), setting->entry, setting->text.bytes);
	}
}
