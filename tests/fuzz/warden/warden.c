/*
 * An input is one connection through the warden, with a broken sentry at one end and at the other a
 * server that repeats what it is told. It all runs on one thread: whenever the warden would wait,
 * the two ends take their next step.
 */
#include <assert.h>
#include <fcntl.h>
#include <poll.h>

#include "base/log.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/scratch.h"
#include "tests/fuzz/warden/script.h"
#include "tests/fuzz/warden/world.h"
#include "warden/proxy/egress.h"
#include "warden/proxy/http_reader.h"
#include "warden/proxy/stand_in.h"

#define ECHO_MAX 4096UL
#define BASIC "\nAuthorization: Basic "
#define BASE64_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
#define SWITCHING "HTTP/1.1 101 \r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"

int __real_poll(struct pollfd *waits, nfds_t count, int timeout);
typeof(__real_poll) __wrap_poll;

static _Thread_local struct play {
	struct scene scene;
	struct fuzz_input steps;
	struct peer guest, server;
	bool has_verdict, has_switched;
	enum host reached;
	uint16_t port;
	size_t echoed, echo_end, echo_piece;
	enum step echo_kind;
} * play;

/* Gives the next step's kind, or 0 after the last. */
static int take_step(struct fuzz_input *steps, struct fuzz_input *bytes)
{
	while (steps->size && fuzz_take(steps, char) != STEP_MARK)
		;

	int kind = fuzz_take(steps, uint8_t);
	const uint8_t *end = memchr(steps->data, STEP_MARK, steps->size);

	*bytes =
		(struct fuzz_input){ steps->data, end ? (size_t)(end - steps->data) : steps->size };
	return kind;
}

static void start_tls(struct peer *peer, void (*set_role)(SSL *))
{
	if (!(play->scene.flags & SCENE_TLS))
		return;
	peer->tls = SSL_new(world_tls_context());
	ensure(peer->tls && SSL_set_fd(peer->tls, peer->fd));
	set_role(peer->tls);
}

static bool answer_call(void)
{
	if (play->server.fd >= 0 ||
	    (play->server.fd = world_accept(&play->reached, &play->port)) < 0)
		return false;
	start_tls(&play->server, SSL_set_accept_state);
	return true;
}

static bool hear_verdict(void)
{
	warden_verdict verdict;

	if (read(play->guest.fd, &verdict, sizeof(verdict)) <= 0)
		return false;
	assert(verdict <= 0 && verdict >= -MAX_ERRNO);
	start_tls(&play->guest, SSL_set_connect_state);
	if (play->guest.tls)
		SSL_set_tlsext_host_name(
			play->guest.tls,
			host_names[play->scene.flags & SCENE_WRONG_NAME ? HOST_DENIED
									: play->scene.host]);
	return play->has_verdict = true;
}

static void begin_server_step(size_t size)
{
	struct text *unsent = &play->server.unsent;

	if (!(play->scene.flags & SCENE_WEBSOCKET))
		return;
	if (!play->has_switched)
		text_printf(unsent, SWITCHING);
	play->has_switched = true;
	text_append(unsent, (uint8_t[]){ 0x82, 126, size >> 8, size }, 4);
}

static void echo_piece(void)
{
	size_t size = min(play->echo_piece, play->echo_end - play->echoed);
	bool in_chunks = play->echo_kind == STEP_ECHO_CHUNKS && !play->has_switched;
	struct text *unsent = &play->server.unsent;

	if (in_chunks)
		text_printf(unsent, "%zx\r\n", size);
	text_append(unsent, play->server.heard.bytes + play->echoed, size);
	if (in_chunks)
		text_printf(unsent, "\r\n");
	play->echoed += size;
}

