#include "sentry/boot/entrant.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/poller.h"
#include "sentry/boot/home.h"
#include "sentry/boot/idle.h"
#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/host/host.h"
#include "sentry/profile.h"
#include "sentry/signal/action.h"
#include "sentry/task/spawn.h"
#include "sentry/trace/seccomp.h"
#include "sentry/tty/tty.h"

struct entrant {
	struct list link;
	struct process *process; /* lives at least as long as this */
	struct tty *tty;
	struct poll_watch caller; /* where the exit is reported; fd is -1 if nobody waits */
};

/* A process that is ready to run, with what its launch needs. */
struct preparation {
	struct request *request;
	struct spawn_spec spec;
	char **arguments, **environment, *home, *program;
	struct task *task;
	struct entrant *entrant;
	bool launched;
};

static DEFINE_LIST(entrants);
static struct preparation *waiting_init;
static struct sock_fprog profile; /* the container's seccomp filter, which every entrant gets */

static void preparation_free(struct preparation *preparation)
{
	if (preparation->task && !preparation->launched)
		process_discard(preparation->task);
	task_put(preparation->task);
	cred_put(preparation->spec.cred);
	request_free(preparation->request);
	free(preparation->arguments);
	free(preparation->environment);
	free(preparation->home);
	free(preparation->program);
	free(preparation);
}

DEFINE_CLEANUP(struct preparation, preparation_free)
#define scoped_preparation scoped(preparation_free)

static void report_exit(struct entrant *entrant, int status, int signo)
{
	struct usage usage = process_usage(entrant->process);

	usage_add(&usage, &entrant->process->children_usage);

	struct control_reply reply = {
		.kind = CONTROL_EXITED,
		.value = status,
		.signal = signo,
		.cpu_ms = (usage.user_time + usage.system_time) / NS_PER_MS,
		.peak_resident_kib = usage.peak_resident_kib,
	};

	request_send(entrant->caller.fd, &reply);
}

static void entrant_exited(void *argument, int wait_status)
{
	struct entrant *entrant = argument;
	int status = WIFSIGNALED(wait_status) ? STATUS_SIGNALLED + WTERMSIG(wait_status)
					      : WEXITSTATUS(wait_status);

	if (entrant->process->pid == INIT_PID) {
		profile_log();
		_exit(status);
	}
	if (entrant->caller.fd >= 0) {
		report_exit(entrant, status, WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0);
		idle_command_ended();
		poller_remove(&entrant->caller);
		close(entrant->caller.fd);
	}
	if (entrant->tty)
		tty_put(entrant->tty);
	list_remove(&entrant->link);
	free(entrant);
}

/* The proxy stands for the process, so killing one kills the other. */
static void caller_hung_up(struct poll_watch *watch, unsigned events)
{
	char byte;

	if (recv(watch->fd, &byte, sizeof(byte), MSG_DONTWAIT) == 0 || errno == ECONNRESET)
		signal_send_external(container_of(watch, struct entrant, caller)->process, SIGKILL);
}

static struct cred *make_cred(const struct request *request, const struct boot_process *process)
{
	const struct boot_identity *identity = &process->identity;
	scoped_cred struct cred *cred = cred_new();

	if (!cred || cred_set_groups(cred, request_bytes(request, process->groups),
				     process->groups.size / sizeof(gid_t)))
		return NULL;
	cred->uid = cred->euid = cred->suid = cred->fsuid = identity->uid;
	cred->gid = cred->egid = cred->sgid = cred->fsgid = identity->gid;
	cred->bounding = identity->bounding;
	cred->permitted = identity->permitted;
	cred->effective = identity->effective & identity->permitted;
	cred->inheritable = identity->inheritable;
	cred->ambient = identity->ambient & identity->permitted & identity->inheritable;
	return take(cred);
}

