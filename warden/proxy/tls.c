#include "warden/proxy/tls.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"

#define AUTHORITY_NAME "Picket sandbox authority"
#define SECONDS_PER_DAY 86400L
#define AUTHORITY_DAYS 3650
#define LEAF_DAYS 7

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};

/* As ALPN lists it. */
static const unsigned char http_1_1[] = "\x08http/1.1";

DEFINE_CLEANUP(X509, X509_free)
DEFINE_CLEANUP(BIO, BIO_free)
DEFINE_CLEANUP(SSL, SSL_free)

static EVP_PKEY *authority_key, *leaf_key;
static X509 *authority;
static SSL_CTX *toward_guest, *toward_servers, *for_reading_hellos;
static struct text trusted; /* as PEM, which takes long to parse and is left until it is needed */

static bool add_extension(X509 *certificate, int kind, const char *value)
{
	X509V3_CTX context;

	X509V3_set_ctx(&context, authority ?: certificate, certificate, NULL, NULL, 0);

	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
	bool added = extension && X509_add_ext(certificate, extension, -1);

	X509_EXTENSION_free(extension);
	return added;
}

/* Until there is an authority, the certificate is its own issuer. */
static bool fill_certificate(X509 *certificate, const char *subject, EVP_PKEY *key, long days)
{
	uint64_t serial;

	return RAND_bytes((unsigned char *)&serial, sizeof(serial)) > 0 &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	       X509_set_version(certificate, X509_VERSION_3) && X509_set_pubkey(certificate, key) &&
	       X509_gmtime_adj(X509_getm_notBefore(certificate), -SECONDS_PER_DAY) &&
	       X509_gmtime_adj(X509_getm_notAfter(certificate), days * SECONDS_PER_DAY) &&
	       X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
					  (const unsigned char *)subject, -1, -1, 0) &&
	       X509_set_issuer_name(certificate, X509_get_subject_name(authority ?: certificate)) &&
	       add_extension(certificate, NID_subject_key_identifier, "hash");
}

static X509 *make_authority(void)
{
	scoped(X509_free) X509 *made = X509_new();

	if (!made || !fill_certificate(made, AUTHORITY_NAME, authority_key, AUTHORITY_DAYS) ||
	    !add_extension(made, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") ||
	    !add_extension(made, NID_key_usage, "critical,keyCertSign") ||
	    !X509_sign(made, authority_key, EVP_sha256()))
		return NULL;
	return take(made);
}

static X509 *make_leaf(const struct session_target *target)
{
	scoped(X509_free) X509 *made = X509_new();
	scoped_text struct text name = { 0 };

	text_printf(&name, "%s:%s", target->is_address ? "IP" : "DNS", target->name);
	if (session_target_is_localhost(target))
		text_printf(&name, ",DNS:" LOCALHOST);
	/* A comma starts another name. */
	if (!made || name.failed || strchr(target->name, ',') ||
	    !fill_certificate(made, "Picket sandbox", leaf_key, LEAF_DAYS) ||
	    !add_extension(made, NID_subject_alt_name, name.bytes) ||
	    !add_extension(made, NID_authority_key_identifier, "keyid") ||
	    !add_extension(made, NID_ext_key_usage, "serverAuth") ||
	    !X509_sign(made, authority_key, EVP_sha256()))
		return NULL;
	return take(made);
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_size,
			   const unsigned char *offered, unsigned offered_size, void *unused)
{
	if (!memmem(offered, offered_size, http_1_1, sizeof(http_1_1) - 1))
		return SSL_TLSEXT_ERR_NOACK;
	*chosen = http_1_1 + 1;
	*chosen_size = http_1_1[0];
	return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	/* HTTP frames its own messages, and many peers close without TLS's farewell. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
					     SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(context,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	return context;
}

static bool read_bundle(const char *path)
{
	scoped_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	char block[PAGE_SIZE];
	ssize_t count = -1;

	while (fd >= 0 && !trusted.failed && (count = read(fd, block, sizeof(block))) > 0)
		text_append(&trusted, block, count);
	return !count;
}

static int read_trusted(void)
{
	const char *chosen = getenv(X509_get_default_cert_file_env());

	if (chosen && chosen[0]) {
		if (read_bundle(chosen))
			return 0;
		log_error("cannot read SSL_CERT_FILE %s: %m", chosen);
		return -1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles); i++)
		if (read_bundle(system_bundles[i]))
			break;
	return 0;
}

/* The user's file may hold a private key too, which is not the guest's to see. */
static bool write_trust(int fd)
{
	static const char first[] = "-----BEGIN CERTIFICATE-----",
			  last[] = "-----END CERTIFICATE-----";
	scoped(BIO_free) BIO *file = BIO_new_fd(fd, BIO_CLOSE);
	const char *start, *end = trusted.bytes;
	bool written = file && PEM_write_bio_X509(file, authority);

	while (written && end && (start = strstr(end, first)) && (end = strstr(start, last)))
		written = BIO_write(file, start, end - start) > 0 &&
			  BIO_printf(file, "%s\n", last) > 0;
	return written;
}

int tls_init(int trust_fd)
{
	if (read_trusted())
		return -1;
	if (!(authority_key = EVP_EC_gen("P-256")) || !(leaf_key = EVP_EC_gen("P-256")) ||
	    !(authority = make_authority()) ||
	    !(toward_guest = make_context(TLS_server_method())) ||
	    !(toward_servers = make_context(TLS_client_method())) || !write_trust(trust_fd)) {
		log_error("cannot make the sandbox's certificate authority: %s",
			  ERR_reason_error_string(ERR_get_error()) ?: strerror(errno));
		return -1;
	}
	SSL_CTX_set_alpn_select_cb(toward_guest, choose_protocol, NULL);
	SSL_CTX_set_verify(toward_servers, SSL_VERIFY_PEER, NULL);
	return 0;
}

bool tls_can_inspect(void)
{
	return toward_servers;
}

SSL *tls_face_guest(int socket, const struct session_target *target)
{
	scoped(X509_free) X509 *leaf = make_leaf(target);
	scoped(SSL_free) SSL *tls = SSL_new(toward_guest);

	if (!leaf || !tls || !SSL_use_cert_and_key(tls, leaf, leaf_key, NULL, true) ||
	    !SSL_set_fd(tls, socket))
		return NULL;
	SSL_set_accept_state(tls);
	return take(tls);
}

static void parse_trusted(void)
{
	scoped(BIO_free) BIO *source = BIO_new_mem_buf(trusted.bytes ?: "", trusted.length);

	for (X509 *root; source && (root = PEM_read_bio_X509_AUX(source, NULL, NULL, ""));) {
		X509_STORE_add_cert(SSL_CTX_get_cert_store(toward_servers), root);
		X509_free(root);
	}
	ERR_clear_error();
}

static bool expect_peer(SSL *tls, const struct session_target *target)
{
	if (target->is_address)
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), target->name);
	return SSL_set1_host(tls, target->name) && SSL_set_tlsext_host_name(tls, target->name);
}

