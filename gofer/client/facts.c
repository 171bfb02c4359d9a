#include "gofer/client/facts.h"

#include "gofer/client/client.h"

int gofer_host_text(enum gofer_text which, struct text *text)
{
	scoped_free char *piece = malloc(GOFER_DATA_MAX);
	struct gofer_host_text request = { which };
	struct gofer_call call = { GOFER_HOST_TEXT, GOFER_BODY(&request), .reply = piece,
				   .reply_capacity = GOFER_DATA_MAX };

	if (!piece)
		return -ENOMEM;
	do {
		int error = gofer_call(&call);

		if (error)
			return error;
		text_append(text, piece, call.reply_size);
		request.offset += call.reply_size;
	} while (call.reply_size == GOFER_DATA_MAX);
	return text->failed ? -ENOMEM : 0;
}

int gofer_stub_facts(pid_t host_pid, struct gofer_stub_facts *facts)
{
	struct gofer_stub request = { host_pid };

	return gofer_call(
		&(struct gofer_call){ GOFER_STUB_FACTS, GOFER_BODY(&request), GOFER_REPLY(facts) });
}

int gofer_stub_pages(pid_t host_pid, uint64_t first_page, size_t count, uint8_t *pages)
{
	struct gofer_stub_pages request = { { host_pid }, first_page, count };

	return gofer_call(&(struct gofer_call){ GOFER_STUB_PAGES, GOFER_BODY(&request),
						.reply = pages, .reply_capacity = count });
}
