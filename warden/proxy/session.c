#include "warden/proxy/session.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "warden/proxy/admit.h"
#include "warden/proxy/current_policy.h"
#include "warden/proxy/inspect.h"
#include "warden/proxy/secret.h"
#include "warden/proxy/tls.h"
#include "warden/proxy/upstream.h"

#define HANDSHAKE_TIME (30 * NS_PER_SECOND)
#define HELLO_SIZE_MAX (64 << 10)
#define TLS_START_SIZE 2
#define STATUS_BAD_GATEWAY 502

struct session {
	const struct session_target *target;
	struct policy_egress egress;
	struct in6_addr address;
	struct stream guest, server;
};

int session_init(int secrets_fd, int trust_fd)
{
	if (secrets_fd >= 0 && secrets_load(secrets_fd))
		return -1;
	return trust_fd >= 0 ? tls_init(trust_fd) : 0;
}

static bool check_server_name(const struct session *session, const char *name)
{
	const struct session_target *target = session->target;

	if (name[0] ? session_target_is_named(target, name, strlen(name)) : target->is_address)
		return true;
	if (name[0])
		egress_refuse(&session->egress, "the TLS server name is %s, which does not match",
			      name);
	else
		egress_refuse(&session->egress, "the TLS client gave no server name");
	return false;
}

/* Connections that pass untouched */

struct relay {
	const struct session *session;
	struct flow outward, inward;
	struct text opening; /* what the guest has sent, until it is known to be acceptable */
};

static enum tls_hello judge_opening(const struct relay *relay)
{
	const struct text *opening = &relay->opening;
	uint8_t start[TLS_START_SIZE] = { opening->bytes[0], SSL3_VERSION_MAJOR };
	char name[TLS_NAME_SIZE];

	memcpy(start, opening->bytes, min(opening->length, sizeof(start)));
	if (!tls_looks_like(start))
		return TLS_HELLO_READ;

	enum tls_hello hello = tls_read_hello(opening->bytes, opening->length, name);

	if (hello == TLS_HELLO_READ)
		return check_server_name(relay->session, name) ? hello : TLS_HELLO_INVALID;
	if (hello == TLS_HELLO_INCOMPLETE && opening->length < HELLO_SIZE_MAX)
		return hello;
	egress_refuse(&relay->session->egress, "the TLS hello is malformed");
	return TLS_HELLO_INVALID;
}

/* The server's bytes flow meanwhile, since in many protocols it speaks first. */
static size_t filter_opening(struct flow *flow, const char *bytes, size_t size)
{
	struct relay *relay = flow->context;

	if (!size)
		return 0;
	text_append(&relay->opening, bytes, size);
	switch (relay->opening.failed ? TLS_HELLO_INVALID : judge_opening(relay)) {
	case TLS_HELLO_READ:
		text_append(&flow->output, relay->opening.bytes, relay->opening.length);
		flow->filter = NULL;
		break;
	case TLS_HELLO_INVALID:
		relay->outward.input_ended = relay->inward.input_ended = true;
		break;
	case TLS_HELLO_INCOMPLETE:
		break;
	}
	return size;
}

static void relay_connection(struct session *session, bool any_name)
{
	scoped_free struct relay *relay = new_object(struct relay);

	if (!relay)
		return;
	relay->session = session;
	relay->outward.from = relay->inward.to = &session->guest;
	relay->outward.to = relay->inward.from = &session->server;
	relay->outward.filter = any_name ? NULL : filter_opening;
	relay->outward.context = relay;
	flows_run(&relay->outward, &relay->inward);
	text_release(&relay->opening);
}

/* Connections whose requests are read */

/* No HTTP method starts with the byte that a TLS handshake does. */
static bool guest_starts_tls(struct session *session)
{
	struct pollfd waits[] = { { session->guest.fd, POLLIN }, { session->server.fd, POLLIN } };
	uint8_t first = 0;

	while (poll(waits, ARRAY_SIZE(waits), -1) < 0 && errno == EINTR)
		;
	return recv(session->guest.fd, &first, sizeof(first), MSG_PEEK) > 0 &&
	       first == SSL3_RT_HANDSHAKE;
}

