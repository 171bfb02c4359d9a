/* Showing changes to a person. diff(1) compares the lines; all that it says is escaped here. */
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <wchar.h>
#include <wctype.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/overlay/changes.h"

/* Not from PATH, which may lead into a project. */
#define DIFF_PROGRAM "/usr/bin/diff"
#define DIFF_TROUBLE 2
#define SHOWN_SIZE_MAX (1L << 20)

DEFINE_CLEANUP(FILE, fclose)

/* These make a line read in another order than the one in which it runs. */
static bool steers_direction(wchar_t character)
{
	return (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

static void print_escaped(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		wchar_t character = 0;

		length = mbrtowc(&character, text + at, size - at, &(mbstate_t){ 0 });
		if (length - 1 < MB_LEN_MAX &&
		    (character == '\t' || (iswprint(character) && !steers_direction(character)))) {
			fwrite(text + at, 1, length, stdout);
		} else {
			printf("\\x%02x", (unsigned char)text[at]);
			length = 1;
		}
	}
}

static void print_between(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	print_escaped(text, strlen(text));
	fputs(after, stdout);
}

static void print_heading(const struct change *change)
{
	mode_t old = change->lower.mode & ACCESSPERMS, new = change->upper.mode &ACCESSPERMS;

	printf("%-8s ", change_kind_name(change->kind));
	print_between("", change->path, change_suffix(change));
	if (change->kind == CHANGE_MODIFIED && old != new && !S_ISLNK(change->upper.mode))
		printf("  (mode %o to %o)", old, new);
	else if (S_ISREG(change->upper.mode) && !change->lower.mode && (new &S_IXUSR))
		fputs("  (executable)", stdout);
	puts(change->conflict ? "  (conflict: the host has changed it too)" : "");
}

/* Gives its pid, or -1 and errno. */
static pid_t start_diff(int old, int new, int output)
{
	char *arguments[] = { "diff", "-u", "/dev/fd/0", "/dev/fd/3", NULL };
	char *environment[] = { "LC_ALL=C", NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, old, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, new, STDERR_FILENO + 1);
	errno = posix_spawn(&pid, DIFF_PROGRAM, &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	return errno ? -1 : pid;
}

/* The labels are written here, since a name with a newline in it could forge a line. */
static void relay_hunks(FILE *hunks, const struct change *change)
{
	scoped_free char *line = NULL;
	size_t capacity = 0;
	ssize_t length;

	for (size_t number = 1; (length = getline(&line, &capacity, hunks)) > 0; number++) {
		if (number == 1 && line[0] != '-') {
			puts("(binary)");
		} else if (number == 1 && !S_ISREG(change->lower.mode)) {
			puts("--- /dev/null");
		} else if (number <= 2) {
			print_between(number == 1 ? "--- a/" : "+++ b/", change->path, "\n");
		} else {
			print_escaped(line, length - (line[length - 1] == '\n'));
			putchar('\n');
		}
	}
}

static int print_hunks(const struct store *store, const struct change *change)
{
	scoped_close int old = S_ISREG(change->lower.mode)
				       ? open_file_beneath(store->lower, change->path)
				       : open("/dev/null", O_RDONLY | O_CLOEXEC);
	scoped_close int new = old < 0 ? -1 : open_file_beneath(store->upper, change->path);
	int ends[2], status = 0;

	if (new < 0 || pipe2(ends, O_CLOEXEC))
		return fail_errno("cannot read %s", change->path);

	scoped(fclose) FILE *hunks = fdopen(ends[0], "r");
	pid_t pid = hunks ? start_diff(old, new, ends[1]) : -1;

	if (pid < 0)
		failure_record_errno("cannot run " DIFF_PROGRAM
				     "; install diffutils, or use --names");
	close(ends[1]);
	if (pid < 0)
		return -1;
	relay_hunks(hunks, change);
	waitpid(pid, &status, 0);
	if (!WIFEXITED(status) || WEXITSTATUS(status) >= DIFF_TROUBLE)
		return fail(DIFF_PROGRAM " failed on %s; use --names", change->path);
	return 0;
}

/* A deleted file's lines are not shown: whoever asks may be a guest from which they were hidden. */
static int print_content(const struct store *store, const struct change *change)
{
	char target[PATH_MAX];

	if (S_ISLNK(change->upper.mode)) {
		if (read_link_beneath(store->upper, change->path, target))
			return fail_errno("cannot read %s", change->path);
		print_between("(a link to ", target, ")\n");
		return 0;
	}
	if (!S_ISREG(change->upper.mode))
		return 0;
	if (max(change->upper.size, change->lower.size) <= SHOWN_SIZE_MAX)
		return print_hunks(store, change);
	printf("(%" PRId64 " bytes; files over %ld MiB are not compared)\n", change->upper.size,
	       SHOWN_SIZE_MAX >> 20);
	return 0;
}

int changes_print(const struct store *store, const struct changes *changes, bool names_only)
{
	/* Where this locale is missing, all but ASCII is escaped. */
	setlocale(LC_CTYPE, "C.UTF-8");
	for (size_t i = 0; i < changes->count; i++) {
		print_heading(&changes->items[i]);
		if (!names_only && print_content(store, &changes->items[i]))
			return -1;
	}
	return fflush(stdout) ? fail_errno("cannot print the changes") : 0;
}
