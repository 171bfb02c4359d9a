#include "tests/fuzz/warden/world.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <signal.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "host/files.h"
#include "tests/fuzz/support/scratch.h"
#include "warden/policy/load.h"
#include "warden/proxy/current_policy.h"
#include "warden/proxy/resolver.h"
#include "warden/proxy/secret.h"
#include "warden/proxy/session.h"

#define POLICY_FILE "/mock/policy.yaml"
#define CERTIFICATE_FILE "/mock/certificate.pem"
#define SECONDS_PER_YEAR (365 * 86400L)
#define SECRET_SIZE sizeof("sk-0123456789abcdef0123456789abcdef")

const char *const host_names[HOST_COUNT] = {
	"localhost",	  "tls.mock.test",   "plain.mock.test",	 "narrow.mock.test",
	"free.mock.test", "asked.mock.test", "denied.mock.test",
};

/* A name leads to loopback only if a rule has its address too. */
static const char policy_text[] =
	"version: 1\n"
	"secrets: [\"TLS=tls.mock.test\", \"PLAIN=plain.mock.test:80\"]\n"
	"network:\n"
	"  allow:\n"
	"    - localhost\n"
	"    - free.mock.test\n"
	"    - \"*.any.mock.test\"\n"
	"    - 127.0.0.2/31\n"
	"    - 127.0.0.5\n"
	"    - 127.0.0.6/31\n"
	"    - {host: 127.0.0.4, methods: GET, paths: /open}\n"
	"    - {host: narrow.mock.test, methods: GET, paths: /open}\n"
	"  ask: [asked.mock.test, {host: narrow.mock.test, methods: GET, paths: /ask}]\n"
	"  deny: [denied.mock.test, 127.0.0.7]\n";

static const uint16_t ports[] = { 80, 443 };
static int listeners[ARRAY_SIZE(ports)];
static SSL_CTX *context;
static char secrets[HOST_COUNT][SECRET_SIZE];

/* One that signs itself, and that the warden is told to trust. */
static void make_certificate(void)
{
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *certificate = X509_new();
	X509_EXTENSION *names =
		X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:*.mock.test");
	FILE *file = fopen(CERTIFICATE_FILE, "w");

	ensure(key && certificate && names && file);
	X509_set_version(certificate, X509_VERSION_3);
	X509_set_pubkey(certificate, key);
	X509_gmtime_adj(X509_getm_notBefore(certificate), -SECONDS_PER_YEAR);
	X509_gmtime_adj(X509_getm_notAfter(certificate), SECONDS_PER_YEAR);
	X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
				   (const unsigned char *)"Mock", -1, -1, 0);
	X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
	X509_add_ext(certificate, names, -1);
	context = SSL_CTX_new(TLS_method());
	ensure(X509_sign(certificate, key, EVP_sha256()) && PEM_write_X509(file, certificate) &&
	       !fclose(file) && SSL_CTX_use_cert_and_key(context, certificate, key, NULL, true));
	SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	SSL_CTX_set_num_tickets(context, 0);
	X509_EXTENSION_free(names);
	X509_free(certificate);
	EVP_PKEY_free(key);
}

static void start_hosts(void)
{
	scoped_text struct text table = { 0 };

	for (int i = 0; i < HOST_COUNT; i++)
		text_printf(&table, "127.0.0.%d %s\n", i + 1, host_names[i]);
	scratch_write_text("/etc/hosts", table.bytes);
	scratch_write_text("/etc/resolv.conf", "nameserver 127.0.0.1\n");
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		struct sockaddr_in any = { AF_INET, htons(ports[i]) };

		listeners[i] = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
		ensure(!bind(listeners[i], (struct sockaddr *)&any, sizeof(any)) &&
		       !listen(listeners[i], 1));
	}
}

void world_set_up(void)
{
	struct policy_request request = { "/", "/", "", POLICY_FILE, .network_only = true };
	scoped_text struct text problem = { 0 };

	scratch_require();
	scratch_write_text(POLICY_FILE, policy_text);
	signal(SIGPIPE, SIG_IGN);
	clearenv();
	setenv("SSL_CERT_FILE", CERTIFICATE_FILE, true);
	setenv("HOME", "/mock", true);
	start_hosts();
	make_certificate();

	struct policy *policy = policy_load(&request, &problem);

	ensure(policy && !resolver_init("") && !session_init(-1, memory_file("", 0)));
	current_policy_init(policy);
	clerk_set_up();
}