static int fill_spec(struct preparation *preparation, const struct boot_process *process)
{
	const struct boot_identity *identity = &process->identity;
	const struct request *request = preparation->request;
	struct spawn_spec *spec = &preparation->spec;

	spec->arguments = preparation->arguments = request_strings(request, process->arguments);
	spec->environment = preparation->environment =
		request_strings(request, process->environment);
	spec->directory = request_string(request, process->directory);
	spec->cred = make_cred(request, process);
	spec->no_new_privileges = identity->no_new_privileges;
	spec->oom_score_adjustment = identity->oom_score_adjustment;
	spec->on_exit = entrant_exited;
	process_default_rlimits(spec->rlimits);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		if (identity->rlimits_given & BIT(resource))
			spec->rlimits[resource] = identity->rlimits[resource];

	struct rlimit *files = &spec->rlimits[RLIMIT_NOFILE];

	files->rlim_max = min_t(rlim_t, files->rlim_max, FD_LIMIT_MAX);
	files->rlim_cur = min(files->rlim_cur, files->rlim_max);
	return spec->arguments && spec->environment && spec->cred ? 0 : -ENOMEM;
}

static int spawn(struct preparation *preparation, mode_t umask)
{
	scoped_free struct entrant *entrant = new_object(struct entrant);
	struct fs_context *fs = entrant ? fs_context_new() : NULL;

	if (!fs)
		return -ENOMEM;
	fs->umask = umask;
	preparation->spec.argument = entrant;

	struct task *task = process_spawn(&preparation->spec, fs);

	if (is_err(task))
		return ptr_err(task);
	entrant->process = task->process;
	entrant->caller = (struct poll_watch){ .fd = -1, .ready = caller_hung_up };
	list_append(&entrants, &entrant->link);
	preparation->task = task;
	preparation->entrant = take(entrant);
	return profile.len ? guest_filter_add(task, profile.filter, profile.len) : 0;
}

/* Takes over the host descriptor. */
static struct file *import_file(struct task *task, int fd, bool terminal)
{
	scoped_file struct file *file =
		host_file_import(task, fd, task->cred->uid, task->cred->gid);

	return is_err(file) || !terminal ? take(file)
					 : tty_open_host(task, file, fd, task->cred->uid);
}

static int give_descriptors(struct preparation *preparation, unsigned terminal_fds)
{
	struct request *request = preparation->request;
	struct task *task = preparation->task;
	int first_terminal = -1;

	for (int fd = 0; CONTROL_FD_GUEST + (size_t)fd < request->fd_count; fd++) {
		bool terminal = fd <= STDERR_FILENO && terminal_fds & BIT(fd);
		scoped_file struct file *file =
			terminal && first_terminal >= 0
				? fd_get(task->files, first_terminal)
				: import_file(task, take_fd(&request->fds[CONTROL_FD_GUEST + fd]),
					      terminal);
		int error = is_err(file) ? ptr_err(file) : fd_replace(task->files, fd, file, false);

		if (error < 0)
			return request_fail(request, error, "cannot pass on descriptor %d%s", fd,
					    terminal ? " (a terminal needs devpts at /dev/pts)"
						     : "");
		if (terminal && first_terminal < 0) {
			first_terminal = fd;
			preparation->entrant->tty = tty_get(tty_of_file(file));
			tty_attach(preparation->entrant->tty, task->process);
		}
	}
	return 0;
}

static int ensure_home(struct preparation *preparation)
{
	size_t at = 0, prefix = strlen("HOME=");

	while (preparation->environment[at] &&
	       strncmp(preparation->environment[at], "HOME=", prefix) != 0)
		at++;
	if (!preparation->environment[at]) {
		char **longer = reallocarray(preparation->environment, at + 2, sizeof(*longer));

		if (!longer)
			return -ENOMEM;
		preparation->spec.environment = preparation->environment = longer;
		longer[at + 1] = NULL;
	} else if (preparation->environment[at][prefix]) {
		return 0;
	}
	preparation->environment[at] = preparation->home = home_variable(preparation->task);
	return preparation->home ? 0 : -ENOMEM;
}

static int find_program(struct preparation *preparation)
{
	scoped_text struct text problem = { 0 };
	char *program = process_find_program(preparation->task, &preparation->spec, &problem);

	if (is_err(program))
		return request_fail(preparation->request, 0, "%s",
				    problem.bytes ?: "out of memory");
	preparation->program = program;
	return 0;
}

