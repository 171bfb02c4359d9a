/*
 * Copies what a hot syscall is about to read into the channel, sparing the sentry a host call. It
 * is only a guess: the sentry fetches anything else itself. A futex word is never copied, since it
 * has to be read under the kernel lock.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "platform/stub/stub.h"

enum {
	PATH_GUESS = 256,
	KERNEL_SIGSET_SIZE = 8,
	KERNEL_SIGACTION_SIZE = 32
};

/* Gives the copy, or NULL if none was made. */
static const void *add(struct channel *channel, uint64_t address, uint64_t length)
{
	struct stub_input *input = &channel->inputs[channel->input_count];
	uint32_t offset =
		channel->input_count ? align_up(input[-1].offset + input[-1].length, 8) : 0;

	if (!address || !length || channel->input_count == STUB_INPUTS_MAX ||
	    offset > STUB_COPY_MAX || length > STUB_COPY_MAX ||
	    stub_copy((uint64_t)&channel->data[offset], address, length))
		return NULL;
	*input = (struct stub_input){ address, offset, length };
	channel->input_count++;
	return &channel->data[offset];
}

static void add_path(struct channel *channel, uint64_t address)
{
	add(channel, address, min_t(uint64_t, PATH_GUESS, PAGE_SIZE - address % PAGE_SIZE));
}

static void add_buffers(struct channel *channel, uint64_t address, uint32_t count)
{
	const struct iovec *vector = add(channel, address, count * sizeof(*vector));

	for (uint32_t i = 0; vector && i < count && i < STUB_INPUTS_MAX; i++)
		add(channel, (uint64_t)vector[i].iov_base, vector[i].iov_len);
}

static void add_message(struct channel *channel, uint64_t address, bool with_data)
{
	const struct msghdr *message = add(channel, address, sizeof(*message));

	if (message && with_data)
		add_buffers(channel, (uint64_t)message->msg_iov, message->msg_iovlen);
	else if (message)
		add(channel, (uint64_t)message->msg_iov,
		    message->msg_iovlen * sizeof(struct iovec));
}

static bool is_lock_command(uint32_t command)
{
	return (command >= F_GETLK && command <= F_SETLKW) ||
	       (command >= F_OFD_GETLK && command <= F_OFD_SETLKW);
}

static bool is_futex_wait(uint32_t operation)
{
	return (operation & FUTEX_CMD_MASK) == FUTEX_WAIT ||
	       (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

void stub_copy_inputs(struct channel *channel, uint64_t number)
{
	const struct user_regs_struct *regs = &channel->regs;

	channel->input_count = 0;
	switch (number) {
	case SYS_write:
	case SYS_pwrite64:
	case SYS_sendto:
		add(channel, regs->rsi, regs->rdx);
		break;
	case SYS_writev:
	case SYS_pwritev:
		add_buffers(channel, regs->rsi, regs->rdx);
		break;
	case SYS_readv:
	case SYS_preadv:
		add(channel, regs->rsi, regs->rdx * sizeof(struct iovec));
		break;
	case SYS_sendmsg:
	case SYS_recvmsg:
		add_message(channel, regs->rsi, number == SYS_sendmsg);
		break;
	case SYS_link:
	case SYS_rename:
		add_path(channel, regs->rsi);
		fallthrough;
	case SYS_open:
	case SYS_stat:
	case SYS_lstat:
	case SYS_access:
	case SYS_readlink:
	case SYS_mkdir:
	case SYS_rmdir:
	case SYS_unlink:
	case SYS_chdir:
	case SYS_chmod:
	case SYS_statfs:
	case SYS_execve:
		add_path(channel, regs->rdi);
		break;
	case SYS_utimensat:
		add(channel, regs->rdx, 2 * sizeof(struct timespec));
		fallthrough;
	case SYS_openat:
	case SYS_newfstatat:
	case SYS_statx:
	case SYS_faccessat:
	case SYS_faccessat2:
	case SYS_readlinkat:
	case SYS_mkdirat:
	case SYS_unlinkat:
		add_path(channel, regs->rsi);
		break;
	case SYS_fcntl:
		if (is_lock_command(regs->rsi))
			add(channel, regs->rdx, sizeof(struct flock));
		break;
	case SYS_futex:
		if (is_futex_wait(regs->rsi))
			add(channel, regs->r10, sizeof(struct timespec));
		break;
	case SYS_clock_nanosleep:
		add(channel, regs->rdx, sizeof(struct timespec));
		break;
	case SYS_poll:
	case SYS_ppoll:
		add(channel, regs->rdi, (uint32_t)regs->rsi * sizeof(struct pollfd));
		break;
	case SYS_epoll_ctl:
		add(channel, regs->r10, sizeof(struct epoll_event));
		break;
	case SYS_sendfile:
		add(channel, regs->rdx, sizeof(off_t));
		break;
	case SYS_clone3:
		add(channel, regs->rdi, regs->rsi);
		break;
	case SYS_rt_sigprocmask:
		add(channel, regs->rsi, KERNEL_SIGSET_SIZE);
		break;
	case SYS_rt_sigaction:
		add(channel, regs->rsi, KERNEL_SIGACTION_SIZE);
		break;
	case SYS_rt_sigreturn:
		add(channel, regs->rsp - sizeof(uint64_t), channel->signal_frame_size);
		break;
	}
}