SSL_CTX *world_tls_context(void)
{
	return context;
}

int world_accept(enum host *host, uint16_t *port)
{
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		int fd = accept4(listeners[i], NULL, NULL, SOCK_NONBLOCK);
		struct sockaddr_in own = { 0 };

		if (fd < 0)
			continue;
		getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ true }, sizeof(int));
		*host = min_t(uint32_t, ntohl(own.sin_addr.s_addr) - INADDR_LOOPBACK, HOST_COUNT);
		*port = ports[i];
		return fd;
	}
	return -1;
}

static uint64_t bytes_moved(const struct peer *peer)
{
	return BIO_number_read(SSL_get_rbio(peer->tls)) +
	       BIO_number_written(SSL_get_wbio(peer->tls));
}

bool peer_advance(struct peer *peer)
{
	struct text *unsent = &peer->unsent;
	char buffer[PAGE_SIZE];
	ssize_t sent = 0;

	if (peer->fd < 0)
		return false;

	uint64_t before = peer->tls ? bytes_moved(peer) : 0;

	if (unsent->length)
		sent = peer->tls ? SSL_write(peer->tls, unsent->bytes, (int)unsent->length)
				 : write(peer->fd, unsent->bytes, unsent->length);
	if (sent > 0)
		memmove(unsent->bytes, unsent->bytes + sent, unsent->length -= sent);

	ssize_t heard = peer->tls ? SSL_read(peer->tls, buffer, sizeof(buffer))
				  : read(peer->fd, buffer, sizeof(buffer));

	if (heard > 0)
		text_append(&peer->heard, buffer, heard);
	/* The warden shares this thread's queue of errors. */
	ERR_clear_error();
	return sent > 0 || heard > 0 || (peer->tls && bytes_moved(peer) != before);
}

void peer_release(struct peer *peer)
{
	SSL_free(peer->tls);
	close_at_exit(&peer->fd);
	text_release(&peer->heard);
	text_release(&peer->unsent);
}

void secrets_renew(const void *input, size_t size)
{
	scoped_text struct text file = { 0 };

	for (enum host host = HOST_TLS_SECRET; host <= HOST_PLAIN_SECRET; host++)
		snprintf(secrets[host], SECRET_SIZE, "sk-%016lx%016lx",
			 hash_bytes(input, size, host), hash_bytes(input, size, HOST_COUNT + host));
	text_printf(&file, "TLS=%s%cPLAIN=%s%c", secrets[HOST_TLS_SECRET], 0,
		    secrets[HOST_PLAIN_SECRET], 0);
	ensure(!secrets_load(memory_file(file.bytes, file.length)));
}

static bool holds(const struct text *text, const char *part)
{
	return text->length && memmem(text->bytes, text->length, part, strlen(part));
}

static bool holds_secret(const struct text *text, const char *secret)
{
	/* Base64 takes three bytes at a time, so a secret has three forms in it. */
	for (size_t skipped = 0; skipped < 3; skipped++) {
		uint8_t encoded[EVP_ENCODE_LENGTH(SECRET_SIZE)];

		EVP_EncodeBlock(encoded, (const uint8_t *)secret + skipped,
				(int)(strlen(secret) - skipped) / 3 * 3);
		if (holds(text, (char *)encoded))
			return true;
	}
	return holds(text, secret);
}

bool secret_is_in(const struct text *text, enum host host)
{
	for (enum host owner = HOST_TLS_SECRET; owner <= HOST_PLAIN_SECRET; owner++)
		if ((host == HOST_COUNT || host == owner) && holds_secret(text, secrets[owner]))
			return true;
	return false;
}

bool secret_is_plain_in(const struct text *text)
{
	return holds(text, secrets[HOST_TLS_SECRET]) || holds(text, secrets[HOST_PLAIN_SECRET]);
}
