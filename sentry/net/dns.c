/*
 * The name server that a guest under a policy finds at any address. No query leaves the sentry: the
 * warden is told only the name, and the only record that ever comes back is an IPv4 stand-in.
 */
#include <arpa/nameser.h>
#include <resolv.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/net/egress.h"

/* More are dropped, and their resolvers try again. */
#define LOOKUPS_MAX 128
#define ANSWER_LIFETIME_SECONDS 30
#define REVERSE_SUFFIX ".arpa"

struct address_record {
	uint16_t name, type, class;
	uint32_t lifetime;
	uint16_t size;
	struct in_addr address;
} __attribute__((packed));

struct lookup {
	struct egress_wait wait;
	struct socket *asker; /* a reference */
	struct endpoint server;
	bool wants_address;
	size_t size; /* of the header and the question, with which the reply begins */
	unsigned char bytes[NS_PACKETSZ];
};

static unsigned lookup_count;

static HEADER header_of(const struct lookup *lookup)
{
	HEADER header;

	memcpy(&header, lookup->bytes, sizeof(header));
	return header;
}

static void reply(struct lookup *lookup, ns_rcode outcome, const struct in_addr *address)
{
	HEADER header = { .id = header_of(lookup).id,
			  .qr = 1,
			  .rd = header_of(lookup).rd,
			  .ra = 1,
			  .rcode = outcome,
			  .qdcount = htons(1),
			  .ancount = htons(address != NULL) };

	memcpy(lookup->bytes, &header, sizeof(header));
	if (address) {
		struct address_record record = {
			htons(NS_CMPRSFLGS << CHAR_BIT | NS_HFIXEDSZ), /* the question's name */
			htons(ns_t_a),
			htons(ns_c_in),
			htonl(ANSWER_LIFETIME_SECONDS),
			htons(sizeof(*address)),
			*address,
		};

		memcpy(lookup->bytes + lookup->size, &record, sizeof(record));
		lookup->size += sizeof(record);
	}
	if (!lookup->asker->closed)
		udp_deliver(lookup->asker, &lookup->server, &inet_of(lookup->asker)->local,
			    lookup->bytes, lookup->size);
	socket_put(lookup->asker);
	free(lookup);
	lookup_count--;
}

static void finish(struct egress_wait *wait, int result)
{
	struct lookup *lookup = container_of(wait, struct lookup, wait);
	scoped_close int fd = result;
	struct in_addr address;

	if (fd == -EACCES || fd == -ENOENT)
		reply(lookup, ns_r_nxdomain, NULL);
	else if (fd < 0 || recv(fd, &address, sizeof(address), 0) != sizeof(address))
		reply(lookup, ns_r_servfail, NULL);
	else
		reply(lookup, ns_r_noerror, lookup->wants_address ? &address : NULL);
}

static bool parse(struct lookup *lookup, const unsigned char *query, size_t size, char *name)
{
	int length = size > NS_HFIXEDSZ ? dn_expand(query, query + size, query + NS_HFIXEDSZ, name,
						    NS_MAXDNAME)
					: -1;
	uint16_t type;

	if (length < 0 || length > NS_MAXCDNAME)
		return false;
	lookup->size = NS_HFIXEDSZ + length + NS_QFIXEDSZ;
	if (lookup->size > size)
		return false;
	memcpy(lookup->bytes, query, lookup->size);
	memcpy(&type, query + NS_HFIXEDSZ + length, sizeof(type));
	lookup->wants_address = type == htons(ns_t_a);
	return !header_of(lookup).qr && header_of(lookup).opcode == ns_o_query &&
	       header_of(lookup).qdcount == htons(1);
}

/* Programs ask for the names of addresses unbidden, so a refusal would not be news to anyone. */
static bool is_reverse(const char *name)
{
	return strcasecmp(strrchr(name, '.') ?: "", REVERSE_SUFFIX) == 0;
}

void dns_serve(struct task *task, struct socket *asker, const struct endpoint *server,
	       const void *query, size_t size)
{
	struct lookup *lookup = lookup_count < LOOKUPS_MAX ? new_object(struct lookup) : NULL;
	char name[NS_MAXDNAME];

	if (!lookup || !parse(lookup, query, size, name)) {
		free(lookup);
		return;
	}
	lookup_count++;
	lookup->wait.answered = finish;
	lookup->asker = socket_get(asker);
	lookup->server = *server;

	int error = is_reverse(name)
			    ? -ENOENT
			    : egress_resolve(task, &lookup->wait, name, lookup->wants_address);

	if (error)
		finish(&lookup->wait, error);
}
