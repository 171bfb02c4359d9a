/* Lookups and connections as the user and the audit log are told of them. Safe on any thread. */
#pragma once

#include <arpa/inet.h>

#include "warden/event.h"
#include "warden/policy/policy.h"

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

/* An IPv4 address is written in its own form. */
struct address_text address_to_text(const struct in6_addr *address);

/* These return -EACCES. */
int destination_refuse_name(struct policy_decision decision, const char *name, const char *program);
int destination_refuse(struct policy_decision decision, const struct policy_egress *egress);

/* Blocks for the user's answer. Returns 0 or -EACCES. */
int destination_ask(struct policy_decision decision, const struct policy_egress *egress);
/* Records a connection that is about to be made. Returns 0, or -EACCES if that cannot be done. */
int destination_record(struct policy_decision decision, const struct policy_egress *egress);
