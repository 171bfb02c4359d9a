/*
 * The page is that of an io_uring which polls the inotify descriptor. Queuing an event wakes the
 * poll within the writer's own call. With DEFER_TASKRUN, all that the wake-up does is to set
 * IORING_SQ_TASKRUN, which stays set until the one thread that owns the ring enters it.
 */
#include "gofer/server/tripwire.h"

#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/server/node.h"

#ifndef IORING_SETUP_NO_MMAP
#define IORING_SETUP_NO_MMAP (1U << 14) /* Linux 6.5 */
#define user_addr resv2
#endif

#define COMPLETIONS 16
#define SEALS (F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static char *page;
static int requests = -1, ring = -1;
static struct io_uring_params layout;
static bool polling;

int gofer_tripwire_create(struct gofer_tripwire *ends)
{
	scoped_close int memory = memfd_create("tripwire", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int pair[2];

	if (memory < 0 || ftruncate(memory, PAGE_SIZE) < 0)
		return -errno;
	page = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	if (page == MAP_FAILED || fcntl(memory, F_ADD_SEALS, SEALS) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	requests = pair[0];
	*ends = (struct gofer_tripwire){ take_fd(&memory), pair[1] };
	return 0;
}

/* A ring's requests pass no seccomp filter, so it starts disabled and is restricted first. */
static bool make_ring(int changes)
{
	struct io_uring_restriction only_poll = { .opcode = IORING_RESTRICTION_SQE_OP,
						  .sqe_op = IORING_OP_POLL_ADD };
	struct io_uring_sqe *request =
		mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (request == MAP_FAILED)
		return false;
	layout = (struct io_uring_params){
		.flags = IORING_SETUP_R_DISABLED | IORING_SETUP_NO_MMAP | IORING_SETUP_CQSIZE |
			 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_TASKRUN_FLAG,
		.cq_entries = COMPLETIONS,
		.sq_off.user_addr = (uintptr_t)request,
		.cq_off.user_addr = (uintptr_t)page,
	};
	ring = syscall(SYS_io_uring_setup, 1, &layout);
	io_uring_prep_poll_multishot(request, changes, POLLIN);
	return ring >= 0 &&
	       !syscall(SYS_io_uring_register, ring, IORING_REGISTER_RESTRICTIONS, &only_poll, 1) &&
	       !syscall(SYS_io_uring_register, ring, IORING_REGISTER_ENABLE_RINGS, NULL, 0);
}

static bool give_up(void)
{
	if (ring >= 0)
		close(take_fd(&ring));
	close(take_fd(&requests));
	return false;
}

int gofer_tripwire_start(void)
{
	if (gofer_nodes_changes() < 0 || !make_ring(gofer_nodes_changes()))
		give_up();
	return requests;
}

static uint32_t *word_at(uint32_t offset)
{
	return (uint32_t *)(page + offset);
}

/* Returns the answer for the sentry, or -1 if the ring is of no more use. */
static long set_again(void)
{
	const struct io_uring_cqe *completions = (const void *)(page + layout.cq_off.cqes);
	uint32_t *head = word_at(layout.cq_off.head), *tail = word_at(layout.cq_off.tail);
	long submitting = !polling;

	/* The host clears it only if there is work left, and a race can leave it set with none. */
	__atomic_and_fetch(word_at(layout.sq_off.flags), ~IORING_SQ_TASKRUN, __ATOMIC_SEQ_CST);
	*word_at(layout.sq_off.tail) += submitting;
	if (syscall(SYS_io_uring_enter, ring, submitting, 0, IORING_ENTER_GETEVENTS, NULL, 0) !=
	    submitting)
		return -1;
	polling = true;
	for (; *head != __atomic_load_n(tail, __ATOMIC_ACQUIRE); ++*head) {
		const struct io_uring_cqe *done = &completions[*head % COMPLETIONS];

		if (done->res < 0)
			return -1;
		if (!(done->flags & IORING_CQE_F_MORE))
			polling = false;
	}
	/* If the poll's end overflowed the queue, a flag in the same word says so. */
	return polling ? layout.sq_off.flags : 0;
}

bool gofer_tripwire_serve(void)
{
	long result = recv(requests, &(char){ 0 }, 1, MSG_DONTWAIT) == 1 ? set_again() : -1;
	uint32_t offset = result;
	struct msghdr answer = { .msg_iov = &(struct iovec){ &offset, sizeof(offset) },
				 .msg_iovlen = 1 };

	if (result < 0 || sendmsg(requests, &answer, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return give_up();
	return true;
}
