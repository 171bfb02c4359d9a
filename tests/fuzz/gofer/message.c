#include "tests/fuzz/gofer/message.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <netinet/udp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/log.h"
#include "gofer/socket_protocol.h"

#define HANDLES_IN_REACH 16
/* A byte from here up is followed by a value of the input's own. */
#define LITERAL 0xf0

/*
 * Each letter is a field. In the body:
 *   H a file's handle    S a socket's handle    I an inode number, mostly 0    M a mode
 *   Q a number of 8 bytes    D one of 4    A an address and its length    X 16 bytes of loopback
 * In the data:
 *   N a name    W several    K an attribute's key    T a path    B bytes    C ancillary data
 */
static const struct form {
	uint16_t op, body_size;
	const char *body, *data;
} forms[] = {
#define FORM(op, type, body, data)                                  \
	{                                                           \
		GOFER_##op, sizeof(struct gofer_##type), body, data \
	}
	{ GOFER_NOTHING, 0, "", "" },
	{ GOFER_HELLO, 0, "", "" },
	FORM(ATTACH, attach, "Q", ""),
	FORM(WALK, target, "HI", "W"),
	FORM(LIST, list, "HQQ", "N"),
	FORM(STAT, target, "HI", "N"),
	FORM(STATFS, target, "HI", "N"),
	FORM(READLINK, target, "HI", "N"),
	FORM(OPEN, open, "HIQ", "N"),
	FORM(CREATE, create, "HIMDDD", "NT"),
	FORM(LINK, move, "HIHQ", "NN"),
	FORM(RENAME, move, "HIHQ", "NN"),
	FORM(REMOVE, remove, "HQ", "N"),
	FORM(SETATTR, setattr, "HIDMDDQQQQQ", "N"),
	FORM(SYNC, sync, "HIQ", "N"),
	FORM(GETXATTR, xattr, "HIDD", "NK"),
	FORM(LISTXATTR, xattr, "HIDD", "N"),
	FORM(SETXATTR, xattr, "HIDD", "NKB"),
	FORM(REMOVEXATTR, xattr, "HIDD", "NK"),
	FORM(HOST_TEXT, host_text, "DD", ""),
	FORM(STUB_FACTS, stub, "Q", ""),
	FORM(STUB_PAGES, stub_pages, "QQQ", ""),
	FORM(EXEC, target, "HI", "NTT"),
	FORM(EXEC, target, "II", "TT"),
	{ GOFER_LIMIT_REACHED, 0, "", "" },
	FORM(POOL_FILE, pool, "Q", ""),
	FORM(SOCKET_CREATE, socket_create, "DDD", ""),
	{ GOFER_SOCKET_CLOSE, 0, "", "SS" },
	FORM(SOCKET_BIND, socket_address, "SA", ""),
	FORM(SOCKET_CONNECT, socket_address, "SA", ""),
	FORM(SOCKET_LISTEN, socket_listen, "SQ", ""),
	FORM(SOCKET_SEND, socket_send, "SADD", "CB"),
	FORM(SOCKET_RECEIVE, socket_receive, "SDDQ", ""),
	FORM(SOCKET_SET_OPTION, socket_option, "SDDQ", "DB"),
	FORM(SOCKET_GET_OPTION, socket_option, "SDDQ", ""),
	FORM(SOCKET_BIND_FILE, socket_file, "HIQ", "N"),
	FORM(SOCKET_CONNECT_FILE, socket_file, "HIQ", "N"),
	FORM(NETWORK_DUMP, network_dump, "DDQDXD", ""),
	FORM(NETWORK_READ, network_read, "Q", "T"),
	{ GOFER_NETWORK_FEATURES, 0, "", "" },
	FORM(EGRESS_RESOLVE, egress_resolve, "D", "TT"),
	FORM(EGRESS_CONNECT, egress_connect, "XD", "T"),
#undef FORM
};

/* clang-format off */
static const char *const names[] = {
	"", "file", "a", "b", "new", "link", "fifo", "socket", "call", "program", "asked", "inner",
	"hidden", "key.pem", ".git", "hooks", ".", "..", "b/file", "/outside/file", "\1",
};

static const char *const keys[] = { "user.a", "user.", "security.capability", "trusted.a", "" };

