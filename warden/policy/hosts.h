/* Host names and addresses, as rules and people write them. */
#pragma once

#include "warden/policy/policy.h"

#define ADDRESS_BITS 128

typedef char host_name[POLICY_HOST_NAME_MAX + 2];

/* In lower case and without a last dot. False if it is no host name, as an address is not. */
bool host_name_normalise(host_name normal, const char *name);

/* Reads NAME[:PORT], ADDRESS[/BITS][:PORT] or [IPV6[/BITS]]:PORT. Gives NULL, or what is wrong. */
const char *host_pattern_parse(struct host_pattern *pattern, host_name storage, const char *text);

bool address_in_range(const struct in6_addr *address, const struct in6_addr *base, unsigned bits);
/* 127.0.0.1 or ::1; and any address at all by which a host reaches itself. */
bool address_is_localhost(const struct in6_addr *address);
bool address_is_loopback(const struct in6_addr *address);
/* IPv6 goes in brackets, so that a port may follow. */
void address_print(struct text *text, const struct in6_addr *address);

extern const struct in6_addr address_ipv4_localhost;