/* The guest has had a good certificate, so it is told in HTTP what was wrong with the real one. */
static void refuse_server(struct session *session, nanoseconds deadline)
{
	long verdict = session->server.tls ? SSL_get_verify_result(session->server.tls) : X509_V_OK;
	scoped_text struct text reason = { 0 }, response = { 0 };
	char request[FLOW_BUFFER_SIZE];

	if (verdict == X509_V_OK)
		text_printf(&reason, "the TLS handshake with the server failed");
	else
		text_printf(
			&reason,
			"the server's certificate is not trusted: %s; SSL_CERT_FILE names the authorities to trust",
			X509_verify_cert_error_string(verdict));
	if (reason.failed)
		return;
	egress_refuse(&session->egress, "%s", reason.bytes);
	while (stream_read(&session->guest, request, sizeof(request)) == -EAGAIN &&
	       stream_wait(&session->guest, deadline))
		;
	inspect_make_refusal(&response, STATUS_BAD_GATEWAY, reason.bytes);
	stream_write_all(&session->guest, response.bytes, response.length, deadline);
}

static bool stand_between(struct session *session)
{
	struct stream *guest = &session->guest, *server = &session->server;
	nanoseconds deadline = deadline_after(HANDSHAKE_TIME);

	if (!tls_can_inspect()) {
		egress_refuse(
			&session->egress,
			"the sandbox began with no rule that reads requests, so it has no certificate authority; start it again");
		return false;
	}
	guest->tls = tls_face_guest(guest->fd, session->target);
	if (!guest->tls || !stream_handshake(guest, deadline))
		return false;

	const char *name = SSL_get_servername(guest->tls, TLSEXT_NAMETYPE_host_name);
	struct session_target expected = *session->target;

	if (name && !check_server_name(session, name))
		return false;
	if (name && session_target_is_localhost(&expected))
		expected = (struct session_target){ LOCALHOST };
	server->tls = tls_face_server(server->fd, &expected);
	if (server->tls && stream_handshake(server, deadline))
		return true;
	refuse_server(session, deadline);
	return false;
}

static void map_ipv4(struct in6_addr *address, struct in_addr ipv4)
{
	*address = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(UINT16_MAX), ipv4.s_addr } };
}

/* Rules for a range of addresses apply to a name too. False if only a proxy knows where it led. */
static bool find_address(struct session *session)
{
	const struct session_target *target = session->target;
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} peer = { 0 };

	if (!target->is_address && upstream_for(target->name, target->port))
		return false;
	if (!target->is_address)
		getpeername(session->server.fd, &peer.any, &(socklen_t){ sizeof(peer) });
	else if (inet_pton(AF_INET, target->name, &peer.ipv4.sin_addr) > 0)
		peer.any.sa_family = AF_INET;
	else
		inet_pton(AF_INET6, target->name, &peer.ipv6.sin6_addr);
	session->address = peer.ipv6.sin6_addr;
	if (peer.any.sa_family == AF_INET)
		map_ipv4(&session->address, peer.ipv4.sin_addr);
	return true;
}

void session_run(int guest, int server, const struct session_target *target)
{
	struct session session = { target, .guest.fd = guest, .server.fd = server };

	fcntl(guest, F_SETFL, O_NONBLOCK);
	fcntl(server, F_SETFL, O_NONBLOCK);
	session.egress = (struct policy_egress){ target->is_address ? NULL : target->name,
						 find_address(&session) ? &session.address : NULL,
						 target->port, target->program };

	const struct policy *policy = current_policy_get();
	struct policy_decision decision = policy_check_egress(policy, &session.egress);
	/* A rule for an address says nothing of the names that it serves. */
	bool any_name = policy->network_open ||
			(target->is_address && decision.rule && !decision.rule->host.name);

	current_policy_put(policy);
	/* The rules may have changed while the server was being dialled. */
	if (decision.verdict == POLICY_DENY)
		egress_refuse(&session.egress, "the policy no longer allows it");
	else if (!decision.inspect)
		relay_connection(&session, any_name);
	else if (!guest_starts_tls(&session) || stand_between(&session))
		inspect_connection(&session.guest, &session.server, target, &session.egress);
	SSL_free(session.guest.tls);
	SSL_free(session.server.tls);
}
