#include "sentry/boot/control.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/poller.h"
#include "sentry/boot/entrant.h"
#include "sentry/boot/filesystems.h"
#include "sentry/fs/host/terms.h"
#include "sentry/kernel.h"
#include "sentry/net/net.h"
#include "sentry/profile.h"
#include "sentry/signal/signal.h"
#include "sentry/task/run.h"
#include "sentry/tty/tty.h"

void control_set_limits(const struct boot_limits *limits)
{
	kernel.memory_limit = limits->memory;
	kernel.pids_limit = limits->pids;
	kernel.cpu_quota_us = limits->cpu_quota_us;
	kernel.cpu_period_us = limits->cpu_period_us;
}

static void signal_from_terminal(struct process *process, int signo)
{
	struct tty *tty = entrant_terminal(process->pid);

	if (tty && (signo == SIGHUP || signo == SIGINT || signo == SIGQUIT || signo == SIGTSTP ||
		    signo == SIGWINCH))
		tty_host_signal(tty, signo);
	else
		signal_send_group(process->group->id, signo);
}

static void signal_one_of_many(struct process *process, int signo)
{
	signal_send_external(process, signo);
	signal_note_broadcast(process, signo);
}

static void signal_tree(pid_t origin, int signo)
{
	for_each_process(process)
		if (process->origin == origin && signal_is_valid(signo))
			signal_one_of_many(process, signo);
}

static void deliver_signal(const struct control_request *head)
{
	struct process *target = process_find(head->pid);

	if (!target || !signal_is_valid(head->signal))
		return;
	if (target->pid == INIT_PID && entrant_init_is_idle() &&
	    (head->signal == SIGTERM || head->signal == SIGINT || head->signal == SIGHUP))
		_exit(STATUS_SIGNALLED + head->signal);
	if (head->kind == CONTROL_SIGNAL)
		signal_send_external(target, head->signal);
	else if (head->kind == CONTROL_TERMINAL_SIGNAL)
		signal_from_terminal(target, head->signal);
	else
		for_each_process(process)
			signal_one_of_many(process, head->signal);
}

static bool describe_process(const struct process *process, struct control_reply *reply)
{
	struct task *task = list_first(&process->threads, struct task, link);

	if (!task || !task->thread)
		return false;
	reply->kind = CONTROL_PROCESS;
	reply->value = process->pid;
	reply->parent = process_parent_pid(process);
	reply->uid = (int32_t)task->cred->euid;
	reply->stub_pid = platform_thread_host_pid(task->thread);
	snprintf(reply->text, sizeof(reply->text), "%s", process->leader->name);
	return true;
}

/* May block. */
static bool send_slowly(const struct request *request, const struct control_reply *reply)
{
	return unlocked_host_call(write(request->fds[CONTROL_FD_REPLY], reply, sizeof(*reply))) > 0;
}

/* Copies the list first, since the reader may be slow. */
static void list_processes(void *argument)
{
	scoped_request struct request *request = argument;
	scoped_free struct control_reply *replies =
		new_array(struct control_reply, kernel.task_count + 1);
	size_t count = 0;

	if (!replies) {
		request_fail(request, -ENOMEM, "cannot list processes");
		return;
	}
	for_each_process(process)
		count += count < kernel.task_count && describe_process(process, &replies[count]);
	replies[count++].kind = CONTROL_READY;
	for (size_t i = 0; i < count; i++)
		if (!send_slowly(request, &replies[i]))
			break;
}

/* A profile that runs already is reported from its own start, and left running. */
static void report_profile(void *argument)
{
	scoped_request struct request *request = argument;
	nanoseconds deadline = deadline_after(request->head.seconds * NS_PER_SECOND);
	struct control_reply reply = { .kind = CONTROL_LINE };
	scoped_text struct text report = { 0 };
	bool ours = !profile_running;
	struct sleeper sleeper = { 0 };

	if (profile_start()) {
		request_fail(request, -ENOMEM, "cannot start the profile");
		return;
	}
	while (sleeper_sleep(&sleeper, deadline))
		;
	if (!profile_running) {
		request_fail(request, 0,
			     "another `picket profile` ended this one; run one at a time");
		return;
	}
	profile_report(&report);
	if (ours)
		profile_stop();
	for (char *rest = report.bytes; rest && *rest;) {
		snprintf(reply.text, sizeof(reply.text), "%s", strsep(&rest, "\n"));
		send_slowly(request, &reply);
	}
	send_slowly(request, &(struct control_reply){ .kind = CONTROL_READY });
}

static void exec_process(void *request)
{
	entrant_exec(request);
}

/* Takes over the request. */
static void serve_on_worker(struct request *request, void (*serve)(void *request))
{
	int error = worker_run(serve, request);

	if (error) {
		request_fail(request, error, "the sandbox cannot start a thread");
		request_free(request);
	}
}

static void serve_request(struct poll_watch *watch, unsigned events)
{
	scoped_request struct request *request = request_receive();

	if (!request)
		return;
	switch (request->head.kind) {
	case CONTROL_START:
		request->fd_count = 0; /* it stays open */
		entrant_start_init();
		break;
	case CONTROL_SIGNAL:
	case CONTROL_SIGNAL_ALL:
	case CONTROL_TERMINAL_SIGNAL:
		deliver_signal(&request->head);
		break;
	case CONTROL_SIGNAL_TREE:
		signal_tree(request->head.pid, request->head.signal);
		break;
	case CONTROL_SET_LIMITS:
		control_set_limits(&request->head.limits);
		break;
	case CONTROL_PUBLISH:
		if (request->fd_count && net_publish(take_fd(&request->fds[0]), request->head.port))
			log_warning("cannot publish port %u", request->head.port);
		break;
	case CONTROL_EXEC:
		serve_on_worker(take(request), exec_process);
		break;
	case CONTROL_LIST:
		serve_on_worker(take(request), list_processes);
		break;
	case CONTROL_PROFILE:
		serve_on_worker(take(request), report_profile);
		break;
	default:
		log_warning("ignoring a control request of kind %u", request->head.kind);
	}
}

void control_boot_sandbox(void *argument)
{
	static struct poll_watch watch = { CONTROL_FD, serve_request };
	struct request *request = argument;
	const struct boot_sandbox *sandbox = request->description;

	if (!host_learn_terms()) {
		request_fail(request, 0,
			     "the sentry cannot learn the policy's terms from the gofer");
		_exit(EXIT_FAILURE);
	}
	if (boot_filesystems(request, sandbox) || entrant_create_init(request, sandbox))
		_exit(EXIT_FAILURE);
	if (poller_add(&watch, EPOLLIN)) {
		log_error("the sentry has no memory to listen for commands");
		_exit(EXIT_FAILURE);
	}
}
