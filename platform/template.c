/*
 * exec() would unshare the descriptor table, so the template is a clone of the sentry that unmaps
 * everything. It runs only the stub's own code, under the filter that bounds every stub, and so
 * its word can be believed. So can a fresh stub's, until it first runs a guest.
 *
 * One stub is always being made ahead of need, so that a guest's execve() seldom waits for one.
 */
#include "platform/template.h"

#include <sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "platform/filter.h"
#include "platform/fpu.h"
#include "platform/names.h"

#define HOST_ADDRESS_END 0x7ffffffff000UL
#define LOWEST_MAPPING 0x10000UL /* the usual vm.mmap_min_addr */
#define RESERVED_SIZE (NAME_AREA_SIZE + 2 * STUB_WINDOW_SIZE)
#define TITLE_SIZE 256

extern const char stub_image_limit[];
guest_addr stub_window;

static struct platform_thread template;
static struct channel_page template_channel, spare_channel;
static guest_addr vdso_data; /* the pages below the vDSO's code, which it reads the time from */

/*
 * An execve() already gives a second core work, in freeing the old stub, so the next spare is not
 * ordered until the new program starts. That is too late when several come at once.
 */
#define EAGER_ORDERS 16
static unsigned eager_orders;
static bool has_spawned;

/* Creators take turns, in order. */
struct creator {
	struct list link;
	struct sleeper sleeper;
};
static DEFINE_LIST(creators);

static guest_addr first_channel(void)
{
	return stub_window + CHANNEL_SIZE;
}

static guest_addr name_area(void)
{
	return stub_window - NAME_AREA_SIZE;
}

static guest_addr title_address(void)
{
	return first_channel() - PAGE_SIZE;
}

/* The host refuses this advice for the vDSO and its data, which finds their ends without /proc. */
static bool is_special_page(guest_addr page)
{
	return madvise((void *)page, PAGE_SIZE, MADV_DODUMP) && errno == EINVAL;
}

static void find_vdso(void)
{
	vdso_data = platform_info.vdso = platform_info.vdso_end = getauxval(AT_SYSINFO_EHDR);
	if (!platform_info.vdso)
		return;
	while (is_special_page(vdso_data - PAGE_SIZE))
		vdso_data -= PAGE_SIZE;
	while (is_special_page(platform_info.vdso_end))
		platform_info.vdso_end += PAGE_SIZE;
}

static void add_call(struct channel_page *channel, struct host_call call)
{
	channel->shared->steps[channel->shared->step_count++] = step_for(call);
}

static void add_filter(struct channel_page *channel, size_t offset,
		       size_t (*write_filter)(struct sock_filter *), unsigned flags)
{
	struct sock_fprog *program = (struct sock_fprog *)&channel->shared->data[offset];
	guest_addr address = channel->address + offsetof(struct channel, data) + offset;

	program->len = write_filter((struct sock_filter *)(program + 1));
	program->filter = (struct sock_filter *)(address + sizeof(*program));
	add_call(channel,
		 (struct host_call){ SYS_seccomp, { SECCOMP_SET_MODE_FILTER, flags, address } });
}

static void add_unmap(guest_addr start, guest_addr end)
{
	if (start < end)
		add_call(&template_channel,
			 (struct host_call){ SYS_munmap, { start, end - start } });
}

static void write_first_order(void)
{
	struct channel *shared = template_channel.shared;
	guest_addr window_end = first_channel() + CHANNEL_SIZE;

	memcpy(shared->data, fpu_initial_state(), platform_info.fpu_size);
	shared->steps[shared->step_count++] =
		(struct stub_step){ STEP_LOAD_FPU, .arguments = { 0, platform_info.fpu_features } };
	if (vdso_data > stub_window) {
		add_unmap(0, name_area());
		add_unmap(window_end, vdso_data);
		add_unmap(platform_info.vdso_end, HOST_ADDRESS_END);
	} else {
		add_unmap(0, vdso_data);
		add_unmap(platform_info.vdso_end, name_area());
		add_unmap(window_end, HOST_ADDRESS_END);
	}
	add_filter(&template_channel, PLATFORM_FPU_MAX, filter_write_bounds, 0);
	shared->ending = END_REPLY;
	channel_post(shared);
}

