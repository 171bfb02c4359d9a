#include "warden/policy/hosts.h"

#include <arpa/inet.h>
#include <string.h>

#define MAPPED_BITS 96
#define MAPPED_BYTES (MAPPED_BITS / 8)
#define LABEL_MAX 63
#define DIGITS "0123456789"
#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyz-_" DIGITS
#define MAPPED(...)                                           \
	{                                                     \
		.s6_addr = { [10] = 0xff, 0xff, __VA_ARGS__ } \
	}

const struct in6_addr address_ipv4_localhost = MAPPED(127, 0, 0, 1);

bool address_in_range(const struct in6_addr *address, const struct in6_addr *base, unsigned bits)
{
	unsigned whole = bits / 8, rest = bits % 8;

	if (memcmp(address, base, whole) != 0)
		return false;
	return !rest || !((address->s6_addr[whole] ^ base->s6_addr[whole]) >> (8 - rest));
}

bool address_is_localhost(const struct in6_addr *address)
{
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       IN6_ARE_ADDR_EQUAL(address, &address_ipv4_localhost);
}

bool address_is_loopback(const struct in6_addr *address)
{
	uint8_t network = address->s6_addr[MAPPED_BYTES];

	if (IN6_IS_ADDR_V4MAPPED(address))
		return network == 0 || network == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_UNSPECIFIED(address);
}

bool policy_address_is_private(const struct in6_addr *address)
{
	static const struct in6_addr translated = { .s6_addr = { 0, 0x64, 0xff, 0x9b } };
	static const struct in6_addr global = { .s6_addr = { 0x20 } };
	static const struct {
		struct in6_addr base;
		unsigned bits;
	} ranges[] = {
		{ MAPPED(0), MAPPED_BITS + 8 },
		{ MAPPED(10), MAPPED_BITS + 8 },
		{ MAPPED(100, 64), MAPPED_BITS + 10 },
		{ MAPPED(127), MAPPED_BITS + 8 },
		{ MAPPED(169, 254), MAPPED_BITS + 16 },
		{ MAPPED(172, 16), MAPPED_BITS + 12 },
		{ MAPPED(192, 0, 0), MAPPED_BITS + 24 },
		{ MAPPED(192, 168), MAPPED_BITS + 16 },
		{ MAPPED(198, 18), MAPPED_BITS + 15 },
		{ MAPPED(224), MAPPED_BITS + 3 },
		/* Teredo and 6to4 tunnel to any IPv4 address. */
		{ { .s6_addr = { 0x20, 0x01 } }, 32 },
		{ { .s6_addr = { 0x20, 0x02 } }, 16 },
	};
	struct in6_addr real = *address;

	/* NAT64 stands for the IPv4 address at its end. */
	if (address_in_range(address, &translated, MAPPED_BITS))
		memcpy(&real, &address_ipv4_localhost, MAPPED_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (address_in_range(&real, &ranges[i].base, ranges[i].bits))
			return true;
	return !IN6_IS_ADDR_V4MAPPED(&real) && !address_in_range(&real, &global, 3);
}

void address_print(struct text *text, const struct in6_addr *address)
{
	char printed[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(address))
		text_printf(text, "%s",
			    inet_ntop(AF_INET, address->s6_addr + MAPPED_BYTES, printed,
				      sizeof(printed)));
	else
		text_printf(text, "[%s]", inet_ntop(AF_INET6, address, printed, sizeof(printed)));
}

bool host_name_normalise(host_name normal, const char *name)
{
	size_t length = strlen(name);

	length -= length && name[length - 1] == '.';
	if (length > POLICY_HOST_NAME_MAX)
		return false;
	for (size_t i = 0; i < length; i++)
		normal[i] = name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i];
	normal[length] = '\0';
	for (const char *label = normal;; label++) {
		size_t size = strspn(label, LABEL_LETTERS);

		if (!size || size > LABEL_MAX)
			return false;
		/* Resolvers read a name that ends in a number, such as 127.1, as an address. */
		if (!label[size])
			return strspn(label, DIGITS) < size;
		label += size;
		if (*label != '.')
			return false;
	}
}

static bool parse_decimal(const char *text, unsigned least, unsigned most, unsigned *number)
{
	size_t digits = strspn(text, DIGITS);

	if (!digits || digits > strlen("65535") || text[digits])
		return false;
	*number = strtoul(text, NULL, 10);
	return *number >= least && *number <= most;
}

/* Cuts `text` down to its host, and gives the port's text or NULL. */
static char *split_port(char **text)
{
	char *colon = strrchr(*text, ':'), *bracket = strchr(*text, ']');

	if (**text == '[' && bracket && (!bracket[1] || bracket + 1 == colon)) {
		++*text;
		*bracket = '\0';
		return bracket[1] ? colon + 1 : NULL;
	}
	if (!colon || colon != strchr(*text, ':'))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static bool parse_range(struct host_pattern *pattern, char *text)
{
	const char *address = strsep(&text, "/");
	unsigned skipped = 0;

	pattern->address = address_ipv4_localhost;
	if (inet_pton(AF_INET, address, pattern->address.s6_addr + MAPPED_BYTES) == 1)
		skipped = MAPPED_BITS;
	else if (inet_pton(AF_INET6, address, &pattern->address) != 1)
		return false;
	pattern->prefix_bits = ADDRESS_BITS - skipped;
	if (text && !parse_decimal(text, 0, ADDRESS_BITS - skipped, &pattern->prefix_bits))
		return false;
	pattern->prefix_bits += skipped;
	return true;
}

static bool parse_name(host_name storage, const char *text)
{
	host_name rest;

	if (strncmp(text, "*.", 2) != 0)
		return !strcmp(text, "*") ? !!strcpy(storage, "*")
					  : host_name_normalise(storage, text);
	if (!host_name_normalise(rest, text + 2) || strlen(rest) + 2 > POLICY_HOST_NAME_MAX)
		return false;
	stpcpy(stpcpy(storage, "*."), rest);
	return true;
}

const char *host_pattern_parse(struct host_pattern *pattern, host_name storage, const char *text)
{
	char copy[sizeof(host_name) + sizeof("[]:65535")], *host = copy;
	unsigned port = 0;

	if (strstr(text, "://"))
		return "is a URL; give only its host, and perhaps :PORT";
	if (strlen(text) >= sizeof(copy))
		return "is too long for a host";
	strcpy(copy, text);

	const char *port_text = split_port(&host);

	if (port_text && !parse_decimal(port_text, 1, UINT16_MAX, &port))
		return "has a port that is not from 1 to 65535";
	*pattern = (struct host_pattern){ .port = port };
	if (parse_name(storage, host))
		pattern->name = storage;
	else if (!parse_range(pattern, host))
		return "is not a host; write it in ASCII as example.com, *.example.com, "
		       "192.0.2.1 or 192.0.2.0/24, perhaps with :PORT";
	return NULL;
}
