#include <sys/epoll.h>

#include "tests/guest/terminal.h"

/* Flags are toggled from a new terminal's. */
struct typing {
	const char *keys, *line, *echo;
	tcflag_t input_flags, local_flags;
};

static void check_typing(const struct typing *typings)
{
	for (const struct typing *typing = typings; typing->keys; typing++) {
		struct terminal terminal = make_terminal();

		CONFIGURE(terminal.slave, settings.c_iflag ^= typing->input_flags;
			  settings.c_lflag ^= typing->local_flags);
		put_text(terminal.master, typing->keys);
		expect_screen(terminal.master, typing->echo);
		CHECK_STR(get_text(terminal.slave), typing->line);
	}
}

TEST(keys_edit_the_line)
{
	check_typing((const struct typing[]){
		{ "ab\177c\r", "ac\n", "ab\b \bc\r\n" },
		{ "\177a\n", "a\n", "a\r\n" },
		{ "a bc \027d\n", "a d\n", "a bc \b \b\b \b\b \bd\r\n" },
		{ "ab\025c\n", "c\n", "ab\b \b\b \bc\r\n" },
		{ "ab\025c\n", "c\n", "ab^U\r\nc\r\n", .local_flags = ECHOKE },
		{ "ab\177\n", "a\n", "ab^?\r\n", .local_flags = ECHOE },
		{ "abc\177\177d\n", "ad\n", "abc\\cb/d\r\n", .local_flags = ECHOPRT },
		{ "\001\177\n", "\n", "^A\b \b\b \b\r\n" },
		{ "abc\t\177\n", "abc\n", "abc\t\b\b\b\b\b\r\n" },
		{ "a\xc3\xa9\177\n", "a\n", "a\xc3\xa9\b \b\r\n", .input_flags = IUTF8 },
		{ "\026\003\n", "\003\n", "^\b^C\r\n" },
		{ "ab\022\n", "ab\n", "ab^R\r\nab\r\n" },
		{ "ab\004", "ab", "ab" },
		{ NULL } });
}

TEST(keys_are_translated)
{
	check_typing((const struct typing[]){
		{ "a\r\n", "a\r\n", "a^M\r\n", .input_flags = ICRNL },
		{ "a\r\n", "a\n", "a\r\n", .input_flags = IGNCR },
		{ "\n\r", "\r\n", "^M\r\n", .input_flags = INLCR },
		{ "\301B\n", "ab\n", "ab\r\n", .input_flags = ISTRIP | IUCLC },
		{ "secret\n", "secret\n", "\r\n", .local_flags = ECHO | ECHONL },
		{ "a\177\r", "a\177\n", "a^?\r\n", .local_flags = ICANON },
		{ "\003\n", "\003\n", "^C\r\n", .local_flags = ISIG },
		{ "ab\003c\n", "c\n", "^Cc\r\n" },
		{ "ab\003c\n", "abc\n", "ab^Cc\r\n", .local_flags = NOFLSH },
		{ NULL } });
}

TEST(output_is_translated)
{
	static const struct {
		tcflag_t flags;
		const char *written, *shown;
	} cases[] = {
		{ OPOST | ONLCR, "a\n", "a\r\n" },	  { ONLCR, "a\n", "a\n" },
		{ OPOST | OCRNL, "a\r", "a\n" },	  { OPOST | ONOCR, "\ra\r", "a\r" },
		{ OPOST | XTABS, "abc\t|", "abc     |" }, { OPOST | OLCUC, "ab", "AB" },
	};

	for (size_t index = 0; index < sizeof(cases) / sizeof(*cases); index++) {
		struct terminal terminal = make_terminal();

		CONFIGURE(terminal.slave, settings.c_oflag = cases[index].flags);
		put_text(terminal.slave, cases[index].written);
		expect_screen(terminal.master, cases[index].shown);
	}
}

TEST(canonical_read_gives_one_line_and_zero_at_end_of_file)
{
	struct terminal terminal = make_terminal();

	put_text(terminal.master, "one\ntwo\004\004part");
	expect_screen(terminal.master, "one\r\ntwopart");
	CHECK_EQ(bytes_queued(terminal.slave), 7);
	CHECK_STR(get_text(terminal.slave), "one\n");
	CHECK_STR(get_some(terminal.slave, 3), "two");
	CHECK_STR(get_text(terminal.slave), "");
	CHECK_EQ(events_now(terminal.slave), POLLOUT);
	CONFIGURE(terminal.slave, settings.c_lflag &= ~ICANON);
	CHECK_STR(get_text(terminal.slave), "part");
}

TEST(overlong_line_is_cut_but_ends)
{
	struct terminal terminal = make_terminal();
	char keys[5002] = "";

	CONFIGURE(terminal.slave, settings.c_lflag &= ~ECHO);
	memset(keys, 'a', 5000);
	keys[5000] = '\n';
	put_text(terminal.master, keys);
	CHECK_STR(get_text(terminal.slave), keys + 5000 - 4095);
}