/* Takes over the request. Gives NULL once it has answered it. */
static struct preparation *prepare(struct request *request, const struct boot_process *process)
{
	scoped_preparation struct preparation *preparation = new_object(struct preparation);
	int error;

	if (!preparation) {
		request_fail(request, -ENOMEM, "cannot start a process");
		request_free(request);
		return NULL;
	}
	preparation->request = request;
	if ((error = fill_spec(preparation, process)) ||
	    (error = spawn(preparation, process->identity.umask)) ||
	    (error = ensure_home(preparation))) {
		request_fail(request, error, "cannot start a process");
		return NULL;
	}
	if (give_descriptors(preparation, process->terminal_fds) ||
	    ((preparation->arguments[0] || preparation->task->tid != INIT_PID) &&
	     find_program(preparation)))
		return NULL;
	return take(preparation);
}

static int launch(struct preparation *preparation)
{
	int error = process_launch(preparation->task, &preparation->spec, preparation->program);

	preparation->launched = !error;
	return error;
}

/* It never runs, so it ignores SIGCHLD to have the orphans that it inherits reaped. */
static void make_idle(struct task *init)
{
	struct signal_action ignore = { .handler = (guest_addr)SIG_IGN }, old;

	signal_change_action(init->process, SIGCHLD, &ignore, &old);
	snprintf(init->name, sizeof(init->name), "picket-init");
}

bool entrant_init_is_idle(void)
{
	return waiting_init && !waiting_init->program;
}

int entrant_create_init(struct request *request, const struct boot_sandbox *sandbox)
{
	profile.len = sandbox->seccomp.size / sizeof(*profile.filter);
	profile.filter = profile.len ? malloc(sandbox->seccomp.size) : NULL;
	if (profile.filter)
		memcpy(profile.filter, request_bytes(request, sandbox->seccomp),
		       sandbox->seccomp.size);
	else if (profile.len)
		return request_fail(request, -ENOMEM, "cannot apply linux.seccomp");
	waiting_init = prepare(request, &sandbox->process);
	if (!waiting_init)
		return -1;
	if (entrant_init_is_idle())
		make_idle(waiting_init->task);
	else
		waiting_init->task->process->signals.mortal = sandbox->options.ordinary_init;
	idle_set_timeout(sandbox->idle_seconds);
	request_reply(request->fds[CONTROL_FD_REPLY], CONTROL_READY, INIT_PID);
	return 0;
}

void entrant_start_init(void)
{
	scoped_preparation struct preparation *init =
		entrant_init_is_idle() ? NULL : take(waiting_init);
	int error = init ? launch(init) : 0;

	if (error) {
		log_error("cannot start %s: %s", init->program, strerrordesc_np(-error));
		_exit(EXIT_FAILURE);
	}
}

void entrant_exec(struct request *request)
{
	const struct boot_process *process = request_load(request, sizeof(*process));

	if (!process) {
		request_fail(request, -ENOMEM, "cannot start a process");
		request_free(request);
		return;
	}

	scoped_preparation struct preparation *preparation = prepare(request, process);
	int error = preparation ? launch(preparation) : 0;

	if (error)
		request_fail(request, error, "cannot start %s", preparation->program);
	if (error || !preparation)
		return;

	/* It cannot have run yet, since the kernel lock is held. */
	struct entrant *entrant = preparation->entrant;

	entrant->caller.fd = take_fd(&request->fds[CONTROL_FD_REPLY]);
	idle_command_began();
	request_reply(entrant->caller.fd, CONTROL_READY, entrant->process->pid);
	if (poller_add(&entrant->caller, EPOLLRDHUP | EPOLLET)) {
		log_error("no memory to watch the caller of process %d", entrant->process->pid);
		signal_send_external(entrant->process, SIGKILL);
	}
}

struct tty *entrant_terminal(pid_t pid)
{
	list_for_each(struct entrant, entrant, &entrants, link)
		if (entrant->process->pid == pid)
			return entrant->tty;
	return NULL;
}
