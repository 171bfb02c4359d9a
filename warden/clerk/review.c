#include "warden/clerk/review.h"

#include <openssl/pem.h>
#include <string.h>

#include "base/text.h"
#include "host/failure.h"
#include "warden/clerk/audit_line.h"
#include "warden/desk.h"

DEFINE_CLEANUP(FILE, fclose)
DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)

struct reading {
	const char *path;
	char line[AUDIT_LINE_MAX];
	size_t length;
	long number;

	EVP_PKEY *key;
	struct audit_chain chain;
	bool sealed;
};

/* Counts its own bytes, since a damaged line may hold a NUL. */
static bool read_line(struct reading *reading, FILE *file)
{
	int byte = 0;

	reading->length = 0;
	while (byte != '\n' && reading->length < sizeof(reading->line) &&
	       (byte = getc(file)) != EOF)
		reading->line[reading->length++] = (char)byte;
	reading->number++;
	return reading->length;
}

static int for_each_record(struct reading *reading, int (*visit)(struct reading *, const json_t *))
{
	scoped(fclose) FILE *file = fopen(reading->path, "re");

	while (file && read_line(reading, file)) {
		json_auto_t *record = json_loadb(reading->line, reading->length, 0, NULL);
		json_int_t version = json_integer_value(json_object_get(record, "v"));

		if (!version)
			return fail("%s:%ld: not a whole audit record", reading->path,
				    reading->number);
		if (version != AUDIT_VERSION)
			return fail(
				"%s:%ld: a record of version %lld, which this Picket cannot read",
				reading->path, reading->number, version);
		if (visit(reading, record))
			return -1;
	}
	return !file || ferror(file) ? fail_errno("cannot read %s", reading->path) : 0;
}

static int verify_record(struct reading *reading, const json_t *record)
{
	if (!audit_line_is_signed(reading->key, reading->line, reading->length))
		return fail("%s:%ld: the line was edited, or signed with another key",
			    reading->path, reading->number);
	if (reading->sealed || strcmp(record_text(record, "prev"), reading->chain.hash) != 0)
		return fail(
			"%s:%ld: it does not follow the line before; lines were removed or moved",
			reading->path, reading->number);
	audit_chain_advance(&reading->chain, reading->line, reading->length);
	reading->sealed = !strcmp(record_text(record, "event"), AUDIT_SEAL);
	return 0;
}

int review_verify(const char *path, const char *key_path)
{
	scoped(EVP_PKEY_free) EVP_PKEY *key =
		key_path ? audit_key_public(key_path) : audit_key_own(false);
	struct reading reading = { path, .key = key };

	if (!key || for_each_record(&reading, verify_record))
		return -1;
	if (!reading.sealed)
		return fail(
			"%s: no seal follows its %lld sound lines: the end was cut off, or its sandbox "
			"is still running or was killed with its clerk",
			path, reading.chain.count);
	printf("%lld lines, signed, complete and sealed\n", reading.chain.count);
	return 0;
}

static int show_record(struct reading *reading, const json_t *record)
{
	static const struct {
		const char *member, *lead;
	} parts[] = {
		{ "time", "" },		{ "decision", " " },	{ "event", " " },
		{ "subject", " " },	{ "program", ", by " }, { "approval", ", approval: " },
		{ "rule", ", rule: " }, { "detail", ": " },
	};
	scoped_text struct text line = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const char *text = record_text(record, parts[i].member);

		text_printf(&line, "%s", text[0] ? parts[i].lead : "");
		text_append_visibly(&line, text);
	}
	return line.failed ? fail_no_memory() : puts(line.bytes) < 0 ? -1 : 0;
}

int review_show(const char *path)
{
	return for_each_record(&(struct reading){ path }, show_record);
}

int review_print_key(void)
{
	scoped(EVP_PKEY_free) EVP_PKEY *key = audit_key_own(true);

	return key && PEM_write_PUBKEY(stdout, key) ? 0 : -1;
}