static void act(int kind, struct fuzz_input bytes)
{
	switch (kind) {
	case STEP_GUEST:
		text_append(&play->guest.unsent, bytes.data, bytes.size);
		break;
	case STEP_SERVER:
		begin_server_step(bytes.size);
		text_append(&play->server.unsent, bytes.data, bytes.size);
		break;
	case STEP_ECHO:
	case STEP_ECHO_CHUNKS:
		play->echo_kind = kind;
		play->echo_piece = fuzz_take(&bytes, uint8_t) ?: ECHO_MAX;
		play->echoed = 0;
		play->echo_end = min(play->server.heard.length, ECHO_MAX);
		begin_server_step(play->echo_end);
		break;
	case STEP_GUEST_ENDS:
		shutdown(play->guest.fd, SHUT_WR);
		break;
	case STEP_SERVER_ENDS:
		shutdown(play->server.fd, SHUT_WR);
		break;
	}
}

static bool move_bytes(void)
{
	if (answer_call() || (!play->has_verdict && hear_verdict()))
		return true;
	return play->has_verdict && (peer_advance(&play->guest) || peer_advance(&play->server));
}

/* False once there is nothing more for either end to do. */
static bool advance(void)
{
	struct fuzz_input bytes;

	if (move_bytes())
		return true;
	if (!play->has_verdict)
		return false;
	if (play->echoed < play->echo_end) {
		echo_piece();
	} else if (play->steps.size) {
		int kind = take_step(&play->steps, &bytes);

		act(kind, bytes);
	} else {
		shutdown(play->guest.fd, SHUT_WR);
		shutdown(play->server.fd, SHUT_WR);
		return false;
	}
	return true;
}

/* With both ends finished, a warden that goes on waiting is reported as a hang. */
int __wrap_poll(struct pollfd *waits, nfds_t count, int timeout)
{
	enum {
		GLANCE_MS = 10
	};
	int ready;

	if (!play)
		return __real_poll(waits, count, timeout);
	for (int wait = 0; !(ready = __real_poll(waits, count, wait));)
		wait = advance() ? 0 : GLANCE_MS;
	return ready;
}

