/*
 * The host's side, which tells the truth. It aborts if the sentry signals a pid that it no longer
 * owns, waits for a stub that may never end, or copies outside the guest's addresses.
 */
#include <fcntl.h>
#include <poll.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/futex.h"
#include "platform/template.h"
#include "tests/fuzz/channel/channel.h"
#include "tests/fuzz/support/simulation/scheduler.h"

#define FIRST_PID 100

struct stub stubs[PROCESSES_MAX];
static int null_fd;

void host_init(void)
{
	null_fd = open("/dev/null", O_RDONLY);
	ensure(null_fd >= 0);
}

void host_reset(void)
{
	for_each_stub(stub) ensure(!"a stub is left behind");
}

/* Pids are reused at once. */
struct stub *host_new_stub(struct stub *parent)
{
	for (struct stub *stub = stubs; stub < stubs + PROCESSES_MAX; stub++) {
		if (stub->pid)
			continue;
		*stub = (struct stub){ FIRST_PID + (stub - stubs), parent ? parent->group : 1,
				       parent ?: stub, .listener = parent ? parent->listener : -1,
				       .pidfd = -1 };
		return stub;
	}
	return NULL;
}

static struct stub *find_stub(pid_t pid)
{
	for_each_stub(stub) if (stub->pid == pid) return stub;
	return NULL;
}

static struct stub *own_stub(pid_t pid)
{
	ensure(find_stub(pid));
	return find_stub(pid);
}

static int fail(int error)
{
	errno = error;
	return -1;
}

void host_report_deaths(void)
{
	for_each_stub(stub) if (stub->dead && stub->exit_watch)
		stub->exit_watch->ready(stub->exit_watch, EPOLLIN);
}

/* What happens while a server waits without the lock. */
static void let_others_run(void)
{
	kernel_lock();
	host_report_deaths();
	scheduler_pass_time(NS_PER_MS);
	kernel_unlock();
	scheduler_yield();
}

/* A fresh stub has run no guest code, so there is nothing to fuzz in how it is made. */
WRAPPER(int, template_spawn, struct platform_thread *thread, struct channel_page *channel)
{
	struct stub *stub =
		channel_create(channel, stub_window + CHANNEL_SIZE) ? NULL : host_new_stub(NULL);

	if (!stub)
		return -EAGAIN;
	ensure(thread_adopt(thread, stub->pid) == 0);
	return stub->listener = dup(null_fd);
}

WRAPPER(int, poller_add, struct poll_watch *watch, unsigned events)
{
	for_each_stub(stub) if (stub->pidfd == watch->fd) stub->exit_watch = watch;
	return 0;
}

WRAPPER(void, poller_remove, struct poll_watch *watch)
{
	for_each_stub(stub)
	{
		if (stub->exit_watch == watch) {
			stub->exit_watch = NULL;
			stub->pidfd = -1;
		}
	}
}

WRAPPER(int, kill, pid_t pid, int signo)
{
	own_stub(abs(pid));
	for_each_stub(stub) if (stub->pid == pid || stub->group == -pid) stub->dead |=
		signo == SIGKILL;
	return 0;
}

WRAPPER(int, tgkill, pid_t process, pid_t thread, int signo)
{
	return 0;
}

WRAPPER(int, setpgid, pid_t pid, pid_t group)
{
	own_stub(pid)->group = group;
	return 0;
}

WRAPPER(pid_t, getpgid, pid_t pid)
{
	return find_stub(pid) ? find_stub(pid)->group : fail(ESRCH);
}

static long wait_for(idtype_t type, pid_t id, siginfo_t *info, int options)
{
	*info = (siginfo_t){ 0 };
	own_stub(id);
	for_each_stub(stub)
	{
		if ((type == P_PID ? stub->pid : stub->group) != id)
			continue;
		ensure(stub->dead || options & WNOHANG);
		info->si_pid = stub->dead ? stub->pid : 0;
		if (stub->dead && !(options & WNOWAIT))
			stub->pid = 0;
		return 0;
	}
	return fail(ECHILD);
}

static long wait_on_channel(uint32_t *mailbox)
{
	let_others_run();

	int error = stub_take_turn(container_of(mailbox, struct channel, to_sentry));

	return error ? fail(error) : 0;
}

/* In registers, so it does no harm that a caller passes fewer. */
WRAPPER(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
	if (!scheduler_is_active() || (number == SYS_futex && b & FUTEX_PRIVATE_FLAG))
		return __real_syscall(number, a, b, c, d, e, f);
	if (number == SYS_futex)
		return (int)b == FUTEX_WAKE ? 0 : wait_on_channel((uint32_t *)a);
	if (number == SYS_waitid)
		return wait_for(a, b, (siginfo_t *)c, d);
	ensure(number == SYS_pidfd_open);
	return own_stub(a)->pidfd = dup(null_fd);
}

static int receive(int listener, struct seccomp_notif *notification)
{
	let_others_run();

	struct stub *stub = stub_notify(listener);

	if (!stub)
		return fail(ENOENT);
	*notification = stub->notification;
	return 0;
}

static int answer(int listener, const struct seccomp_notif_resp *response)
{
	for_each_stub(stub)
	{
		if (stub->dead || stub->listener != listener ||
		    stub->notification.id != response->id)
			continue;
		if (response->flags & SECCOMP_USER_NOTIF_FLAG_CONTINUE)
			stub_call_let_through(stub);
		stub->notification.id = 0;
		return 0;
	}
	return fail(ENOENT);
}

WRAPPER(int, ioctl, int fd, unsigned long request, void *argument)
{
	if (request == SECCOMP_IOCTL_NOTIF_RECV)
		return receive(fd, argument);
	return request == SECCOMP_IOCTL_NOTIF_SEND ? answer(fd, argument) : 0;
}

WRAPPER(int, poll, struct pollfd *fds, nfds_t count, int timeout)
{
	fds->revents = POLLIN;
	return 1;
}

WRAPPER(int, sched_setaffinity, pid_t pid, size_t size, const cpu_set_t *cpus)
{
	return scheduler_is_active() ? 0 : __real_sched_setaffinity(pid, size, cpus);
}

WRAPPER(int, sched_yield, void)
{
	return scheduler_is_active() ? 0 : __real_sched_yield();
}

static ssize_t copy(pid_t pid, const struct iovec *remote)
{
	guest_addr start = (guest_addr)remote->iov_base;

	ensure(start < GUEST_END && remote->iov_len <= GUEST_END - start);
	return own_stub(pid)->dead ? fail(ESRCH) : (ssize_t)remote->iov_len;
}

WRAPPER(ssize_t, process_vm_readv, pid_t pid, const struct iovec *local, size_t local_count,
	const struct iovec *remote, size_t remote_count, unsigned long flags)
{
	memset(local->iov_base, 1, local->iov_len);
	return copy(pid, remote);
}

WRAPPER(ssize_t, process_vm_writev, pid_t pid, const struct iovec *local, size_t local_count,
	const struct iovec *remote, size_t remote_count, unsigned long flags)
{
	ensure(!__asan_region_is_poisoned(local->iov_base, local->iov_len));
	return copy(pid, remote);
}