static bool catch_guest_signals(void)
{
	static const int caught[] = { SIGSYS, SIGSEGV, SIGBUS,		SIGFPE,
				      SIGILL, SIGTRAP, STUB_KICK_SIGNAL };
	/* Nothing is blocked in a handler, since the stub leaves most of them without returning. */
	const struct signal_action action = { stub_address(signal_handler),
					      SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART |
						      SA_RESTORER,
					      stub_address(signal_return) };
	const uint64_t nothing = 0;

	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		if (syscall(SYS_rt_sigaction, caught[i], &action, NULL, sizeof(action.mask)))
			return false;
	return !syscall(SYS_sigaltstack, &template_channel.shared->signal_stack, NULL) &&
	       !syscall(SYS_rt_sigprocmask, SIG_SETMASK, &nothing, NULL, sizeof(nothing));
}

static bool map_window(void)
{
	size_t size = stub_image_limit - (const char *)&stub_image;
	void *code = (void *)stub_window, *channel = (void *)first_channel();

	if (mprotect(code, size, PROT_READ | PROT_WRITE))
		return false;
	memcpy(code, &stub_image, size);
	return !mprotect(code, size, PROT_READ | PROT_EXEC) &&
	       mmap(channel, CHANNEL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		    channel_file, template_channel.offset) == channel &&
	       !madvise(channel, CHANNEL_SIZE, MADV_DONTFORK);
}

/*
 * Points the host's idea of the command line at a page that the sentry can fill in. A host without
 * checkpoint support refuses, and then shows every stub by the template's name.
 */
static bool map_title(void)
{
	guest_addr start = title_address(), end = start + TITLE_SIZE;
	struct prctl_mm_map map = { .start_code = stub_window,
				    .end_code = start,
				    .start_data = start,
				    .end_data = start,
				    .start_brk = start,
				    .brk = start,
				    .start_stack = start,
				    .arg_start = start,
				    .arg_end = end,
				    .env_start = end,
				    .env_end = end,
				    .exe_fd = -1 };

	prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map), 0);
	return !mprotect((void *)start, PAGE_SIZE, PROT_READ | PROT_WRITE);
}

void platform_set_title(struct platform_thread *thread, const char *arguments, size_t size)
{
	char title[TITLE_SIZE] = "";

	for (size_t i = 0; i + 1 < min(size, sizeof(title) - 1); i++)
		title[i] = arguments[i] ?: ' ';
	/* When the last byte is not a NUL, the host stops at the first that is. */
	title[sizeof(title) - 1] = ' ';
	process_vm_writev(thread->pid, &(struct iovec){ title, sizeof(title) }, 1,
			  &(struct iovec){ (void *)title_address(), sizeof(title) }, 1, 0);
}

