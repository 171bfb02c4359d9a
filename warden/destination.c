#include "warden/destination.h"

#include <stdio.h>
#include <string.h>

#include "warden/refusal.h"

/* NAME:PORT */
struct subject {
	char text[POLICY_HOST_NAME_MAX + sizeof("[]:65535")];
};

struct address_text address_to_text(const struct in6_addr *address)
{
	struct address_text result = { "" };

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, address, result.text, sizeof(result.text));
	return result;
}

static struct event describe(struct policy_decision decision, const struct policy_egress *egress,
			     struct subject *subject)
{
	struct address_text address =
		egress->name ? (struct address_text){ "" } : address_to_text(egress->address);

	snprintf(subject->text, sizeof(subject->text),
		 strchr(address.text, ':') ? "[%s]:%u" : "%s:%u", egress->name ?: address.text,
		 egress->port);
	return (struct event){ EVENT_CONNECT, .subject = subject->text, .program = egress->program,
			       .rule = decision.rule ? decision.rule->origin : NULL };
}

int destination_refuse_name(struct policy_decision decision, const char *name, const char *program)
{
	scoped_text struct text line = { 0 };

	policy_explain_name(decision, name, &line);
	return refusal_report((struct event){ EVENT_LOOKUP, .subject = name, .program = program,
					      .rule = decision.rule ? decision.rule->origin : NULL,
					      .detail = line.bytes });
}

int destination_refuse(struct policy_decision decision, const struct policy_egress *egress)
{
	scoped_text struct text line = { 0 };
	struct subject subject;
	struct event event = describe(decision, egress, &subject);

	policy_explain_egress(decision, egress, &line);
	event.detail = line.bytes;
	return refusal_report(event);
}

int destination_ask(struct policy_decision decision, const struct policy_egress *egress)
{
	struct subject subject;
	struct event event = describe(decision, egress, &subject);

	return event_ask(&event) ? 0 : -EACCES;
}

int destination_record(struct policy_decision decision, const struct policy_egress *egress)
{
	struct subject subject;
	struct event event = describe(decision, egress, &subject);
	struct address_text address = { "" };

	if (egress->address)
		address = address_to_text(egress->address);
	event.detail = address.text;
	return event_report(&event) ? 0 : -EACCES;
}
