#include "warden/proxy/admit.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "warden/event.h"

#define MAPPED_IPV4_OFFSET 12

static void format_address(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr[MAPPED_IPV4_OFFSET], text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

void egress_describe(const struct policy_egress *egress, struct text *text)
{
	char address[INET6_ADDRSTRLEN];
	const char *host = egress->name ?: address;

	if (!egress->name)
		format_address(egress->address, address);
	if (egress->method)
		text_printf(text, "%s ", egress->method);
	text_printf(text, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, egress->port);
	if (egress->target)
		text_append(text, egress->target, strcspn(egress->target, "?"));
}

/* `explanation` is for a denial. */
static bool act(struct policy_decision decision, struct event event, const struct text *explanation)
{
	event.rule = decision.rule ? decision.rule->origin : NULL;
	if (decision.verdict == POLICY_ALLOW)
		return event_report(&event);
	if (decision.verdict == POLICY_ASK) {
		if (event_ask(&event))
			return true;
		log_warning("denied %s (it was not approved)", event.subject);
		return false;
	}
	event.denied = true;
	event.detail = explanation->bytes;
	event_report(&event);
	log_warning("%s", explanation->bytes ?: event.subject);
	return false;
}

static enum event_kind kind_of(const struct policy_egress *egress)
{
	return egress->method ? EVENT_REQUEST : EVENT_CONNECT;
}

bool egress_admit(struct policy_decision decision, const struct policy_egress *egress)
{
	scoped_text struct text subject = { 0 }, explanation = { 0 };
	char address[INET6_ADDRSTRLEN] = "";

	egress_describe(egress, &subject);
	if (egress->name && egress->address)
		format_address(egress->address, address);
	if (decision.verdict == POLICY_DENY)
		policy_explain_egress(decision, egress, &explanation);

	struct event event = { kind_of(egress), .subject = subject.bytes,
			       .program = egress->program, .detail = address };

	return !subject.failed && act(decision, event, &explanation);
}

bool admit_lookup(struct policy_decision decision, const char *name, const char *program)
{
	scoped_text struct text explanation = { 0 };

	if (decision.verdict == POLICY_DENY)
		policy_explain_name(decision, name, &explanation);
	return act(decision, (struct event){ EVENT_LOOKUP, .subject = name, .program = program },
		   &explanation);
}

void egress_refuse(const struct policy_egress *egress, const char *format, ...)
{
	scoped_text struct text subject = { 0 };
	char reason[LINE_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	egress_describe(egress, &subject);
	event_report(&(struct event){ kind_of(egress), true, subject.bytes ?: "", egress->program,
				      .detail = reason });
	log_warning("denied %s (%s)", subject.bytes ?: "a connection", reason);
}
