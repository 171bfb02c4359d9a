#include "warden/proxy/admit.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "warden/destination.h"
#include "warden/refusal.h"

void egress_describe(const struct policy_egress *egress, struct text *text)
{
	struct address_text address = address_to_text(egress->address ?: &in6addr_any);
	const char *host = egress->name ?: address.text;

	if (egress->method)
		text_printf(text, "%s ", egress->method);
	text_printf(text, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, egress->port);
	if (egress->target)
		text_append(text, egress->target, strcspn(egress->target, "?"));
}

static struct event event_for(const struct policy_egress *egress, const struct text *subject)
{
	return (struct event){ egress->method ? EVENT_REQUEST : EVENT_CONNECT,
			       .subject = subject->bytes ?: "", .program = egress->program };
}

bool request_admit(struct policy_decision decision, const struct policy_egress *egress,
		   struct text *why_not)
{
	scoped_text struct text subject = { 0 };

	egress_describe(egress, &subject);

	struct event event = event_for(egress, &subject);

	event.rule = decision.rule ? decision.rule->origin : NULL;
	if (decision.verdict == POLICY_DENY) {
		policy_explain_egress(decision, egress, why_not);
		event.detail = why_not->bytes;
		refusal_report(event);
		return false;
	}
	if (!subject.failed && (decision.verdict == POLICY_ASK ? event_ask : event_report)(&event))
		return true;
	text_printf(why_not, "denied %s (it %s)", event.subject,
		    decision.verdict == POLICY_ASK ? "was not approved" : "could not be recorded");
	return false;
}

void egress_refuse(const struct policy_egress *egress, const char *format, ...)
{
	scoped_text struct text subject = { 0 }, line = { 0 };
	char reason[LINE_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	egress_describe(egress, &subject);

	struct event event = event_for(egress, &subject);

	text_printf(&line, "denied %s (%s)", event.subject, reason);
	event.detail = line.bytes;
	refusal_report(event);
}
