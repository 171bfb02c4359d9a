/*
 * No byte of a request's head or framing reaches the server as the guest sent it. Each is parsed,
 * checked and written anew, so the server cannot find in it a request that the warden did not see.
 * Requests go one at a time: the next is not read until the last has been answered, which keeps
 * each response paired with its request, and lets a refusal be answered in its turn.
 */
#include "warden/proxy/inspect.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "warden/proxy/admit.h"
#include "warden/proxy/current_policy.h"
#include "warden/proxy/http_reader.h"
#include "warden/proxy/secret.h"
#include "warden/proxy/websocket.h"

/* These would hide a reply from the mask, leave HTTP/1.1, or stand in for what was checked. */
static const char *const dropped_fields[] = {
	"Accept-Encoding",
	"TE",
	"Sec-WebSocket-Extensions",
	"HTTP2-Settings",
	"Upgrade",
	"X-HTTP-Method-Override",
	"X-HTTP-Method",
	"X-Method-Override",
	"X-Original-URL",
	"X-Rewrite-URL",
	"X-Forwarded-Host",
	"Content-Length",
	"Transfer-Encoding",
	"Trailer",
};

struct inspection {
	const struct session_target *target;
	struct policy_egress egress;
	struct flow outward, inward;
	struct http_reader request, response;
	struct mask mask;
	struct websocket_reader frames;

	/* The exchange under way. */
	bool request_open, response_due, response_begun;
	bool is_head, wants_websocket, is_websocket;
};

void inspect_make_refusal(struct text *output, int status, const char *reason)
{
	text_printf(output,
		    "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		    "Connection: close\r\n\r\npicket: %s\n",
		    status, status == HTTP_STATUS_BAD_GATEWAY ? "Bad Gateway" : "Forbidden",
		    strlen("picket: \n") + strlen(reason), reason);
}

/* Ends the connection, and says why if the guest is not in the middle of a response. */
static void give_up(struct inspection *inspection, int status, const char *reason)
{
	if (!inspection->inward.input_ended && !inspection->response_begun)
		inspect_make_refusal(&inspection->inward.output, status, reason);
	inspection->outward.input_ended = inspection->inward.input_ended = true;
}

static int refuse(struct inspection *inspection, const struct policy_egress *egress, int status,
		  const char *reason)
{
	egress_refuse(egress, "%s", reason);
	give_up(inspection, status, reason);
	return -1;
}

static void append_body(const struct http_reader *reader, struct text *output, const char *bytes,
			size_t size)
{
	if (!size)
		return;
	if (http_reader_is_chunked(reader))
		text_printf(output, "%zx\r\n", size);
	text_append(output, bytes, size);
	if (http_reader_is_chunked(reader))
		text_printf(output, "\r\n");
}

static void end_body(const struct http_reader *reader, struct text *output)
{
	if (http_reader_is_chunked(reader))
		text_printf(output, "0\r\n\r\n");
}

/* Requests */

static bool host_matches(const struct session_target *target, const char *host)
{
	bool bracketed = host[0] == '[';
	const char *name = host + bracketed, *end = strchrnul(name, bracketed ? ']' : ':');
	const char *rest = end + (bracketed && *end);
	char port[sizeof(":65535")];

	snprintf(port, sizeof(port), ":%u", target->port);
	return session_target_is_named(target, name, end - name) && (!*rest || !strcmp(rest, port));
}

static bool has_plain_transfer(const struct http_reader *reader)
{
	const char *coding = http_only_field(reader, "Transfer-Encoding");

	return !coding || (!strcasecmp(coding, "chunked") && http_reader_is_chunked(reader));
}

/* Why the request cannot go whatever the policy says, or NULL. */
static const char *find_fault(const struct inspection *inspection)
{
	const struct http_reader *request = &inspection->request;

	if (request->parser.http_major != 1 || request->parser.method == HTTP_CONNECT)
		return "an inspected connection carries only HTTP/1.1 requests";
	if (request->first_line.bytes[0] != '/')
		return "the request's target is not a path";
	if (!host_matches(inspection->target, http_only_field(request, "Host") ?: ""))
		return "the Host header does not name the host that was connected to";
	if (!has_plain_transfer(request) ||
	    (http_reader_is_chunked(request) && !request->parser.http_minor))
		return "the request's Transfer-Encoding is not plain chunks";
	http_for_each_field(field, request) {
		if (!field.name[0] || strpbrk(field.name, " \t"))
			return "a header's name is malformed";
	}
	return NULL;
}

