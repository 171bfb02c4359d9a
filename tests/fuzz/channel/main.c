/*
 * The real seccomp platform against stubs that lie and race. An input has three parts: what the
 * servers ask of the platform, what the stubs do, and when a channel changes under a reader.
 */
#include <sys/mman.h>

#include "platform/fpu.h"
#include "platform/template.h"
#include "sentry/task/run.h"
#include "tests/fuzz/channel/channel.h"
#include "tests/fuzz/support/simulation/heap.h"
#include "tests/fuzz/support/simulation/scheduler.h"

#define SERVERS_MAX 6
#define CHANGES_MAX 30
#define PART_MAX 255

enum request {
	RUN,
	READ,
	READ_STRING,
	WRITE,
	WRITE_LATER,
	CHANGE_MAPPINGS,
	GET_FPU,
	SET_FPU,
	COMPARE_EXCHANGE,
	SETTLE,
	SET_SHORTCUTS,
	CLONE,
	CREATE,
	INTERRUPT,
	HALT,
	PREEMPT,
	FAIL_HEAP,
	RUN_WITH_SHORTCUTS,
	BURST, /* of calls, which changes how the two take turns */
	EXIT,
	REQUEST_LIMIT
};

static struct server {
	bool used, changing_space;
	struct platform_thread *thread;
	struct user_regs_struct regs;
} servers[SERVERS_MAX];
static struct fuzz_input requests;

static void serve(void *argument);

static uint8_t choose(unsigned count)
{
	return fuzz_take(&requests, uint8_t) % count;
}

static struct platform_event run_guest(struct server *server)
{
	struct platform_event event;

	platform_run(server->thread, &server->regs, &event);
	ensure(event.kind <= PLATFORM_DIED);
	if (event.kind == PLATFORM_DIED)
		ensure(server->thread->halted);
	if (event.kind == PLATFORM_FAULT)
		ensure(BIT(event.fault.signo) &
		       (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP)));
	return event;
}

static void run_with_shortcuts(struct server *server)
{
	static const uint8_t content[FORECAST_CONTENT_MAX];
	static const struct signal_action actions[SIGNAL_MAX];
	struct signal_change changes[SIGNAL_BACKLOG_CHANGES];
	struct forecast forecast = { choose(16) };

	forecast.content_length = FORECAST_CONTENT_MAX >> choose(17);
	platform_forecast(server->thread, &forecast, content);
	platform_open_signals(server->thread, 0, actions);

	struct forecast_use use = run_guest(server).forecast_use;

	ensure(use.position <= forecast.content_length);
	ensure(!use.reads || forecast.kinds & FORECAST_CONTENT);
	ensure(platform_close_signals(server->thread, changes) <= ARRAY_SIZE(changes));
}

static void copy(struct platform_thread *thread, enum request request)
{
	guest_addr address = GUEST_START + hostile_value(&requests);
	size_t size = hostile_value(&requests) % (2 * CHANNEL_SIZE), done;
	scoped_free char *buffer = heap_allocate(size);

	if (request == READ)
		done = platform_read(thread, buffer, address, size);
	else if (request == READ_STRING)
		done = platform_read_string(thread, buffer, address, size);
	else if (request == WRITE)
		done = platform_write(thread, address, buffer, size);
	else
		done = platform_write_later(thread, address, buffer, size);
	ensure(done <= size);
}

static void change_mappings(struct platform_thread *thread)
{
	struct platform_change changes[CHANGES_MAX];
	size_t count = 1 + choose(CHANGES_MAX), done;
	uint8_t kind = choose(256);
	scoped_host_fd struct host_fd *file = kind & 1 ? host_fd_adopt(dup(channel_file)) : NULL;

	for (size_t i = 0; i < count; i++)
		changes[i] = (struct platform_change){ (kind / 4 + i) % (PLATFORM_SYNC + 1),
						       GUEST_START + i * PAGE_SIZE,
						       PAGE_SIZE,
						       .file = file,
						       .new_start = GUEST_START,
						       .certain = kind & 2 };

	int error = platform_change_mappings(thread, changes, count, &done);

	ensure(error <= 0 && error >= -MAX_ERRNO && (error ? done < count : done == count));
}

static void start_server(struct platform_thread *parent, bool share_space)
{
	struct server *server = servers;

	while (server->used)
		if (++server == servers + SERVERS_MAX)
			return;
	*server = (struct server){ .used = true };

	struct platform_thread *thread = parent ? platform_thread_clone(parent, share_space, server)
						: platform_thread_create(server);

	server->used = !is_err(thread) && worker_run(serve, server) == 0;
	if (server->used)
		server->thread = thread;
	else if (!is_err(thread))
		platform_thread_destroy(thread, NULL);
}

