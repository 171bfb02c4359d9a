/* What the stub's files call in one another. */
#pragma once

#include <ucontext.h>

#include "platform/stub/abi.h"

/* Everything is reached relative to rip: nothing relocates the image. */
#pragma GCC visibility push(hidden)

/* entry.S */

extern const char stub_image_start[], stub_image_end[];
extern const char stub_resume_start[], stub_resume_end[];
extern const char stub_access_start[], stub_access_end[], stub_access_failed[];

long stub_syscall(long number, uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4,
		  uint64_t a5);
/*
 * Takes clone's flags, the child's channel, the file and offset to map it from, and the signal
 * that the child wants when its parent dies, if any. A child in the same space finds it mapped.
 */
long stub_clone(const uint64_t *arguments);
/* Runs the guest from channel->regs, unless it has been interrupted. */
_Noreturn void stub_resume(struct channel *channel);

/* These touch guest memory, and give -EFAULT if that faults. */
long stub_copy(uint64_t to, uint64_t from, size_t length);
long stub_compare_exchange(uint64_t word, uint32_t expected, uint32_t desired);

/* stub.c */

_Noreturn void stub_serve(struct channel *channel);
_Noreturn void stub_on_patched_call(struct channel *channel);
_Noreturn void stub_on_interrupt(struct channel *channel);
void stub_on_signal(int signo, const siginfo_t *info, ucontext_t *context);

/* answer.c */

/* Answers the syscall in channel->regs if it can. If not, nothing has changed. */
bool stub_answer(struct channel *channel);

static inline bool stub_may_take(const struct channel *channel, enum shortcut shortcut)
{
	return READ_ONCE(channel->shortcuts) & shortcut;
}

static inline bool stub_return(struct channel *channel, long result)
{
	channel->regs.rax = result;
	channel->calls_answered++;
	return true;
}

/* forecast.c */

bool stub_answer_fstat(struct channel *channel, int fd, uint64_t to);
bool stub_answer_fstatat(struct channel *channel, int fd, uint64_t path, uint64_t to, int flags);
bool stub_answer_read(struct channel *channel, int fd, uint64_t to, size_t size);
bool stub_answer_pread(struct channel *channel, int fd, uint64_t to, size_t size, off_t offset);
bool stub_answer_lseek(struct channel *channel, int fd, off_t offset, int whence);
bool stub_answer_close(struct channel *channel, int fd);

/* epoll.c */

bool stub_answer_epoll_ctl(struct channel *channel, int epoll_fd, int operation, unsigned fd,
			   uint64_t event);

/* names.c */

/* The same, for any call that may be a path lookup. */
bool stub_answer_lookup(struct channel *channel);

/* signals.c */

bool stub_answer_sigaction(struct channel *channel, int signo, uint64_t from, uint64_t to,
			   size_t set_size);
bool stub_answer_sigprocmask(struct channel *channel, int how, uint64_t from, uint64_t to,
			     size_t set_size);

/* inputs.c */

void stub_copy_inputs(struct channel *channel, uint64_t number);

#pragma GCC visibility pop