static const char *const paths[] = {
	"", "..", "/outside", "/outside/file", "a", "/read-only/program", "net/dev", "net/../self",
	"sys/net/core/somaxconn", "mock.test",
};

static const uint64_t numbers[] = {
	-1, 255, 4096, 65535, 65536, INT_MAX, INT64_MAX, O_TRUNC, O_RDWR | O_TRUNC, O_PATH, O_DIRECTORY,
	GOFER_OPEN_TO_RUN, GOFER_PIN_VICTIM, GOFER_PIN_VICTIM | AT_REMOVEDIR, UTIME_NOW, UTIME_OMIT,
	MSG_ERRQUEUE, MSG_MORE, UDP_SEGMENT,
};

static const uint32_t modes[] = {
	S_IFREG | 0644, S_IFDIR | 0755, S_IFLNK, S_IFIFO | 0600, S_IFSOCK | 0777, S_IFCHR | 0666,
	S_IFREG | 06755, S_IFDIR | 03000, 0, S_IFMT,
};
/* clang-format on */

static uint64_t take_number(struct fuzz_input *input)
{
	uint8_t byte = fuzz_take(input, uint8_t);

	if (byte >= LITERAL)
		return fuzz_take(input, uint64_t);
	return byte < 0x80 ? byte % 0x40 : numbers[byte % ARRAY_SIZE(numbers)];
}

static void add_number(struct text *message, uint64_t number, size_t size)
{
	text_append(message, &number, size);
}

static void add_bytes(struct fuzz_input *input, struct text *message)
{
	char bytes[UINT8_MAX];

	text_append(message, bytes, fuzz_take_bytes(input, bytes, fuzz_take(input, uint8_t)));
}

static void add_string(struct fuzz_input *input, struct text *message, const char *const *choices,
		       size_t count)
{
	uint8_t byte = fuzz_take(input, uint8_t);

	if (byte == UINT8_MAX)
		text_printf(message, "%0*d", fuzz_take(input, uint16_t) % (2 * PATH_MAX), 0);
	else if (byte >= LITERAL)
		add_bytes(input, message);
	else
		text_printf(message, "%s", choices[byte % count]);
	text_append(message, "", 1);
}

static void add_address(struct fuzz_input *input, struct text *message)
{
	uint8_t choice = fuzz_take(input, uint8_t);
	in_port_t port = htons(2000 + choice / 4 % 4);
	union {
		struct sockaddr_storage any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
	} address = { 0 };

	if (choice % 4 == 0)
		address.ipv4 = (struct sockaddr_in){ AF_INET, port, { htonl(INADDR_LOOPBACK) } };
	else if (choice % 4 == 1)
		address.ipv6 = (struct sockaddr_in6){ AF_INET6, port, 0, in6addr_loopback };
	else if (choice % 4 == 2)
		address.local = (struct sockaddr_un){ AF_UNIX, "/outside/socket" };
	add_number(message, choice < 0x80 ? sizeof(address.ipv6) : take_number(input), 8);
	text_append(message, &address, sizeof(address));
}

static void add_field(struct fuzz_input *input, char field, struct first_handles first,
		      struct text *message)
{
	switch (field) {
	case 'H':
	case 'S':
		add_number(message,
			   (field == 'H' ? first.file : first.socket) +
				   fuzz_take(input, uint8_t) % HANDLES_IN_REACH,
			   sizeof(gofer_handle));
		break;
	case 'I':
		add_number(message, fuzz_take(input, uint8_t) >= LITERAL, 8);
		break;
	case 'M':
		add_number(message, fuzz_pick(input, modes), 4);
		break;
	case 'Q':
	case 'D':
		add_number(message, take_number(input), field == 'Q' ? 8 : 4);
		break;
	case 'A':
		add_address(input, message);
		break;
	case 'X':
		text_append(message, &in6addr_loopback, sizeof(in6addr_loopback));
		break;
	case 'W':
		for (int count = fuzz_take(input, uint8_t) % (GOFER_WALK_MAX + 2); count > 0;
		     count--)
			add_string(input, message, names, ARRAY_SIZE(names));
		fallthrough;
	case 'N':
		add_string(input, message, names, ARRAY_SIZE(names));
		break;
	case 'K':
		add_string(input, message, keys, ARRAY_SIZE(keys));
		break;
	case 'T':
		add_string(input, message, paths, ARRAY_SIZE(paths));
		break;
	case 'C':
		add_number(message, take_number(input), 8);
		for (int i = 0; i < 4; i++)
			add_number(message, take_number(input), 4);
		break;
	case 'B':
		add_bytes(input, message);
		break;
	}
}

