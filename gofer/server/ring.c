#include "gofer/server/ring.h"

#include <liburing.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t ring_lock = PTHREAD_MUTEX_INITIALIZER;
static struct io_uring ring;
static bool usable;
static struct statx answers[GOFER_RING_BATCH];

/* A ring's requests pass no seccomp filter, so it starts disabled and is restricted first. */
void gofer_ring_init(int slow_to_close)
{
	struct io_uring_restriction only_statx = { .opcode = IORING_RESTRICTION_SQE_OP,
						   .sqe_op = IORING_OP_STATX };

	if (io_uring_queue_init(GOFER_RING_BATCH, &ring, IORING_SETUP_R_DISABLED) < 0)
		return;
	/*
	 * The last close of an inotify descriptor waits several milliseconds for a grace period.
	 * The host takes a ring down in the background, and with it the files registered there.
	 */
	if (slow_to_close >= 0)
		io_uring_register_files(&ring, &slow_to_close, 1);
	/* liburing 2.3 declares wrappers for these two, but its shared library lacks them. */
	usable = !syscall(SYS_io_uring_register, ring.ring_fd, IORING_REGISTER_RESTRICTIONS,
			  &only_statx, 1) &&
		 !syscall(SYS_io_uring_register, ring.ring_fd, IORING_REGISTER_ENABLE_RINGS, NULL,
			  0);
	if (!usable)
		io_uring_queue_exit(&ring);
}

static bool describe(int directory, struct gofer_list_record **records, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct io_uring_sqe *request = io_uring_get_sqe(&ring);

		io_uring_prep_statx(request, directory, records[i]->name, GOFER_STATX_FLAGS,
				    GOFER_STATX_MASK, &answers[i]);
		io_uring_sqe_set_data64(request, i);
	}
	if (io_uring_submit(&ring) != (int)count)
		return false;
	while (count) {
		struct io_uring_cqe *done;
		int error = io_uring_wait_cqe(&ring, &done);

		if (error == -EINTR)
			continue;
		if (error)
			return false;
		if (done->res == 0)
			records[done->user_data]->attributes =
				gofer_attributes_from_statx(&answers[done->user_data]);
		io_uring_cqe_seen(&ring, done);
		count--;
	}
	return true;
}

bool gofer_ring_describe(int directory, struct gofer_list_record **records, unsigned count)
{
	if (pthread_mutex_trylock(&ring_lock) != 0)
		return false;

	/* After a failure, requests of unknown fate remain in the ring: it is never used again. */
	bool described = usable && describe(directory, records, count);

	usable = described;
	pthread_mutex_unlock(&ring_lock);
	return described;
}
