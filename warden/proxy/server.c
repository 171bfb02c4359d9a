#include "warden/proxy/server.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "warden/proxy/egress.h"

#define THREADS_MAX 1024
#define STACK_SIZE (512 << 10)
#define GRACE NS_PER_SECOND

struct job {
	int guest;
	struct warden_request request;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_finished = PTHREAD_COND_INITIALIZER;
static unsigned thread_count;

static void *run_job(void *argument)
{
	struct job *job = argument;

	egress_serve(job->guest, &job->request);
	close(job->guest);
	free(job);
	pthread_mutex_lock(&lock);
	if (--thread_count == 0)
		pthread_cond_signal(&all_finished);
	pthread_mutex_unlock(&lock);
	return NULL;
}

/* Takes over the socket. */
static void start_job(const struct job *received, const pthread_attr_t *attributes)
{
	static const warden_verdict busy = -ENOBUFS;
	struct job *job = new_object(struct job);
	pthread_t thread;

	if (job)
		*job = *received;
	pthread_mutex_lock(&lock);
	if (job && thread_count < THREADS_MAX &&
	    !pthread_create(&thread, attributes, run_job, job)) {
		thread_count++;
	} else {
		send(received->guest, &busy, sizeof(busy), MSG_DONTWAIT | MSG_NOSIGNAL);
		close(received->guest);
		free(job);
	}
	pthread_mutex_unlock(&lock);
}

/* False at the channel's end. A request that is not whole is left with no socket. */
static bool receive_job(int channel, struct job *job)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_LEN(sizeof(int))];
	} control = { 0 };
	struct iovec content = { &job->request, sizeof(job->request) };
	struct msghdr packet = { NULL, 0, &content, 1, &control, sizeof(control.bytes) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, MSG_CMSG_CLOEXEC));
	scoped_close int fd = -1;

	if (size >= 0 && packet.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	job->guest = size == sizeof(job->request) ? take_fd(&fd) : -1;
	return size > 0;
}

void warden_serve(int channel)
{
	pthread_attr_t attributes;
	struct job job;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	while (receive_job(channel, &job)) {
		if (job.guest >= 0)
			start_job(&job, &attributes);
	}

	struct timespec until = ns_to_timespec(deadline_after(GRACE));

	pthread_mutex_lock(&lock);
	while (thread_count &&
	       !pthread_cond_clockwait(&all_finished, &lock, CLOCK_MONOTONIC, &until))
		;
	pthread_mutex_unlock(&lock);
}