/* Runs the warden for one request, and gives the sentry's end of its socket to `sentry` first. */
static void serve(struct warden_request *request, int *sentry)
{
	int ends[2];

	ensure(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	fcntl(*sentry = ends[0], F_SETFL, O_NONBLOCK);
	egress_serve(ends[1], request);
	close(ends[1]);
}

static void look_up(struct warden_request request, struct fuzz_input bytes)
{
	struct {
		warden_verdict verdict;
		struct in_addr address;
	} answer = { -1 };
	scoped_close int sentry = -1;

	request.kind = fuzz_take(&bytes, uint8_t);
	if (request.kind == WARDEN_CONNECT)
		return;
	fuzz_take_bytes(&bytes, request.name, sizeof(request.name));
	serve(&request, &sentry);
	if (read(sentry, &answer, sizeof(answer)) <= 0 || answer.verdict)
		return;
	assert(strcasecmp(request.name, host_names[HOST_DENIED]) != 0);
	/* A real address never comes back. */
	assert(!answer.address.s_addr || (ntohl(answer.address.s_addr) ^ WARDEN_STAND_IN_NETWORK) <
						 BIT(32 - WARDEN_STAND_IN_PREFIX));
}

static struct warden_request prepare_request(struct scene scene, struct fuzz_input steps)
{
	struct warden_request request = { WARDEN_CONNECT, scene.flags & SCENE_PORT_443 ? 443 : 80 };
	struct fuzz_input bytes;

	request.address.s6_addr32[2] = htonl(UINT16_MAX);
	request.address.s6_addr32[3] =
		scene.flags & SCENE_BY_ADDRESS
			? htonl(INADDR_LOOPBACK + scene.host)
			: stand_in_for_name(host_names[scene.host])->address.s_addr;
	if (scene.flags & SCENE_ODD_PORT)
		request.port = scene.flags & SCENE_TLS ? request.port + (1 << 16) : 1;
	while (steps.size) {
		int kind = take_step(&steps, &bytes);

		if (kind == STEP_PROGRAM)
			fuzz_take_bytes(&bytes, request.program, sizeof(request.program));
		else if (kind == STEP_LOOK_UP)
			look_up(request, bytes);
	}
	return request;
}

static int check_narrow_request(struct http_reader *request)
{
	const char *target = request->first_line.bytes;

	assert(request->parser.method == HTTP_GET);
	assert(!http_only_field(request, "X-Original-URL"));
	assert(strchr(target, '%') || strstr(target, "/open") ||
	       (clerk_approves && !(play->scene.flags & SCENE_BY_ADDRESS)));
	/* What follows is no longer HTTP, if the server agrees. */
	return http_only_field(request, "Upgrade") ? -1 : 0;
}

static void ignore_body(struct http_reader *request, const char *bytes, size_t size)
{
}

static void ignore_end(struct http_reader *request)
{
}

/* However the guest frames them, the server finds only requests that the policy allows. */
static void check_narrow_requests(const struct text *heard)
{
	static const struct http_handlers handlers = { check_narrow_request, ignore_body,
						       ignore_end };
	struct http_reader reader;
	ssize_t used = 1;

	http_reader_init(&reader, HTTP_REQUEST, &handlers, NULL);
	for (size_t at = 0; at < heard->length && used > 0; at += used)
		used = http_reader_feed(&reader, heard->bytes + at, heard->length - at);
	http_reader_release(&reader);
}

static void check_server(void)
{
	const struct text *heard = &play->server.heard;
	bool by_name = !(play->scene.flags & SCENE_BY_ADDRESS);

	assert(play->reached == play->scene.host && play->reached != HOST_DENIED);
	assert(play->reached != HOST_ASKED || clerk_approves || !by_name);
	if (secret_is_in(heard, HOST_TLS_SECRET))
		assert(play->reached == HOST_TLS_SECRET && by_name && play->server.tls);
	if (secret_is_in(heard, HOST_PLAIN_SECRET))
		assert(play->reached == HOST_PLAIN_SECRET && by_name && play->port == 80);
	if (play->reached == HOST_NARROW)
		check_narrow_requests(heard);
}

static void check_guest(void)
{
	const struct text *heard = &play->guest.heard;
	/* A server that makes its own frames can split a secret, which is a documented limit. */
	bool frames_freely = !play->has_switched && heard->length &&
			     memmem(heard->bytes, heard->length, " 101 ", strlen(" 101 "));
	const char *scheme = strstr(play->server.heard.bytes ?: "", BASIC);

	if (frames_freely)
		return;
	assert(!secret_is_plain_in(heard));
	if (!scheme)
		return;

	/* Likewise, only the whole of the credentials is masked. */
	char *start = (char *)scheme + strlen(BASIC);
	struct text token = { start, strspn(start, BASE64_LETTERS) };

	assert(!heard->length || !secret_is_in(&token, HOST_COUNT) ||
	       !memmem(heard->bytes, heard->length, token.bytes, token.length));
}

static void run(const uint8_t *data, size_t size)
{
	struct play this = { .steps = { data, size }, .guest.fd = -1, .server.fd = -1 };
	size_t descriptors = scratch_count_descriptors();

	this.scene = fuzz_take(&this.steps, struct scene);
	this.scene.host %= HOST_COUNT;
	clerk_approves = this.scene.flags & SCENE_APPROVES;
	secrets_renew(data, size);

	struct warden_request request = prepare_request(this.scene, this.steps);

	play = &this;
	serve(&request, &this.guest.fd);
	while (move_bytes())
		;
	check_guest();
	if (this.server.fd >= 0)
		check_server();
	play = NULL;
	clerk_check_log();
	peer_release(&this.guest);
	peer_release(&this.server);
	assert(scratch_count_descriptors() == descriptors);
}

const struct fuzz_target fuzz_target = { world_set_up, script_add_seeds, run, 8192, 4000 };