/* The host would go on writing to the C library's rseq area, which is about to be unmapped. */
static bool leave_rseq(void)
{
	void *area = (char *)__builtin_thread_pointer() + __rseq_offset;

	return !__rseq_size || !syscall(SYS_rseq, area, max_t(unsigned, __rseq_size, 32),
					RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
}

static _Noreturn void become_template(void)
{
	if (map_window() && map_title() && catch_guest_signals() && leave_rseq() &&
	    !setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) &&
	    !prctl(PR_SET_NAME, "picket-guest") && !prctl(PR_SET_PDEATHSIG, SIGKILL) &&
	    !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		((void (*)(guest_addr))stub_address(start))(first_channel());
	log_error("cannot set up the stub's template: %m");
	_exit(1);
}

int template_init(void)
{
	char *reserved = mmap(NULL, RESERVED_SIZE, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (reserved == MAP_FAILED)
		return -errno;
	stub_window = align_up((guest_addr)reserved + NAME_AREA_SIZE, STUB_WINDOW_SIZE);
	names_init(name_area());
	find_vdso();
	platform_info.guest_start = LOWEST_MAPPING;
	platform_info.guest_end = vdso_data ? min(vdso_data, name_area()) : name_area();
	platform_info.patched_entry = stub_address(patched_entry);

	int error = channels_init() ?: channel_create(&template_channel, first_channel()) ?: thread_init(&template, NULL);

	if (error)
		return error;
	write_first_order();

	pid_t pid = host_result(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));

	if (pid == 0)
		become_template();
	munmap(reserved, RESERVED_SIZE);
	return pid < 0 ? pid : thread_adopt(&template, pid);
}

/* Gives the result of the order's last step. */
static long await_reply(struct platform_thread *thread, struct channel *shared)
{
	for (int error = -EINTR; error;) {
		if (thread->halted)
			return -ENOMEM;
		thread_wait_begin(thread);
		error = channel_await(shared, NO_DEADLINE);
		thread_wait_end(thread);
	}
	return shared->result;
}

/* The template does not need the lock, and may well take this core. */
static int order_spare(void)
{
	struct channel *shared = template_channel.shared;
	int error = channel_create(&spare_channel, first_channel());

	if (error)
		return error;
	if (platform_info.kind != PLATFORM_PTRACE)
		add_filter(&spare_channel, 0, filter_write_grants,
			   SECCOMP_FILTER_FLAG_NEW_LISTENER |
				   SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
	spare_channel.shared->ending = END_REPLY;
	channel_post(spare_channel.shared);

	shared->steps[0] = clone_step(false, &spare_channel);
	shared->step_count = 1;
	kernel_unlock();
	channel_post(shared);
	kernel_lock();
	return 0;
}

static int await_template(void)
{
	static int state = 1;

	if (state > 0) {
		state = await_reply(&template, template_channel.shared);
		if (state < 0)
			log_error("the stub's template did not start: %s", strerror(-state));
	}
	return state;
}

/* The listener of a stub that has died is in the sentry's table all the same. */
static void close_listener(const struct channel *shared)
{
	if (platform_info.kind != PLATFORM_PTRACE && shared->to_sentry == MAILBOX_POSTED &&
	    shared->result >= 0)
		close(shared->result);
}

static bool reap_if_dead(pid_t pid)
{
	siginfo_t info = { 0 };

	return !waitid(P_PID, pid, &info, WEXITED | WNOHANG) && info.si_pid;
}

/* May block. Gives the pid of a living spare and its channel, or -errno and no channel. */
static long await_spare(struct channel_page *channel)
{
	int error = spare_channel.shared ? 0 : await_template() ?: order_spare();

	if (error)
		return error;

	long pid = await_reply(&template, template_channel.shared);

	*channel = spare_channel;
	spare_channel.shared = NULL;
	if (pid >= 0 && !reap_if_dead(pid))
		return pid;
	if (pid >= 0)
		close_listener(channel->shared);
	/* It cannot be recycled: a template that has died may have left a spare waiting on it. */
	channel_destroy(channel);
	return pid < 0 ? pid : -ENOMEM;
}

static int take_spare(struct platform_thread *thread, struct channel_page *channel)
{
	bool ordered_ahead = spare_channel.shared;

	if (!ordered_ahead && has_spawned)
		eager_orders = EAGER_ORDERS;
	has_spawned = true;

	long pid = await_spare(channel);

	/* The host may have refused or killed that one in a shortage that is long over. */
	if (pid < 0 && ordered_ahead)
		pid = await_spare(channel);
	if (pid < 0)
		return pid;

	int error = thread_adopt(thread, pid);

	if (error) {
		thread_kill_and_wait(thread);
		close_listener(channel->shared);
	}
	if (eager_orders) {
		eager_orders--;
		order_spare();
	}
	return error;
}

void platform_prepare_spare(void)
{
	if (!spare_channel.shared && list_empty(&creators))
		order_spare();
}

int template_spawn(struct platform_thread *thread, struct channel_page *channel)
{
	struct creator creator = { 0 };

	list_append(&creators, &creator.link);
	while (creators.next != &creator.link)
		sleeper_sleep(&creator.sleeper, NO_DEADLINE);

	int error = take_spare(thread, channel);

	list_remove(&creator.link);
	if (!list_empty(&creators))
		sleeper_wake(&list_first(&creators, struct creator, link)->sleeper);
	return error ?: await_reply(thread, channel->shared);
}
