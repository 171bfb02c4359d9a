#include "warden/clerk/question.h"

#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "host/failure.h"
#include "warden/clerk/approver.h"
#include "warden/clerk/prompt.h"
#include "warden/clerk/record.h"
#include "warden/event_message.h"

#define OPEN_QUESTIONS_MAX 64
#define REMEMBERED_MAX 65536
/* How often a question checks whether the terminal is free, or another's answer has settled it. */
#define GLANCE_MS 100
#define CALLER_PATIENCE_SECONDS 2

struct question {
	struct event event;
	struct text summary; /* as it is shown, and as "always" remembers it */
	int asker;
	nanoseconds deadline;
};

static struct question_settings settings;
static int approvals = -1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t none_open = PTHREAD_COND_INITIALIZER;
static size_t open_count, remembered_count;
static void *remembered;   /* a tree of summaries */
static int finishing = -1; /* an eventfd, readable once the sandbox has ended */

int questions_init(const struct question_settings *given)
{
	settings = *given;
	if ((finishing = eventfd(0, EFD_CLOEXEC)) < 0)
		return fail_errno("cannot make an eventfd");
	if (!settings.approver)
		approvals = desk_open_approvals();
	return failure_status();
}

static int compare_summaries(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool is_remembered(const struct question *question)
{
	pthread_mutex_lock(&lock);

	bool found = tfind(question->summary.bytes, &remembered, compare_summaries);

	pthread_mutex_unlock(&lock);
	return found;
}

static void remember(struct question *question)
{
	pthread_mutex_lock(&lock);
	if (remembered_count < REMEMBERED_MAX) {
		char **kept = tsearch(question->summary.bytes, &remembered, compare_summaries);

		if (kept && *kept == question->summary.bytes) {
			question->summary.bytes = NULL;
			remembered_count++;
		}
	}
	pthread_mutex_unlock(&lock);
}

static enum answer hear_caller(const struct question *question, int listener)
{
	const struct timeval patience = { CALLER_PATIENCE_SECONDS };
	scoped_close int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC), proof = -1;
	struct stat status;
	char answer;

	if (caller < 0 ||
	    setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    event_send_packet(caller, question->summary.bytes, question->summary.length, -1) ||
	    event_receive_packet(caller, &answer, sizeof(answer), &proof) <= 0 ||
	    fstat(proof, &status) || !S_ISDIR(status.st_mode))
		return ANSWER_NONE;
	event_send_packet(caller, &answer, sizeof(answer), -1);
	return answer == ANSWER_ONCE || answer == ANSWER_ALWAYS ? answer : ANSWER_NO;
}

static int publish(const char *id)
{
	scoped_close int listener =
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = desk_address(approvals, id);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, SOMAXCONN))
		return -1;
	return take_fd(&listener);
}

static enum answer glance(const struct question *question, const struct prompt *prompt,
			  int listener)
{
	enum {
		LISTENER,
		TERMINAL,
		INTERRUPTS,
		FINISHING
	};
	struct pollfd waits[] = {
		[LISTENER] = { listener, POLLIN },
		[TERMINAL] = { prompt->terminal, POLLIN },
		[INTERRUPTS] = { prompt->interrupts, POLLIN },
		[FINISHING] = { finishing, POLLIN },
	};

	if (poll(waits, ARRAY_SIZE(waits), GLANCE_MS) <= 0)
		return is_remembered(question) ? ANSWER_ALWAYS : ANSWER_NONE;
	if (waits[FINISHING].revents)
		return ANSWER_NO;
	return waits[LISTENER].revents ? hear_caller(question, listener) : prompt_read(prompt);
}

static const char *answer_name(enum answer answer)
{
	if (answer == ANSWER_ONCE || answer == ANSWER_ALWAYS)
		return answer == ANSWER_ONCE ? "once" : "always";
	return answer == ANSWER_NO ? "refused" : "no answer";
}

static enum answer ask_user(const struct question *question)
{
	struct prompt prompt = PROMPT_HIDDEN;
	enum answer answer = ANSWER_NONE;
	char id[sizeof("12345678")];

	snprintf(id, sizeof(id), "%08x", arc4random());

	scoped_close int listener = publish(id);

	if (!prompt_show(&prompt, question->summary.bytes))
		log_warning("waiting for `picket approvals %s once|always|no`: %s", id,
			    question->summary.bytes);
	while (!(answer = glance(question, &prompt, listener)) && clock_now() < question->deadline)
		if (prompt.terminal < 0)
			prompt_show(&prompt, question->summary.bytes);
	prompt_hide(&prompt, answer_name(answer));
	if (listener >= 0)
		unlinkat(approvals, id, 0);
	return answer;
}

/* The answer is in the log before the asker can act on it. */
static void conclude(struct question *question, enum answer answer)
{
	question->event.denied = answer != ANSWER_ONCE && answer != ANSWER_ALWAYS;
	record_event(&question->event, answer_name(answer));
	if (answer == ANSWER_ALWAYS)
		remember(question);
	if (!question->event.denied)
		event_send_packet(question->asker, "y", 1, -1);
	close(question->asker);
	free((char *)question->event.subject);
	free((char *)question->event.program);
	free((char *)question->event.rule);
	free((char *)question->event.detail);
	text_release(&question->summary);
	free(question);

	pthread_mutex_lock(&lock);
	if (!--open_count)
		pthread_cond_signal(&none_open);
	pthread_mutex_unlock(&lock);
}

static void *pursue(void *argument)
{
	struct question *question = argument;

	if (is_remembered(question))
		conclude(question, ANSWER_ALWAYS);
	else if (settings.approver)
		conclude(question, approver_ask(settings.approver, &question->event,
						question->deadline, finishing));
	else
		conclude(question, ask_user(question));
	return NULL;
}

static void summarise(const struct event *event, struct text *summary)
{
	text_printf(summary, "allow %s", event_kind_name(event->kind));
	if (settings.sandbox) {
		text_printf(summary, " in ");
		text_append_visibly(summary, settings.sandbox);
	}
	text_printf(summary, "? ");
	text_append_visibly(summary, event->subject);
	if (event->program[0]) {
		text_printf(summary, " (by ");
		text_append_visibly(summary, event->program);
		text_printf(summary, ")");
	}
}

void question_raise(const struct event *event, int asker)
{
	struct question *question = new_object(struct question);
	pthread_t thread;

	if (!question) {
		close(asker);
		return;
	}
	question->event = (struct event){ event->kind,
					  false,
					  strdup(event->subject),
					  strdup(event->program),
					  strdup(event->rule),
					  strdup(event->detail) };
	question->asker = asker;
	question->deadline = deadline_after(settings.seconds * NS_PER_SECOND);
	summarise(event, &question->summary);

	pthread_mutex_lock(&lock);

	bool too_many = ++open_count > OPEN_QUESTIONS_MAX;

	pthread_mutex_unlock(&lock);
	if (too_many || question->summary.failed || !question->event.subject ||
	    pthread_create(&thread, NULL, pursue, question))
		conclude(question, ANSWER_NONE);
	else
		pthread_detach(thread);
}

void questions_finish(void)
{
	eventfd_write(finishing, 1);
	pthread_mutex_lock(&lock);
	while (open_count)
		pthread_cond_wait(&none_open, &lock);
	pthread_mutex_unlock(&lock);
}
