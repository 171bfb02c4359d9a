/* The clerk's own code hears each event as it is sent, so a question needs no second process. */
#include <assert.h>
#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "host/files.h"
#include "tests/fuzz/warden/world.h"
#include "warden/clerk/audit_line.h"
#include "warden/clerk/question.h"
#include "warden/clerk/record.h"
#include "warden/event_message.h"

ssize_t __real_sendmsg(int socket, const struct msghdr *message, int flags);
typeof(__real_sendmsg) __wrap_sendmsg;

bool clerk_approves;
static int ends[2] = { -1, -1 }, log_file;
static EVP_PKEY *key;

void clerk_set_up(void)
{
	ensure(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	ensure((key = audit_key_own(true)) &&
	       !questions_init(&(struct question_settings){ "box" }));
	/* From here on a question is published, and then refused without waiting. */
	questions_finish();
	event_attach(ends[0]);
	log_file = memory_file("", 0);
	log_configure(log_file, LOG_LEVEL_WARNING, false);
}

/* No word of a guest's may break a line, or reach a terminal as a control code. */
static void check_audit_line(const struct event *event)
{
	json_auto_t *record = event_to_json(event);
	scoped_text struct text line = { 0 };
	struct audit_chain chain = { 0 };

	ensure(audit_line_make(&chain, key, record, &line));
	for (size_t i = 0; i < line.length - 1; i++)
		assert(line.bytes[i] >= ' ');
	assert(!secret_is_in(&line, HOST_COUNT));
}

static void hear_event(void)
{
	struct event_message message;
	struct event event;
	scoped_close int asker = -1;

	ensure(event_receive(ends[1], &message, &event, &asker));
	check_audit_line(&event);
	if (message.purpose != EVENT_TO_DECIDE)
		return;
	if (clerk_approves) {
		event_send_packet(asker, "y", 1, -1);
	} else {
		question_raise(&event, take_fd(&asker));
		questions_finish();
	}
}

ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags)
{
	ssize_t sent = __real_sendmsg(socket, message, flags);

	if (socket == ends[0])
		hear_event();
	return sent;
}

void clerk_check_log(void)
{
	size_t size = lseek(log_file, 0, SEEK_CUR);
	scoped_text struct text log = { malloc(size + 1), size };

	ensure(pread(log_file, log.bytes, size, 0) == (ssize_t)size);
	assert(!secret_is_in(&log, HOST_COUNT) && !memchr(log.bytes, '\033', size));
	lseek(log_file, 0, SEEK_SET);
}
