#include "warden/proxy/egress.h"

#include <ctype.h>
#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "warden/destination.h"
#include "warden/proxy/current_policy.h"
#include "warden/proxy/dial.h"
#include "warden/proxy/session.h"
#include "warden/proxy/stand_in.h"
#include "warden/proxy/upstream.h"

#define HTTPS_PORT 443

/* Makes it lower case, with no final dot. False if no host could have such a name. */
static bool tidy_name(char *name)
{
	size_t length = strlen(name);

	if (length && name[length - 1] == '.')
		name[--length] = '\0';
	for (size_t i = 0; i < length; i++)
		name[i] = (char)tolower((unsigned char)name[i]);
	return length && length <= POLICY_HOST_NAME_MAX && name[0] != '.' &&
	       name[length - 1] != '.' && !strstr(name, "..") &&
	       strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == length;
}

static int resolve(struct warden_request *request, struct in_addr *address)
{
	scoped_policy const struct policy *policy = current_policy_get();
	const char *name = request->name;
	struct policy_decision decision = { POLICY_DENY };
	struct address_list unused;

	if (tidy_name(request->name))
		decision = policy_check_name(policy, name);
	if (decision.verdict == POLICY_DENY)
		return destination_refuse_name(decision, name, request->program);
	if (request->kind == WARDEN_CHECK_NAME)
		return 0;
	if (!event_report(&(struct event){ EVENT_LOOKUP, .subject = name, request->program,
					   decision.rule ? decision.rule->origin : NULL }))
		return -EACCES;

	const struct stand_in *stand_in = stand_in_for_name(name);

	if (!stand_in)
		return -ENOSPC;
	*address = stand_in->address;
	/* A name that needs an approval stays inside until then. One behind a proxy is its to find.
	 */
	if (decision.verdict == POLICY_ASK || upstream_for(name, HTTPS_PORT))
		return 0;
	return stand_in_resolve(stand_in, &unused);
}

static void serve_lookup(int guest, struct warden_request *request)
{
	struct {
		warden_verdict verdict;
		struct in_addr address;
	} answer = { 0 };

	answer.verdict = resolve(request, &answer.address);
	send(guest, &answer, sizeof(answer), MSG_NOSIGNAL);
}

/* One connection on its way to a verdict. */
struct call {
	const struct policy *policy;
	struct policy_egress egress;
	struct policy_decision decision; /* the last that was taken */
	bool approved;
};

static int decide(struct call *call)
{
	call->decision = policy_check_egress(call->policy, &call->egress);
	if (call->decision.verdict == POLICY_DENY)
		return destination_refuse(call->decision, &call->egress);
	if (call->decision.verdict == POLICY_ALLOW || call->approved)
		return 0;

	int error = destination_ask(call->decision, &call->egress);

	call->approved = !error;
	return error;
}

/* Leaves only those that may be dialled. */
static int sift_addresses(struct call *call, struct address_list *addresses)
{
	struct address_list all = *addresses;
	struct policy_decision first = call->decision;

	addresses->count = 0;
	for (size_t i = 0; i < all.count; i++) {
		call->egress.address = &all.items[i];
		if (decide(call))
			continue;
		if (!addresses->count)
			first = call->decision;
		addresses->items[addresses->count++] = all.items[i];
	}
	call->decision = first;
	call->egress.address = addresses->items;
	return addresses->count ? 0 : -EACCES;
}

static int dial_through(const struct upstream *proxy, const struct session_target *target,
			int guest)
{
	struct address_list addresses;
	scoped_close int fd =
		resolver_look_up(proxy->host, &addresses) ?: dial(&addresses, proxy->port, guest);

	if (fd < 0) {
		log_warning("cannot reach %s:%u, which HTTPS_PROXY names", proxy->host,
			    proxy->port);
		return -EHOSTUNREACH;
	}
	return upstream_tunnel(fd, target->name, target->port) ?: take_fd(&fd);
}

/* Returns the server's socket, or -errno. */
static int reach(const struct warden_request *request, const struct stand_in *stand_in,
		 const struct session_target *target, int guest)
{
	scoped_policy const struct policy *policy = current_policy_get();
	const struct upstream *proxy = upstream_for(target->name, target->port);
	struct address_list addresses = { 1, { request->address } };
	struct call call = { policy, { .port = target->port, .program = target->program } };

	if (stand_in)
		call.egress.name = stand_in->name;
	else
		call.egress.address = &request->address;

	int error = decide(&call);

	if (!error && stand_in && !proxy)
		error = stand_in_resolve(stand_in, &addresses) ? -EHOSTUNREACH
							       : sift_addresses(&call, &addresses);
	if (!error)
		error = destination_record(call.decision, &call.egress);
	if (error)
		return error;
	return proxy ? dial_through(proxy, target, guest) : dial(&addresses, target->port, guest);
}

static bool is_guests_own(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address) &&
	       address->s6_addr32[3] == htonl(WARDEN_GUEST_ADDRESS);
}

static void serve_connection(int guest, const struct warden_request *request)
{
	const struct stand_in *stand_in = stand_in_at(&request->address);
	struct address_text address = address_to_text(&request->address);
	struct session_target target = { stand_in ? stand_in->name : address.text, !stand_in,
					 request->port, request->program };
	bool possible =
		request->port && request->port <= UINT16_MAX && !is_guests_own(&request->address);
	scoped_close int server =
		possible ? reach(request, stand_in, &target, guest) : -ECONNREFUSED;
	warden_verdict verdict = min(server, 0);

	if (send(guest, &verdict, sizeof(verdict), MSG_NOSIGNAL) == sizeof(verdict) && !verdict)
		session_run(guest, server, &target);
}

void egress_serve(int guest, struct warden_request *request)
{
	request->name[sizeof(request->name) - 1] = '\0';
	request->program[sizeof(request->program) - 1] = '\0';
	if (request->kind == WARDEN_CONNECT)
		serve_connection(guest, request);
	else if (request->kind == WARDEN_RESOLVE || request->kind == WARDEN_CHECK_NAME)
		serve_lookup(guest, request);
}
