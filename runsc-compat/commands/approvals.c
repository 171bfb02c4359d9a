/* approvals: answering the questions that sandboxes are waiting on. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "warden/desk.h"
#include "warden/event_message.h"

/* A subject and a program, with every byte escaped. */
#define SUMMARY_SIZE (10 * EVENT_FIELD_MAX)

DEFINE_CLEANUP(DIR, closedir)

/* Gives a connection to the question, or -1. */
static int call(int approvals, const char *id, char summary[SUMMARY_SIZE])
{
	scoped_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = desk_address(approvals, id);

	if (fd < 0 || id[strspn(id, "0123456789abcdef")] ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return -1;

	ssize_t length = read(fd, summary, SUMMARY_SIZE - 1);

	if (length <= 0)
		return -1;
	summary[length] = '\0';
	return take_fd(&fd);
}

static int list_questions(int approvals)
{
	scoped(closedir) DIR *directory = fdopendir(fcntl(approvals, F_DUPFD_CLOEXEC, 0));
	char summary[SUMMARY_SIZE];

	if (!directory)
		return fail_errno("cannot list the questions");
	for (struct dirent *entry; (entry = readdir(directory));) {
		scoped_close int question = call(approvals, entry->d_name, summary);

		if (question >= 0)
			printf("%s  %s\n", entry->d_name, summary);
	}
	return 0;
}

static int answer_question(int approvals, const char *id, const char *word)
{
	char answer = answer_from_word(word ?: ""), summary[SUMMARY_SIZE];

	if (!answer)
		return fail("an answer is once, always or no: picket approvals %s once", id);

	scoped_close int question = call(approvals, id, summary);

	if (question < 0 || event_send_packet(question, &answer, sizeof(answer), approvals) ||
	    read(question, &answer, sizeof(answer)) <= 0)
		return fail("no question %s is waiting; `picket approvals` lists those that are",
			    id);
	printf("%s: %s\n", word, summary);
	return 0;
}

static int run_approvals(char **operands)
{
	scoped_close int approvals = desk_open_approvals();

	if (approvals < 0)
		return -1;
	return operands[0] ? answer_question(approvals, operands[0], operands[1])
			   : list_questions(approvals);
}

const struct command command_approvals = {
	"approvals",
	"[ID once|always|no]",
	"list the questions that your sandboxes are waiting on, or answer one",
	"picket approvals 5f3a09c2 once",
	0,
	2,
	.run = run_approvals,
};