TEST(raw_read_follows_vmin_and_vtime)
{
	struct terminal terminal = make_terminal();

	CONFIGURE(terminal.slave, settings.c_lflag &= ~ICANON; settings.c_cc[VMIN] = 0);
	CHECK_STR(get_text(terminal.slave), "");
	CONFIGURE(terminal.slave, settings.c_cc[VTIME] = 1);
	CHECK_STR(get_text(terminal.slave), "");
	CONFIGURE(terminal.slave, settings.c_cc[VMIN] = 3);
	put_text(terminal.master, "a");
	CHECK_STR(get_text(terminal.slave), "a");
	CONFIGURE(terminal.slave, settings.c_cc[VTIME] = 0);
	put_text(terminal.master, "bc");
	expect_screen(terminal.master, "abc");
	CHECK_EQ(events_now(terminal.slave), POLLOUT);
	ONCE_ASLEEP(put_text(terminal.master, "d"));
	CHECK_STR(get_text(terminal.slave), "bcd");
}

static void check_bulk_transfer(int from, int to)
{
	static char sent[200000], received[sizeof(sent)];
	int epoll = OK(epoll_create1(0));
	struct epoll_event event = { EPOLLIN | EPOLLET };

	for (size_t index = 0; index < sizeof(sent); index++)
		sent[index] = index % 253;
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, to, &event));
	OK(fcntl(to, F_SETFL, O_NONBLOCK));

	pid_t writer = SPAWN(CHECK_EQ(write(from, sent, sizeof(sent)), sizeof(sent)));

	for (size_t done = 0; done < sizeof(sent);) {
		ssize_t count = read(to, received + done, sizeof(sent) - done);

		if (count < 0 && errno == EAGAIN)
			CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
		else
			done += OK(count);
	}
	CHECK(memcmp(sent, received, sizeof(sent)) == 0);
	CHECK_EQ(reap(writer), 0);
	OK(fcntl(to, F_SETFL, 0));
}

TEST(raw_terminal_loses_nothing_either_way)
{
	struct terminal terminal = make_terminal();

	CONFIGURE(terminal.slave, cfmakeraw(&settings));
	check_bulk_transfer(terminal.master, terminal.slave);
	check_bulk_transfer(terminal.slave, terminal.master);
}

TEST(flow_control_holds_output)
{
	struct terminal terminal = make_terminal();

	OK(fcntl(terminal.slave, F_SETFL, O_NONBLOCK));
	put_text(terminal.master, "\023a\n");
	await_readable(terminal.slave);
	CHECK_ERRNO(write(terminal.slave, "x", 1), EAGAIN);
	CHECK_EQ(events_now(terminal.master), POLLOUT);
	put_text(terminal.master, "\021");
	expect_screen(terminal.master, "a\r\n");
	OK(tcflow(terminal.slave, TCOOFF));
	CHECK_ERRNO(write(terminal.slave, "x", 1), EAGAIN);
	OK(tcflow(terminal.slave, TCOON));
	OK(tcflow(terminal.slave, TCIOFF));
	put_text(terminal.slave, "x");
	expect_screen(terminal.master, "\023x");
}

TEST(flush_drops_only_the_named_queue)
{
	struct terminal terminal = make_terminal();

	CONFIGURE(terminal.slave, settings.c_lflag &= ~ECHO);
	put_text(terminal.slave, "shown");
	put_text(terminal.master, "stale\n");
	await_readable(terminal.slave);
	OK(tcflush(terminal.slave, TCIFLUSH));
	put_text(terminal.master, "fresh\n");
	CHECK_STR(get_text(terminal.slave), "fresh\n");
	CHECK_STR(get_some(terminal.master, 2), "sh");
	OK(tcflush(terminal.master, TCIFLUSH));
	CHECK_EQ(bytes_queued(terminal.master), 0);
	CHECK_ERRNO(tcflush(terminal.slave, 9), EINVAL);
}

TEST(packet_mode_reports_changes_of_state)
{
	struct terminal terminal = make_terminal();
	char packet[8];

	OK(ioctl(terminal.master, TIOCPKT, &(int){ 1 }));
	put_text(terminal.slave, "a");
	CHECK_EQ(read(terminal.master, packet, sizeof(packet)), 2);
	CHECK(packet[0] == TIOCPKT_DATA && packet[1] == 'a');
	OK(tcflush(terminal.slave, TCIFLUSH));
	CONFIGURE(terminal.slave, settings.c_iflag &= ~IXON);
	CHECK_EQ(events_now(terminal.master), POLLIN | POLLOUT | POLLPRI);
	CHECK_EQ(read(terminal.master, packet, sizeof(packet)), 1);
	CHECK_EQ(packet[0], TIOCPKT_FLUSHREAD | TIOCPKT_NOSTOP);
}
