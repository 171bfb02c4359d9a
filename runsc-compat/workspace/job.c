#include "runsc-compat/workspace/job.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/control.h"
#include "runsc-compat/relay.h"

#define RESULT_VERSION 1
/* A sandbox that is paused, or broken, will not confirm that it has killed a job. */
#define KILL_WAIT (3 * NS_PER_SECOND)

struct progress {
	struct job *job;
	int control, replies;
	pid_t pid; /* in the guest; 0 until it has started */
	nanoseconds deadline;
};

int status_for_failure(void)
{
	const char *message = failure_message();

	if (strncmp(message, "exec: ", strlen("exec: ")) != 0)
		return STATUS_PICKET_FAILED;
	return strstr(message, "not found") || strstr(message, "no such file") ? STATUS_NOT_FOUND
									       : STATUS_CANNOT_RUN;
}

void job_fail(struct job *job)
{
	job->status = status_for_failure();
	job->error = arena_printf("%s", failure_message());
	failure_clear();
}

static int start_captured(struct job *job, int control, const struct process_config *process)
{
	scoped_close int nothing = job->input ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
	scoped_close int output = capture_open(&job->output, job->capture_limit);
	scoped_close int errors = capture_open(&job->errors, job->capture_limit);
	struct stdio stdio = { .fds = { job->input ?: nothing, output, errors }, .count = 3 };

	return output < 0 || errors < 0 ? -1 : control_exec(control, process, &stdio);
}

/* Gives the socket on which the replies come. */
static int start(struct job *job, const struct sandbox *sandbox)
{
	struct process_config process = sandbox->process;

	process.arguments = (struct strings){ 0 };
	for (const char *const *argument = job->arguments; *argument; argument++)
		if (strings_add(&process.arguments, *argument))
			return -1;
	process.directory = job->directory ?: process.directory;
	return job->stdio ? control_exec(sandbox->control, &process, job->stdio)
			  : start_captured(job, sandbox->control, &process);
}

static bool was_stopped(const struct job *job)
{
	return job->timed_out || job->cancelled;
}

static void kill_tree(const struct progress *progress)
{
	struct control_request request = { .kind = CONTROL_SIGNAL_TREE,
					   .pid = progress->pid,
					   .signal = SIGKILL };

	if (progress->pid && control_notify(progress->control, request))
		failure_clear();
}

static void stop(struct progress *progress, bool *reason)
{
	*reason = true;
	progress->deadline = deadline_after(KILL_WAIT);
	kill_tree(progress);
}

static void take_signal(struct progress *progress)
{
	struct job *job = progress->job;
	struct signalfd_siginfo info;

	if (!job->signal_cancels)
		relay_one(job->signals, progress->control, progress->pid);
	else if (read(job->signals, &info, sizeof(info)) == sizeof(info) && !was_stopped(job) &&
		 (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT ||
		  info.ssi_signo == SIGHUP))
		stop(progress, &job->cancelled);
}

/* Gives 1 once the job has ended, 0, or -1. */
static int take_reply(struct progress *progress)
{
	struct job *job = progress->job;
	struct control_reply reply;

	if (reply_receive(progress->replies, "the sandbox", &reply))
		return -1;
	if (reply.kind != CONTROL_EXITED) {
		progress->pid = reply.value;
		return 0;
	}
	job->status = (uint8_t)reply.value;
	job->signal = reply.signal % NSIG;
	job->cpu_ms = reply.cpu_ms;
	job->peak_memory = reply.peak_resident_kib * 1024UL;
	return 1;
}

static int milliseconds_until(nanoseconds deadline)
{
	return min_t(nanoseconds, max(deadline - clock_now(), 0L) / NS_PER_MS + 1, INT_MAX);
}

static int follow(struct progress *progress)
{
	struct job *job = progress->job;

	for (;;) {
		struct pollfd events[] = {
			{ progress->replies, POLLIN },
			/* A signal to pass on waits until there is someone to get it. */
			{ progress->pid || job->signal_cancels ? job->signals : -1, POLLIN },
			{ job->output.pipe, POLLIN },
			{ job->errors.pipe, POLLIN },
		};

		poll(events, ARRAY_SIZE(events), milliseconds_until(progress->deadline));
		capture_read(&job->output);
		capture_read(&job->errors);

		int ended = events[0].revents ? take_reply(progress) : 0;

		if (ended)
			return min(ended, 0);
		if (events[0].revents && was_stopped(job))
			kill_tree(progress);
		if (events[1].revents)
			take_signal(progress);
		if (clock_now() < progress->deadline)
			continue;
		if (was_stopped(job))
			return fail("the sandbox does not answer; it may be paused");
		stop(progress, &job->timed_out);
	}
}

static uint64_t oom_kills(const struct sandbox *sandbox)
{
	return sandbox->container.cgroup.count ? cgroup_oom_kills(&sandbox->container.cgroup) : 0;
}

void job_run(struct job *job, const struct sandbox *sandbox)
{
	uint64_t earlier_kills = oom_kills(sandbox);
	nanoseconds began = clock_now();

	job->output.pipe = job->errors.pipe = -1;

	scoped_close int replies = start(job, sandbox);
	struct progress progress = {
		.job = job,
		.control = sandbox->control,
		.replies = replies,
		.deadline = job->timeout ? deadline_after(job->timeout) : NO_DEADLINE,
	};

	if (replies < 0 || follow(&progress))
		job_fail(job);
	/* Again, for a child that was being made at the time. */
	if (was_stopped(job))
		kill_tree(&progress);
	if (job->timed_out)
		job->status = STATUS_TIMED_OUT;
	job->duration = clock_now() - began;
	job->oom_killed = oom_kills(sandbox) > earlier_kills;
	capture_close(&job->output);
	capture_close(&job->errors);
}

static void add_stream(json_t *result, const char *name, const struct capture *capture)
{
	json_object_set_new(result, name, capture_to_json(capture));
	json_object_set_new(result, arena_printf("%s_bytes", name), json_integer(capture->total));
	json_object_set_new(result, arena_printf("%s_truncated", name),
			    json_boolean(capture_is_truncated(capture)));
}

json_t *job_to_json(const struct job *job, const struct sandbox *sandbox)
{
	json_t *result =
		json_pack("{si so so sb sb so sI sI sI so}", "version", RESULT_VERSION, "exit_code",
			  job->signal ? json_null() : json_integer(job->status), "signal",
			  job->signal ? json_integer(job->signal) : json_null(), "timed_out",
			  job->timed_out, "oom_killed", job->oom_killed, "error",
			  job->error ? json_text(job->error, strlen(job->error)) : json_null(),
			  "duration_ms", (json_int_t)(job->duration / NS_PER_MS), "cpu_ms",
			  (json_int_t)job->cpu_ms, "peak_memory_bytes",
			  (json_int_t)job->peak_memory, "denials", sandbox_denials(sandbox));

	add_stream(result, "stdout", &job->output);
	add_stream(result, "stderr", &job->errors);
	return result;
}
