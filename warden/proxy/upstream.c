#include "warden/proxy/upstream.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/http.h>
#include <string.h>

#include "base/log.h"
#include "warden/proxy/http_reader.h"
#include "warden/proxy/stream.h"

#define TUNNEL_TIME (30 * NS_PER_SECOND)
#define HTTP_PORT 80

static struct upstream proxy;
static const char *exceptions;
static char *credentials; /* in base64, or NULL */

static const char *either_case(const char *lower, const char *upper)
{
	const char *value = getenv(lower);

	return value && value[0] ? value : getenv(upper) ?: "";
}

static void percent_decode(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		int high = *in == '%' ? OPENSSL_hexchar2int(in[1]) : -1;
		int low = high >= 0 ? OPENSSL_hexchar2int(in[2]) : -1;

		*out++ = low >= 0 ? high << 4 | low : *in;
		in += low >= 0 ? 2 : 0;
	}
	*out = '\0';
}

static bool set_credentials(char *user)
{
	percent_decode(user);
	credentials = malloc(EVP_ENCODE_LENGTH(strlen(user)));
	return credentials &&
	       EVP_EncodeBlock((uint8_t *)credentials, (uint8_t *)user, strlen(user));
}

int upstream_init(void)
{
	const char *url = either_case("https_proxy", "HTTPS_PROXY");
	char *user = NULL, *host = NULL;
	int tls, port;

	if (!url[0])
		return 0;
	/* The URL may hold a password, so it is never shown. */
	if (!OSSL_HTTP_parse_url(url, &tls, &user, &host, NULL, &port, NULL, NULL, NULL) || tls ||
	    !host[0] || (user[0] && !set_credentials(user))) {
		log_error("HTTPS_PROXY must have the form http://[USER:PASSWORD@]HOST[:PORT]");
		return -1;
	}
	OPENSSL_free(user);
	if (host[0] == '[') {
		memmove(host, host + 1, strlen(host));
		*strchrnul(host, ']') = '\0';
	}
	proxy = (struct upstream){ host, port };
	exceptions = either_case("no_proxy", "NO_PROXY");
	return 0;
}

/* An entry covers that name and all below it, with or without a leading dot. */
static bool covers(const char *entry, size_t length, const char *name)
{
	size_t wildcard = min(strspn(entry, "*."), length), name_length = strlen(name);

	if (length == 1 && entry[0] == '*')
		return true;
	entry += wildcard;
	length -= wildcard;
	if (!length || length > name_length ||
	    strncasecmp(name + name_length - length, entry, length) != 0)
		return false;
	return length == name_length || name[name_length - length - 1] == '.';
}

static bool is_listed(const char *list, const char *name)
{
	for (size_t length; *(list += strspn(list, ", ")); list += length) {
		length = strcspn(list, ", ");
		if (covers(list, length, name))
			return true;
	}
	return false;
}

const struct upstream *upstream_for(const char *name, uint16_t port)
{
	/* To the proxy, these names would mean its own machine. */
	if (!proxy.host || port == HTTP_PORT || is_listed("localhost 127.0.0.1 ::1", name))
		return NULL;
	return is_listed(exceptions, name) ? NULL : &proxy;
}

static int on_head(struct http_reader *reader)
{
	*(int *)reader->context = reader->parser.status_code;
	return -1;
}

/* A byte at a time, since what follows the head is the tunnel's. Gives its status, or 0. */
static int read_status(struct stream *stream, nanoseconds deadline)
{
	static const struct http_handlers handlers = { on_head };
	struct http_reader reader;
	int status = 0;
	char byte;

	http_reader_init(&reader, HTTP_RESPONSE, &handlers, &status);
	for (bool going = true; going;) {
		ssize_t count = stream_read(stream, &byte, sizeof(byte));

		going = count == -EAGAIN ? stream_wait(stream, deadline)
					 : count > 0 && http_reader_feed(&reader, &byte, count) > 0;
	}
	http_reader_release(&reader);
	return status;
}

int upstream_tunnel(int socket, const char *host, uint16_t port)
{
	scoped_text struct text authority = { 0 }, request = { 0 };
	nanoseconds deadline = deadline_after(TUNNEL_TIME);
	struct stream stream = { socket };

	fcntl(socket, F_SETFL, O_NONBLOCK);
	text_printf(&authority, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
	if (authority.failed)
		return -ENOMEM;
	text_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority.bytes,
		    authority.bytes);
	if (credentials)
		text_printf(&request, "Proxy-Authorization: Basic %s\r\n", credentials);
	text_printf(&request, "\r\n");

	bool sent = !request.failed &&
		    stream_write_all(&stream, request.bytes, request.length, deadline);
	int status = sent ? read_status(&stream, deadline) : 0;

	if (status / 100 == 2)
		return 0;
	if (status)
		log_warning("HTTPS_PROXY answered %d when asked for %s", status, authority.bytes);
	else
		log_warning("HTTPS_PROXY did not answer when asked for %s", authority.bytes);
	return -ECONNREFUSED;
}
