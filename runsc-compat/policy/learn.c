/*
 * Drafting a policy from the journal of a run. Learning allows nothing by itself: the draft names
 * the hosts that the run reached or tried to, and the user decides which of them it needs.
 */
#include <fcntl.h>
#include <string.h>

#include "host/failure.h"
#include "runsc-compat/policy/flags.h"
#include "warden/policy/hosts.h"

#define HOSTS_MAX 1000

struct draft {
	struct learned {
		const char *host; /* as a rule has it */
		bool denied;
	} hosts[HOSTS_MAX];
	size_t count;
	bool overflowed;
};

/* The guest chose the text, and must not get a wildcard or a range into the draft. */
static bool names_one_host(const char *text)
{
	struct host_pattern pattern;
	host_name name;

	return !strpbrk(text, "*/") && !host_pattern_parse(&pattern, name, text);
}

static void note_host(struct draft *draft, const char *host, bool denied)
{
	for (size_t i = 0; i < draft->count; i++)
		if (!strcmp(draft->hosts[i].host, host))
			return;
	if (draft->count == HOSTS_MAX)
		draft->overflowed = true;
	else
		draft->hosts[draft->count++] =
			(struct learned){ arena_printf("%s", host) ?: "", denied };
}

static void read_event(struct draft *draft, const char *line)
{
	json_t *record = json_loads(line, 0, NULL);
	const char *event, *decision, *subject;

	if (!json_unpack(record, "{s:s,s:s,s:s}", "event", &event, "decision", &decision, "subject",
			 &subject)) {
		bool denied = !strcmp(decision, "deny");

		/* A name that could be looked up shows again, with its port, if it was used. */
		if ((!strcmp(event, "connect") || (denied && !strcmp(event, "lookup"))) &&
		    names_one_host(subject))
			note_host(draft, subject, denied);
	}
	json_decref(record);
}

static int read_journal(struct draft *draft, int journal)
{
	FILE *lines = fdopen(fcntl(journal, F_DUPFD_CLOEXEC, 0), "r");
	scoped_free char *line = NULL;
	size_t size = 0;

	if (!lines)
		return fail_errno("cannot read what the run did");
	rewind(lines);
	while (getline(&line, &size, lines) > 0)
		read_event(draft, line);
	fclose(lines);
	return failure_status();
}

static void print_draft(const struct draft *draft, struct text *text)
{
	text_printf(text,
		    "# A draft from one run. The guest chose these hosts: keep only those that "
		    "it needs.\nversion: %d\nnetwork:\n  allow:%s\n",
		    POLICY_VERSION, draft->count ? "" : " []");
	for (size_t i = 0; i < draft->count; i++) {
		text_printf(text, "    - ");
		policy_print_string(text, draft->hosts[i].host);
		text_printf(text, "%s\n", draft->hosts[i].denied ? "  # was denied" : "");
	}
	if (draft->overflowed)
		text_printf(text, "# It tried more than these %d.\n", HOSTS_MAX);
}

int policy_write_draft(int journal, const char *path)
{
	scoped_text struct text text = { 0 };
	struct draft draft = { 0 };

	if (read_journal(&draft, journal))
		return -1;
	print_draft(&draft, &text);
	if (text.failed)
		return fail_no_memory();
	if (!strcmp(path, "-"))
		return fputs(text.bytes, stderr) < 0 ? fail_errno("cannot print the draft") : 0;

	/* The guest may have left a link there, so the file has to be new. */
	scoped_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0 || write(fd, text.bytes, text.length) != (ssize_t)text.length)
		return fail_errno("cannot write the draft to a new file %s", path);
	return 0;
}
