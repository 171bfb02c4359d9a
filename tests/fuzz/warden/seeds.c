#include <openssl/ssl.h>

#include "base/log.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/warden/script.h"
#include "tests/fuzz/warden/world.h"

#define GUEST "\xfeg"
#define SERVER "\xfes"
#define ECHO   \
	"\xfe" \
	"e\x20"
#define ECHO_CHUNKS \
	"\xfe"      \
	"c\x20"
#define PLACEHOLDERS "X: picket-secret-TLS-placeholder picket-secret-PLAIN-placeholder\r\n"
#define REPLY SERVER "HTTP/1.1 200 OK\r\n"

/* A first line, and all that follows the Host header. */
static const char *const exchanges[][2] = {
	{ "GET /open", PLACEHOLDERS "\r\n" REPLY "\r\n" ECHO "\xfeh" },
	{ "GET /ask?a",
	  PLACEHOLDERS "\r\n" REPLY "Transfer-Encoding: chunked\r\n\r\n" ECHO_CHUNKS SERVER
		       "0\r\n\r\n" GUEST "PUT / HTTP/1.1\r\n\r\n" },
	{ "POST /", PLACEHOLDERS "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n" GUEST
				 "0\r\nA: b\r\n\r\n" REPLY "Content-Length: 1\r\n\r\na" },
	{ "GET /open/a",
	  PLACEHOLDERS "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n" ECHO GUEST "\x81\x01z" },
};

static void add_exchange(struct scene scene, const char *first_line, const char *rest)
{
	scoped_text struct text text = { 0 };

	text_append(&text, &scene, sizeof(scene));
	text_printf(&text, GUEST "%s HTTP/1.1\r\nHost: %s\r\n%s", first_line,
		    host_names[scene.host], rest);
	fuzz_add_seed(text.bytes, text.length);
}

static void add_basic_credentials(void)
{
	static const char credentials[] = "user:picket-secret-PLAIN-placeholder";
	uint8_t encoded[EVP_ENCODE_LENGTH(sizeof(credentials))];
	scoped_text struct text rest = { 0 };

	EVP_EncodeBlock(encoded, (const uint8_t *)credentials, sizeof(credentials) - 1);
	text_printf(&rest, "Authorization: Basic %s\r\n\r\n" REPLY "\r\n" ECHO, encoded);
	add_exchange((struct scene){ HOST_PLAIN_SECRET }, "GET /", rest.bytes);
}

/* As plain bytes, so that changes to it reach the code that looks for the server's name. */
static void add_hello(enum host host)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	SSL *tls = SSL_new(context);
	BIO *output = BIO_new(BIO_s_mem());
	scoped_text struct text text = { 0 };
	char *hello;

	ensure(tls && output);
	SSL_set_bio(tls, BIO_new(BIO_s_mem()), output);
	SSL_set_max_proto_version(tls, TLS1_2_VERSION);
	SSL_set_tlsext_host_name(tls, host_names[host]);
	SSL_connect(tls);

	size_t size = BIO_get_mem_data(output, &hello);

	/* Its random bytes would make each run differ. */
	memset(hello + SSL3_RT_HEADER_LENGTH + SSL3_HM_HEADER_LENGTH + sizeof(uint16_t), 0,
	       SSL3_RANDOM_SIZE);
	text_printf(&text, "%c%c" GUEST, host, SCENE_PORT_443);
	text_append(&text, hello, size);
	fuzz_add_seed(text.bytes, text.length);
	SSL_free(tls);
	SSL_CTX_free(context);
}

void script_add_seeds(void)
{
	static const struct scene scenes[] = {
		{ HOST_PLAIN_SECRET },
		{ HOST_PLAIN_SECRET, SCENE_WEBSOCKET },
		{ HOST_TLS_SECRET, SCENE_TLS | SCENE_PORT_443 },
		{ HOST_NARROW, SCENE_APPROVES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++)
		for (size_t j = 0; j < ARRAY_SIZE(exchanges); j++)
			add_exchange(scenes[i], exchanges[j][0], exchanges[j][1]);
	for (int host = 0; host < HOST_COUNT; host++)
		add_exchange((struct scene){ host }, "GET /",
			     PLACEHOLDERS "\r\n\xfel\1A.any.mock.test.\xfen/bin/a");
	add_basic_credentials();
	add_hello(HOST_FREE);
	add_hello(HOST_TLS_SECRET);
}