static bool is_dropped(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(dropped_fields); i++)
		if (!strcasecmp(name, dropped_fields[i]))
			return true;
	return false;
}

static void write_request(struct inspection *inspection, struct secret_request *secrets,
			  struct text *output)
{
	const struct http_reader *request = &inspection->request;

	text_printf(output, "%s %s HTTP/1.%u\r\n", secrets->egress->method, secrets->egress->target,
		    request->parser.http_minor);
	http_for_each_field(field, request) {
		if (is_dropped(field.name))
			continue;
		text_printf(output, "%s: ", field.name);
		secrets_fill_header(secrets, field.name, field.value, output);
		text_printf(output, "\r\n");
	}
	if (inspection->wants_websocket)
		text_printf(output, "Upgrade: websocket\r\n");
	if (http_reader_is_chunked(request))
		text_printf(output, "Transfer-Encoding: chunked\r\n");
	else if (request->parser.flags & F_CONTENT_LENGTH)
		text_printf(output, "Content-Length: %lu\r\n", request->parser.content_length);
	text_printf(output, "Accept-Encoding: identity\r\n\r\n");
}

static int pass_request(struct inspection *inspection, const struct policy_egress *egress)
{
	scoped_policy const struct policy *policy = current_policy_get();
	struct secret_request secrets = { policy, egress, inspection->outward.to->tls,
					  &inspection->mask };
	scoped_text struct text explanation = { 0 };

	if (!request_admit(policy_check_egress(policy, egress), egress, &explanation)) {
		give_up(inspection, HTTP_STATUS_FORBIDDEN, explanation.bytes ?: "denied");
		return -1;
	}
	secrets_add_to_mask(&secrets);
	write_request(inspection, &secrets, &inspection->outward.output);
	inspection->outward.output.failed |= secrets.failed || inspection->mask.patterns.failed;
	inspection->request_open = inspection->response_due = true;
	return 0;
}

static int on_request_head(struct http_reader *request)
{
	struct inspection *inspection = request->context;
	struct policy_egress egress = inspection->egress;
	const char *fault = find_fault(inspection);

	egress.method = llhttp_method_name(request->parser.method);
	egress.target = request->first_line.bytes;
	if (fault)
		return refuse(inspection, &egress, HTTP_STATUS_FORBIDDEN, fault);
	inspection->is_head = request->parser.method == HTTP_HEAD;
	inspection->wants_websocket =
		request->parser.method == HTTP_GET &&
		!strcasecmp(http_only_field(request, "Upgrade") ?: "", "websocket");

	return pass_request(inspection, &egress);
}

static void on_request_body(struct http_reader *request, const char *bytes, size_t size)
{
	struct inspection *inspection = request->context;

	append_body(request, &inspection->outward.output, bytes, size);
}

static void on_request_end(struct http_reader *request)
{
	struct inspection *inspection = request->context;

	end_body(request, &inspection->outward.output);
	inspection->request_open = false;
}

static const struct http_handlers request_handlers = { on_request_head, on_request_body,
						       on_request_end };

static size_t feed(struct inspection *inspection, struct http_reader *reader, const char *bytes,
		   size_t size)
{
	bool is_request = reader == &inspection->request;
	ssize_t used = http_reader_feed(reader, bytes, size);
	char reason[LINE_MAX];

	if (used >= 0)
		return used;
	snprintf(reason, sizeof(reason), "the %s is not valid HTTP/1.1: %s",
		 is_request ? "request" : "response", llhttp_get_error_reason(&reader->parser));
	if (!inspection->outward.input_ended || !inspection->inward.input_ended)
		refuse(inspection, &inspection->egress,
		       is_request ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY, reason);
	return size;
}

static size_t filter_requests(struct flow *flow, const char *bytes, size_t size)
{
	struct inspection *inspection = flow->context;

	if (!size || (inspection->response_due && !inspection->request_open))
		return 0;
	if (inspection->is_websocket && !inspection->request_open) {
		text_append(&flow->output, bytes, size);
		return size;
	}
	return feed(inspection, &inspection->request, bytes, size);
}

/* Responses */

static bool is_interim(const struct http_reader *response)
{
	return response->parser.status_code < HTTP_STATUS_OK &&
	       response->parser.status_code != HTTP_STATUS_SWITCHING_PROTOCOLS;
}

