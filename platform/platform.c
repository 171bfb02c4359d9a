/* Chooses a platform, and passes calls on to it. */
#include <stdio.h>
#include <string.h>

#include "platform/fpu.h"
#include "platform/template.h"
#include "platform/thread.h"

struct platform_info platform_info;
struct platform_options platform_options;
const struct platform_ops *platform_ops;

#define explain(...) \
	(snprintf(platform_info.failure, sizeof(platform_info.failure), __VA_ARGS__), -1)

static int choose_platform(enum platform_kind wanted)
{
	static const struct platform_ops *const ops[] = {
		[PLATFORM_SECCOMP] = &seccomp_ops,
		[PLATFORM_PTRACE] = &ptrace_ops,
		[PLATFORM_NOTIFY] = &notify_ops,
	};
	const char *lack = wanted == PLATFORM_PTRACE ? NULL : seccomp_unavailable();

	if (lack && wanted != PLATFORM_DEFAULT)
		return explain("the %s platform needs %s; use --platform=ptrace",
			       wanted == PLATFORM_NOTIFY ? "notify" : "seccomp", lack);

	if (lack)
		log_warning("the seccomp platform needs %s; using the slower ptrace platform",
			    lack);
	if (wanted == PLATFORM_DEFAULT)
		wanted = lack ? PLATFORM_PTRACE : PLATFORM_SECCOMP;
	platform_info.kind = wanted;
	platform_ops = ops[wanted];
	return 0;
}

int platform_init(const struct platform_options *options)
{
	platform_options = *options;
	if (!fpu_init())
		return explain(
			"this processor lacks XSAVE; in a virtual machine, choose a newer CPU model");

	int error = choose_platform(options->kind);

	if (error)
		return error;
	platform_info.patching = platform_info.kind == PLATFORM_SECCOMP && !options->no_patch;
	if (platform_ops->init)
		platform_ops->init();
	error = threads_init() ?: template_init();
	if (error)
		return explain(
			"cannot start a stub: %s; check this user's process and memory limits",
			strerror(-error));
	return 0;
}

static struct platform_thread *give_to(void *owner, struct platform_thread *thread)
{
	if (!is_err(thread))
		thread->owner = owner;
	return thread;
}

struct platform_thread *platform_thread_create(void *owner)
{
	return give_to(owner, platform_ops->create());
}

struct platform_thread *platform_thread_clone(struct platform_thread *parent, bool share_space,
					      void *owner)
{
	return give_to(owner, platform_ops->clone(parent, share_space));
}

void platform_run(struct platform_thread *thread, struct user_regs_struct *regs,
		  struct platform_event *event)
{
	*event = (struct platform_event){ .kind = PLATFORM_DIED };
	regs->orig_rax = -1;
	regs->cs = regs->cs ?: USER_CODE_SEGMENT;
	regs->ss = USER_DATA_SEGMENT;
	if (!thread->halted)
		platform_ops->run(thread, regs, event);
}

void platform_interrupt(struct platform_thread *thread)
{
	if (!thread->halted)
		platform_ops->interrupt(thread);
}

bool platform_sleep(struct platform_thread *thread, struct sleeper *sleeper, nanoseconds deadline)
{
	if (thread && platform_ops->sleep)
		return platform_ops->sleep(thread, sleeper, deadline);
	return sleeper_sleep(sleeper, deadline);
}

int platform_get_fpu(struct platform_thread *thread, void *state)
{
	int error = platform_ops->get_fpu(thread, state);

	fpu_hide_unsupported(state);
	return error;
}

int platform_set_fpu(struct platform_thread *thread, const void *state)
{
	if (state && !fpu_is_valid(state))
		return -EINVAL;
	return platform_ops->set_fpu(thread, state ?: fpu_initial_state());
}

struct epoll_backlog *platform_epoll_backlog(struct platform_thread *thread)
{
	return platform_ops->epoll_backlog ? platform_ops->epoll_backlog(thread) : NULL;
}

void platform_set_shortcuts(struct platform_thread *thread, unsigned shortcuts,
			    const struct platform_identity *identity)
{
	if (platform_ops->set_shortcuts)
		platform_ops->set_shortcuts(thread, shortcuts, identity);
}

bool platform_open_signals(struct platform_thread *thread, signal_set blocked,
			   const struct signal_action *actions)
{
	if (platform_ops->open_signals)
		platform_ops->open_signals(thread, blocked, actions);
	return platform_ops->open_signals;
}

size_t platform_close_signals(struct platform_thread *thread,
			      struct signal_change changes[SIGNAL_BACKLOG_CHANGES])
{
	return platform_ops->close_signals(thread, changes);
}