SSL *tls_face_server(int socket, const struct session_target *target)
{
	static pthread_once_t parsed = PTHREAD_ONCE_INIT;

	pthread_once(&parsed, parse_trusted);

	scoped(SSL_free) SSL *tls = SSL_new(toward_servers);

	if (!tls || !expect_peer(tls, target) ||
	    SSL_set_alpn_protos(tls, http_1_1, sizeof(http_1_1) - 1) || !SSL_set_fd(tls, socket))
		return NULL;
	SSL_set_connect_state(tls);
	return take(tls);
}

bool tls_looks_like(const uint8_t start[2])
{
	return start[0] >= SSL3_RT_CHANGE_CIPHER_SPEC && start[0] <= SSL3_RT_APPLICATION_DATA &&
	       start[1] == SSL3_VERSION_MAJOR;
}

/* Ends the handshake as soon as the hello has been seen. */
static int note_server_name(SSL *tls, int *alert, void *unused)
{
	/* Two bytes for the list's length, one for the kind of name, and two for its length. */
	enum {
		NAME_OFFSET = 5
	};
	char *name = SSL_get_app_data(tls);
	const unsigned char *list;
	size_t size;

	if (!SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &list, &size))
		return SSL_CLIENT_HELLO_RETRY;
	if (size <= NAME_OFFSET || size - NAME_OFFSET >= TLS_NAME_SIZE)
		return SSL_CLIENT_HELLO_ERROR;
	size -= NAME_OFFSET;
	if (list[3] || list[4] != size || memchr(list + NAME_OFFSET, '\0', size))
		return SSL_CLIENT_HELLO_ERROR;
	memcpy(name, list + NAME_OFFSET, size);
	return SSL_CLIENT_HELLO_RETRY;
}

static void make_hello_reader(void)
{
	for_reading_hellos = SSL_CTX_new(TLS_server_method());
	if (for_reading_hellos)
		SSL_CTX_set_client_hello_cb(for_reading_hellos, note_server_name, NULL);
}

enum tls_hello tls_read_hello(const void *bytes, size_t size, char name[TLS_NAME_SIZE])
{
	static pthread_once_t made = PTHREAD_ONCE_INIT;

	pthread_once(&made, make_hello_reader);

	scoped(SSL_free) SSL *tls = SSL_new(for_reading_hellos);
	scoped(BIO_free) BIO *input = BIO_new_mem_buf(bytes, size), *output = BIO_new(BIO_s_null());

	memset(name, 0, TLS_NAME_SIZE);
	if (!tls || !input || !output)
		return TLS_HELLO_INVALID;
	BIO_set_mem_eof_return(input, -1);
	SSL_set_bio(tls, take(input), take(output));
	SSL_set_app_data(tls, name);

	int reason = SSL_get_error(tls, SSL_accept(tls));

	ERR_clear_error();
	if (reason == SSL_ERROR_WANT_READ)
		return TLS_HELLO_INCOMPLETE;
	return reason == SSL_ERROR_WANT_CLIENT_HELLO_CB ? TLS_HELLO_READ : TLS_HELLO_INVALID;
}