static bool has_no_body(const struct inspection *inspection)
{
	int status = inspection->response.parser.status_code;

	return inspection->is_head || status < HTTP_STATUS_OK || status == HTTP_STATUS_NO_CONTENT ||
	       status == HTTP_STATUS_NOT_MODIFIED;
}

static bool can_be_masked(const struct inspection *inspection)
{
	const struct http_reader *response = &inspection->response;
	const char *coding = http_only_field(response, "Content-Encoding") ?: "identity";

	return has_no_body(inspection) || !inspection->mask.patterns.length ||
	       (has_plain_transfer(response) && !strcasecmp(coding, "identity"));
}

static int on_response_head(struct http_reader *response)
{
	struct inspection *inspection = response->context;
	const llhttp_t *parser = &response->parser;
	scoped_text struct text head = { 0 };

	inspection->is_websocket = parser->status_code == HTTP_STATUS_SWITCHING_PROTOCOLS;
	if (inspection->is_websocket && !inspection->wants_websocket)
		return refuse(inspection, &inspection->egress, HTTP_STATUS_BAD_GATEWAY,
			      "the server switched to a protocol that was not asked for");
	if (!can_be_masked(inspection))
		return refuse(
			inspection, &inspection->egress, HTTP_STATUS_BAD_GATEWAY,
			"the server compressed its response unasked, so no secret in it could be masked");
	text_printf(&head, "HTTP/%u.%u %u %s\r\n", parser->http_major, parser->http_minor,
		    parser->status_code, response->first_line.bytes);
	http_for_each_field(field, response) {
		text_printf(&head, "%s: %s\r\n", field.name, field.value);
	}
	text_printf(&head, "\r\n");
	mask_feed(&inspection->mask, head.bytes, head.length, &inspection->inward.output);
	mask_flush(&inspection->mask, &inspection->inward.output);
	inspection->inward.output.failed |= head.failed;
	inspection->response_begun = true;
	return has_no_body(inspection) ? HTTP_NO_BODY : 0;
}

/* With `bytes` NULL, passes on what the mask has held back. */
static void on_response_body(struct http_reader *response, const char *bytes, size_t size)
{
	struct inspection *inspection = response->context;
	scoped_text struct text masked = { 0 };

	if (bytes)
		mask_feed(&inspection->mask, bytes, size, &masked);
	else
		mask_flush(&inspection->mask, &masked);
	inspection->inward.output.failed |= masked.failed;
	append_body(response, &inspection->inward.output, masked.bytes, masked.length);
}

static void on_response_end(struct http_reader *response)
{
	struct inspection *inspection = response->context;

	if (!has_no_body(inspection)) {
		on_response_body(response, NULL, 0);
		end_body(response, &inspection->inward.output);
	}
	inspection->response_begun = inspection->is_websocket;
	inspection->response_due = is_interim(response);
}

static const struct http_handlers response_handlers = { on_response_head, on_response_body,
							on_response_end };

static size_t filter_responses(struct flow *flow, const char *bytes, size_t size)
{
	struct inspection *inspection = flow->context;

	if (inspection->is_websocket && !inspection->response_due) {
		if (size && !websocket_mask(&inspection->frames, &inspection->mask, bytes, size,
					    &flow->output))
			refuse(inspection, &inspection->egress, HTTP_STATUS_BAD_GATEWAY,
			       "a WebSocket frame was compressed or scrambled");
		return size;
	}
	if (size && inspection->response_due)
		return feed(inspection, &inspection->response, bytes, size);
	/* The server has closed, which ends a body with no length, or speaks out of turn. */
	if (!size)
		llhttp_finish(&inspection->response.parser);
	flow->input_ended = true;
	return size;
}

void inspect_connection(struct stream *guest, struct stream *server,
			const struct session_target *target, const struct policy_egress *egress)
{
	scoped_free struct inspection *inspection = new_object(struct inspection);

	if (!inspection)
		return;
	inspection->target = target;
	inspection->egress = *egress;
	inspection->outward = (struct flow){ guest, server, filter_requests, inspection };
	inspection->inward =
		(struct flow){ server, guest, filter_responses, inspection, .ends_both = true };
	http_reader_init(&inspection->request, HTTP_REQUEST, &request_handlers, inspection);
	http_reader_init(&inspection->response, HTTP_RESPONSE, &response_handlers, inspection);
	flows_run(&inspection->outward, &inspection->inward);
	http_reader_release(&inspection->request);
	http_reader_release(&inspection->response);
	mask_release(&inspection->mask);
}
