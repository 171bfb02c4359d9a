#include "warden/clerk/audit_line.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <string.h>

#include "host/arena.h"
#include "host/failure.h"
#include "host/files.h"
#include "warden/desk.h"

#define SIGNATURE_SIZE 64
#define SIGNATURE_START ",\"sig\":\""
#define SIGNATURE_END "\"}\n"
#define SIGNATURE_PART_SIZE (sizeof(SIGNATURE_START SIGNATURE_END) - 1 + 2 * SIGNATURE_SIZE)

DEFINE_CLEANUP(BIO, BIO_free)
DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)
DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

/* Of two clerks that make a key at once, the first to link it in wins and both read that. */
static int create_key(const char *directory, const char *path)
{
	scoped(EVP_PKEY_free) EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	char *draft = arena_printf("%s.XXXXXX", path);

	if (!key || !draft || make_directories(directory, 0700))
		return -1;

	scoped_close int fd = mkostemp(draft, O_CLOEXEC);
	scoped(BIO_free) BIO *file = fd < 0 ? NULL : BIO_new_fd(fd, BIO_NOCLOSE);
	bool made = file && PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL) &&
		    !fsync(fd) && (!link(draft, path) || errno == EEXIST);

	if (fd >= 0)
		unlink(draft);
	return made ? 0 : -1;
}

static EVP_PKEY *read_key(const char *path, bool private)
{
	scoped(BIO_free) BIO *file = BIO_new_file(path, "r");

	if (!file) {
		failure_record_errno("cannot read the audit key %s", path);
		return NULL;
	}

	scoped(EVP_PKEY_free) EVP_PKEY *key =
		private ? PEM_read_bio_PrivateKey(file, NULL, NULL, "")
			: PEM_read_bio_PUBKEY(file, NULL, NULL, "");

	if (key && EVP_PKEY_is_a(key, "ED25519"))
		return take(key);
	failure_record("%s is not an Ed25519 %s key in PEM form", path,
		       private ? "private" : "public");
	return NULL;
}

EVP_PKEY *audit_key_own(bool create)
{
	const char *desk = desk_directory(),
		   *path = desk ? arena_printf("%s/audit.key", desk) : NULL;

	if (!path)
		return NULL;
	if (create && access(path, F_OK) && create_key(desk, path)) {
		failure_record_errno(
			"cannot make the audit key %s, or another under XDG_STATE_HOME", path);
		return NULL;
	}
	return read_key(path, true);
}

EVP_PKEY *audit_key_public(const char *path)
{
	return read_key(path, false);
}

static void to_hex(char *to, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sprintf(to + 2 * i, "%02x", bytes[i]);
}

void audit_chain_advance(struct audit_chain *chain, const char *line, size_t length)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];

	SHA256((const uint8_t *)line, length, digest);
	to_hex(chain->hash, digest, sizeof(digest));
	chain->count++;
}

static void append_signature(struct text *line, const uint8_t signature[SIGNATURE_SIZE])
{
	char hex[2 * SIGNATURE_SIZE + 1];

	to_hex(hex, signature, SIGNATURE_SIZE);
	text_printf(line, SIGNATURE_START "%s" SIGNATURE_END, hex);
}

bool audit_line_make(struct audit_chain *chain, EVP_PKEY *key, json_t *record, struct text *line)
{
	json_auto_t *chained = json_pack("{si sI}", "v", AUDIT_VERSION, "seq", chain->count + 1);
	scoped(EVP_MD_CTX_free) EVP_MD_CTX *signer = EVP_MD_CTX_new();
	uint8_t signature[SIGNATURE_SIZE];
	size_t size = sizeof(signature);

	if (json_object_update(chained, record) ||
	    json_object_set_new(chained, "prev", json_string(chain->hash)))
		return false;

	scoped_free char *body = json_dumps(chained, JSON_COMPACT | JSON_ENSURE_ASCII);

	if (!body || !signer)
		return false;
	text_append(line, body, strlen(body) - strlen("}"));
	if (line->failed || EVP_DigestSignInit(signer, NULL, NULL, NULL, key) <= 0 ||
	    EVP_DigestSign(signer, signature, &size, (uint8_t *)line->bytes, line->length) <= 0)
		return false;
	append_signature(line, signature);
	audit_chain_advance(chain, line->bytes, line->length);
	return !line->failed;
}

bool audit_line_is_signed(EVP_PKEY *key, const char *line, size_t length)
{
	scoped(EVP_MD_CTX_free) EVP_MD_CTX *verifier = EVP_MD_CTX_new();
	scoped_text struct text ending = { 0 };
	uint8_t signature[SIGNATURE_SIZE];

	if (!verifier || length < SIGNATURE_PART_SIZE)
		return false;
	length -= SIGNATURE_PART_SIZE;

	const char *hex = line + length + strlen(SIGNATURE_START);

	for (size_t i = 0; i < SIGNATURE_SIZE; i++)
		signature[i] =
			16 * OPENSSL_hexchar2int(hex[2 * i]) + OPENSSL_hexchar2int(hex[2 * i + 1]);
	/* The ending is not signed, so only one spelling of it will do. */
	append_signature(&ending, signature);
	return !ending.failed && !memcmp(ending.bytes, line + length, ending.length) &&
	       EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, key) > 0 &&
	       EVP_DigestVerify(verifier, signature, sizeof(signature), (const uint8_t *)line,
				length) > 0;
}