/* The sentry makes one change to a space at a time. */
static void change_space(struct server *server, enum request request)
{
	for (struct server *other = servers; other < servers + SERVERS_MAX; other++)
		if (other->changing_space && other->thread->space == server->thread->space)
			return;
	server->changing_space = true;
	if (request == CLONE)
		start_server(server->thread, choose(2));
	else
		change_mappings(server->thread);
	server->changing_space = false;
}

static void use_fpu(struct platform_thread *thread, bool set_again)
{
	scoped_free void *state = heap_allocate(platform_info.fpu_size);

	if (platform_get_fpu(thread, state) == 0 && set_again)
		platform_set_fpu(thread, state);
}

static void carry_out(struct server *server, enum request request)
{
	struct platform_thread *thread = server->thread;

	switch (request) {
	case RUN:
	case BURST:
		for (int i = request == BURST ? choose(64) : 0; i >= 0; i--)
			run_guest(server);
		break;
	case RUN_WITH_SHORTCUTS:
		run_with_shortcuts(server);
		break;
	case READ:
	case READ_STRING:
	case WRITE:
	case WRITE_LATER:
		copy(thread, request);
		break;
	case CHANGE_MAPPINGS:
	case CLONE:
		change_space(server, request);
		break;
	case GET_FPU:
		use_fpu(thread, choose(2));
		break;
	case SET_FPU:
		platform_set_fpu(thread, NULL);
		break;
	case COMPARE_EXCHANGE:
		platform_compare_exchange(thread, GUEST_START, &(uint32_t){ 0 }, 1);
		break;
	case SETTLE:
		platform_settle(thread);
		break;
	case SET_SHORTCUTS:
		platform_set_shortcuts(thread, choose(256), &(struct platform_identity){ 1 });
		break;
	case CREATE:
		start_server(NULL, false);
		break;
	case INTERRUPT:
	case HALT:
		thread = servers[choose(SERVERS_MAX)].thread;
		if (thread)
			(request == HALT ? platform_halt : platform_interrupt)(thread);
		break;
	case PREEMPT:
		scheduler_preempt_after(choose(8));
		break;
	case FAIL_HEAP:
		heap_fail_after(choose(8));
		break;
	default:
		break;
	}
}

static void serve(void *argument)
{
	struct server *server = argument;
	enum request request;
	struct rusage usage;

	while (requests.size && (request = choose(REQUEST_LIMIT)) != EXIT)
		carry_out(server, request);
	platform_thread_destroy(take(server->thread), choose(2) ? &usage : NULL);
	server->used = false;
}

static struct fuzz_input take_part(struct fuzz_input *input)
{
	size_t wanted = fuzz_take(input, uint8_t);
	struct fuzz_input part = { input->data, min(wanted, input->size) };

	input->data += part.size;
	input->size -= part.size;
	return part;
}

static void reset(struct fuzz_input input)
{
	requests = take_part(&input);
	race_reset(take_part(&input));
	stub_reset(input);
	grants_reset();
	host_reset();
}

static void run_once(const uint8_t *data, size_t size)
{
	reset((struct fuzz_input){ data, size });
	scheduler_begin();
	start_server(NULL, false);
	while (scheduler_can_run_others())
		scheduler_run_others();
	/* Otherwise one sleeps with nobody left to wake it. */
	for (struct server *server = servers; server < servers + SERVERS_MAX; server++)
		ensure(!server->used);
	host_report_deaths();
	heap_fail_after(0);
	scheduler_end();
	reset((struct fuzz_input){ data, 0 });
}

static void run(const uint8_t *data, size_t size)
{
	heap_check_run(run_once, data, size);
}

static void thread_died(void *owner)
{
	ensure(((struct server *)owner)->used);
}

static void set_up(void)
{
	stub_window = platform_info.guest_end = GUEST_END;
	platform_info.guest_start = GUEST_START;
	platform_info.kind = PLATFORM_SECCOMP;
	platform_options.thread_died = thread_died;
	platform_ops = &seccomp_ops;
	platform_ops->init();
	ensure(fpu_init() && !threads_init() && !channels_init());
	host_init();
}

/* Each request before and after a syscall, with honest stubs and room for their choices. */
static void seed(void)
{
	for (int request = 0; request < REQUEST_LIMIT; request++) {
		for (uint8_t argument = 0; argument < 4; argument++) {
			uint8_t bytes[128] = { 20, request, argument, argument, 2,
					       0,  RUN,	    request,  argument, argument,
					       2,  0,	    RUN,      [21] = 30 };

			fuzz_add_seed(bytes, sizeof(bytes));
		}
	}
}

const struct fuzz_target fuzz_target = {
	.set_up = set_up,
	.seed = seed,
	.run = run,
	.max_size = 4 * PART_MAX,
	.brief_runs = 20000,
	.checks_leaks = true,
};