enum twist {
	TWIST_RELEASE = 0xe0, /* any lower byte leaves the request as it is */
	TWIST_CUT = 0xe8,
	TWIST_BYTE = 0xf0,
	TWIST_LENGTHEN = 0xfe,
};

static void spoil(struct fuzz_input *input, uint8_t twist, struct text *message)
{
	size_t at = fuzz_take(input, uint16_t);

	if (twist >= TWIST_LENGTHEN)
		text_printf(message, "%*s", (int)at, "");
	else if (twist >= TWIST_BYTE)
		message->bytes[at % message->length] = fuzz_take(input, char);
	else
		message->length = at % message->length;
}

void message_compose(struct fuzz_input *input, struct first_handles first, struct text *message)
{
	const struct form *form = &fuzz_pick(input, forms);
	uint8_t twist = fuzz_take(input, uint8_t);
	bool releases = twist >= TWIST_RELEASE && twist < TWIST_CUT;
	struct gofer_request_header header = { .op = form->op, .releases = releases };

	text_append(message, &header, sizeof(header));
	if (releases)
		add_field(input, 'H', first, message);

	size_t start = message->length;

	for (const char *field = form->body; *field; field++)
		add_field(input, *field, first, message);
	ensure(message->length - start == form->body_size);
	for (const char *field = form->data; *field; field++)
		add_field(input, *field, first, message);
	if (twist >= TWIST_CUT)
		spoil(input, twist, message);
}

static uint8_t form_of(unsigned op)
{
	uint8_t index = 0;

	while (forms[index].op != op)
		index++;
	return index;
}

#define ADD_SEED(...) fuzz_add_seed((uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))
#define REQUEST(op, ...) form_of(GOFER_##op), 0, __VA_ARGS__

void message_add_seeds(void)
{
	/* Each operation once, on "file" in the first export if it takes a name. */
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		scoped_text struct text seed = { 0 };

		text_printf(&seed, "%c%*s", (int)i, (int)strlen(forms[i].body) + 1, "");
		memset(seed.bytes + 1, 0, seed.length - 1);
		text_append(&seed, "\1\4", 2);
		fuzz_add_seed(seed.bytes, seed.length);
	}
	/* Into a/b, with a moved from above it. */
	ADD_SEED(REQUEST(WALK, 0, 0, 1, 2, 3), REQUEST(RENAME, 0, 0, 0, 0, 2, 4),
		 REQUEST(CREATE, 6, 0, 1, 0, 0, 0, 4, 0), REQUEST(LIST, 6, 0, 0, 0));
	ADD_SEED(REQUEST(SOCKET_CREATE, AF_INET, SOCK_DGRAM, IPPROTO_UDP),
		 REQUEST(SOCKET_BIND, 0, 0),
		 REQUEST(SOCKET_SET_OPTION, 0, SOL_IP, IP_PKTINFO, 0, 1, 0),
		 REQUEST(SOCKET_SEND, 0, 0, 0, 24, 20, SOL_IP, IP_TTL, 1, 0, 0),
		 REQUEST(SOCKET_RECEIVE, 0, 0, 9, 63));
	ADD_SEED(REQUEST(SOCKET_CREATE, AF_INET6, SOCK_STREAM, IPPROTO_TCP),
		 REQUEST(SOCKET_BIND, 0, 1), REQUEST(SOCKET_LISTEN, 0, 1));
	ADD_SEED(REQUEST(SOCKET_CONNECT_FILE, 0, 0, SOCK_STREAM, 7),
		 REQUEST(SOCKET_BIND_FILE, 0, 0, SOCK_STREAM, 7),
		 REQUEST(NETWORK_DUMP, RTM_GETROUTE, AF_INET6, 0, 16, 0));
}
