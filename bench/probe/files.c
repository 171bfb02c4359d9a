/* Files in the current directory, which is on the host's file system. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "bench/probe/probe.h"

#define DATA_PATH "one/two/data"
#define LISTED_FILES 100

static char block[PAGE_SIZE];
static int data;

static void make_data(void)
{
	MUST(mkdir("one", 0700));
	MUST(mkdir("one/two", 0700));
	data = MUST(open(DATA_PATH, O_RDWR | O_CREAT, 0600));
	MUST(write(data, block, sizeof(block)));
}

static void stat_path(void)
{
	struct stat status;

	MUST(stat(DATA_PATH, &status));
}
OPERATION("files", stat_path, make_data);

static void open_close(void)
{
	MUST(close(MUST(open(DATA_PATH, O_RDONLY))));
}
OPERATION("files", open_close, make_data);

static void read_page(void)
{
	MUST(pread(data, block, sizeof(block), 0));
}
OPERATION("files", read_page, make_data);

static void write_page(void)
{
	MUST(pwrite(data, block, sizeof(block), 0));
}
OPERATION("files", write_page, make_data);

static void create_unlink(void)
{
	MUST(close(MUST(open("new", O_WRONLY | O_CREAT | O_EXCL, 0600))));
	MUST(unlink("new"));
}
OPERATION("files", create_unlink, NULL);

/* Valid until the next call. */
static const char *numbered_name(long number)
{
	static char name[sizeof("file--9223372036854775808")];

	snprintf(name, sizeof(name), "file-%ld", number);
	return name;
}

static void make_files(long count)
{
	while (count--)
		MUST(close(MUST(creat(numbered_name(count), 0600))));
}

static void make_listed_files(void)
{
	make_files(LISTED_FILES);
}

static void list_directory(void)
{
	DIR *directory = opendir(".");

	if (!directory)
		err(EXIT_FAILURE, "opendir");
	while (readdir(directory))
		;
	closedir(directory);
}
OPERATION("files", list_directory, make_listed_files);

static void make_crowd(void)
{
	make_files(probe_population);
}

static void among_files(void)
{
	struct stat status;

	MUST(stat(numbered_name(random() % probe_population), &status));
	create_unlink();
}
OPERATION("scale", among_files, make_crowd);
