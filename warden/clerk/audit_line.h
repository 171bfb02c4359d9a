/*
 * The lines of an audit log. Each is a JSON object that holds the SHA-256 of the line before and
 * ends with an Ed25519 signature of all that precedes it on the line. The last line is a seal; a
 * later run takes it off before it goes on, so a log that is cut anywhere has none.
 */
#pragma once

#include <jansson.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/text.h"

#define AUDIT_VERSION 1
#define AUDIT_SEAL "seal"
/* No record comes near this. */
#define AUDIT_LINE_MAX (256 << 10)

/* Where the next line joins on. A zeroed one is the start of a log. */
struct audit_chain {
	json_int_t count;
	char hash[2 * SHA256_DIGEST_LENGTH + 1]; /* of the last line, in hex */
};

/* The user's signing key, made on first use; or a public key from a file. NULL and a failure. */
EVP_PKEY *audit_key_own(bool create);
EVP_PKEY *audit_key_public(const char *path);

/* Makes the next line, with its newline, and moves the chain on. False on failure. */
bool audit_line_make(struct audit_chain *chain, EVP_PKEY *key, json_t *record, struct text *line);

/* These take a line with its newline. */
bool audit_line_is_signed(EVP_PKEY *key, const char *line, size_t length);
void audit_chain_advance(struct audit_chain *chain, const char *line, size_t length);

/* A string member of a record, or "". */
static inline const char *record_text(const json_t *record, const char *name)
{
	return json_string_value(json_object_get(record, name)) ?: "";
}
