/*
 * picket-clerk: keeps one sandbox's audit log and puts its questions to the user. It runs outside
 * the sandbox, as the user, and hears only from the gofer and the warden. It also reads logs for
 * `picket audit`, so that picket itself needs no cryptographic library.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/failure.h"
#include "host/flags.h"
#include "warden/clerk/prompt.h"
#include "warden/clerk/question.h"
#include "warden/clerk/record.h"
#include "warden/clerk/review.h"
#include "warden/event_message.h"

static const char *audit_log, *seconds, *public_key;
static struct question_settings asking;
static bool has_journal, has_terminal;

static const struct flag flags[] = {
	{ "audit-log", .text = &audit_log },	  { "journal", .on = &has_journal },
	{ "sandbox", .text = &asking.sandbox },	  { "ask", .text = &seconds },
	{ "approver", .text = &asking.approver }, { "terminal", .on = &has_terminal },
	{ "key", .text = &public_key },		  { 0 },
};

/* False once every sender has gone. */
static bool serve_one(void)
{
	struct event_message message;
	struct event event;
	scoped_close int fd = -1;

	if (!event_receive(CLERK_EVENTS_FD, &message, &event, &fd))
		return false;
	if (message.purpose == EVENT_TO_RECORD)
		record_event(&event, NULL);
	else if (message.purpose == EVENT_TO_DECIDE && fd >= 0 && seconds)
		question_raise(&event, take_fd(&fd));
	else if (message.purpose == EVENT_HERE_IS_SENTRY && has_terminal)
		prompt_set_sentry(take_fd(&fd));
	return true;
}

static int prepare(void)
{
	int64_t limit = 0;

	fcntl(CLERK_EVENTS_FD, F_SETFD, FD_CLOEXEC);
	fcntl(CLERK_JOURNAL_FD, F_SETFD, FD_CLOEXEC);
	if (seconds && flags_number("the time for an approval", seconds, 1, INT_MAX, &limit))
		return -1;
	asking.seconds = limit;
	if (seconds && questions_init(&asking))
		return -1;
	return record_open(audit_log, has_journal ? CLERK_JOURNAL_FD : -1, asking.sandbox);
}

static int serve(void)
{
	sigset_t all;

	/* It ends when its sandbox does, and not before, so that the log is sealed. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	const char *problem = prepare() ? failure_message() : "";

	event_send_packet(CLERK_EVENTS_FD, problem, strlen(problem) + 1, -1);
	if (problem[0])
		return EXIT_FAILURE;
	while (serve_one())
		;
	questions_finish();
	record_close();
	return EXIT_SUCCESS;
}

static int review(int count, char **operands)
{
	if (count == 2 && !strcmp(operands[0], "verify"))
		return review_verify(operands[1], public_key);
	if (count == 2 && !strcmp(operands[0], "show"))
		return review_show(operands[1]);
	if (count == 1 && !strcmp(operands[0], "key"))
		return review_print_key();
	return fail("usage: picket audit verify FILE, show FILE or key; see `picket audit --help`");
}

int main(int argc, char **argv)
{
	int status = flags_parse(flags, true, &argc, &argv);

	if (!status && !argc)
		return serve();
	if (!status && !review(argc, argv))
		return EXIT_SUCCESS;
	if (failure_message())
		log_error("%s", failure_message());
	return EXIT_FAILURE;
}
