/* POSIX message queues. */
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>

#include "tests/guest/harness.h"

#define MESSAGE_SIZE 16

static mqd_t unnamed_queue(void)
{
	struct mq_attr attributes = { .mq_maxmsg = 3, .mq_msgsize = MESSAGE_SIZE };
	char name[32];

	snprintf(name, sizeof(name), "/queue%d", getpid());

	mqd_t queue = OK(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &attributes));

	CHECK_ERRNO(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, NULL), EEXIST);
	OK(mq_unlink(name));
	CHECK_ERRNO(mq_open(name, O_RDWR), ENOENT);
	return queue;
}

static char receive_letter(mqd_t queue)
{
	char buffer[MESSAGE_SIZE];

	CHECK_EQ(mq_receive(queue, buffer, sizeof(buffer), NULL), 1);
	return buffer[0];
}

TEST(queue_orders_by_priority_then_age)
{
	mqd_t queue = unnamed_queue();
	char small[MESSAGE_SIZE - 1];

	OK(mq_send(queue, "b", 1, 1));
	OK(mq_send(queue, "c", 1, 1));
	OK(mq_send(queue, "a", 1, 2));
	CHECK_ERRNO(mq_timedsend(queue, "d", 1, 0, &(struct timespec){ 0 }), ETIMEDOUT);
	OK(mq_setattr(queue, &(struct mq_attr){ .mq_flags = O_NONBLOCK }, NULL));
	CHECK_ERRNO(mq_send(queue, "d", 1, 0), EAGAIN);
	CHECK_ERRNO(mq_receive(queue, small, sizeof(small), NULL), EMSGSIZE);
	for (int letter = 'a'; letter <= 'c'; letter++)
		CHECK_EQ(receive_letter(queue), letter);
}

static void send_past_a_waiting_receiver(void)
{
	mqd_t queue = unnamed_queue();
	pid_t receiver = SPAWN(CHECK_EQ(receive_letter(queue), 'a'));

	await_sleep(receiver);
	for (const char *letter = "abcd"; *letter; letter++)
		OK(mq_timedsend(queue, letter, 1, *letter, &(struct timespec){ 0 }));
	CHECK_EQ(receive_letter(queue), 'd');
	CHECK_EQ(reap(receiver), 0);
	OK(close(queue));
}

TEST(queue_hands_a_message_straight_to_a_waiting_receiver)
{
	for (int round = 0; round < 20; round++)
		send_past_a_waiting_receiver();
}

TEST(queue_signals_once_if_no_receiver_waits)
{
	mqd_t queue = unnamed_queue();
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	sigset_t signals;
	siginfo_t info;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	OK(sigprocmask(SIG_BLOCK, &signals, NULL));
	OK(mq_notify(queue, &event));

	pid_t receiver = SPAWN(CHECK_EQ(receive_letter(queue), 'a'));

	await_sleep(receiver);
	OK(mq_send(queue, "a", 1, 0));
	CHECK_EQ(reap(receiver), 0);
	CHECK_ERRNO(mq_notify(queue, &event), EBUSY);
	OK(mq_send(queue, "b", 1, 0));
	CHECK_EQ(sigwaitinfo(&signals, &info), SIGUSR1);
	CHECK_EQ(info.si_code, SI_MESGQ);
	OK(mq_notify(queue, &event));
}

static void post(union sigval semaphore)
{
	sem_post(semaphore.sival_ptr);
}

TEST(queue_can_notify_a_thread)
{
	mqd_t queue = unnamed_queue();
	sem_t called;
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD,
		.sigev_notify_function = post,
		.sigev_value.sival_ptr = &called,
	};

	OK(sem_init(&called, 0, 0));
	OK(mq_notify(queue, &event));
	OK(mq_send(queue, "a", 1, 0));
	OK(sem_wait(&called));
}

HELPER(queue_send_on_input)
{
	return mq_send(STDIN_FILENO, "a", 1, 0);
}

TEST(queue_does_not_signal_a_later_program)
{
	mqd_t queue = unnamed_queue();
	pid_t child = SPAWN({
		OK(dup2(queue, STDIN_FILENO));
		OK(close(queue));
		OK(mq_notify(STDIN_FILENO, &(struct sigevent){ .sigev_signo = SIGKILL }));
		OK(execl(test_program, test_program, "--helper", "queue_send_on_input", NULL));
	});

	CHECK_EQ(reap(child), 0);
}

TEST(queue_can_be_read_and_polled_as_a_file)
{
	mqd_t queue = unnamed_queue();
	char status[96] = "", expected[96];

	OK(mq_send(queue, "a", 1, 0));
	OK(mq_notify(queue, &(struct sigevent){ .sigev_signo = SIGUSR1 }));
	OK(pread(queue, status, sizeof(status) - 1, 0));
	snprintf(expected, sizeof(expected), "QSIZE:%-10d NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n",
		 1, SIGEV_SIGNAL, SIGUSR1, getpid());
	CHECK_STR(status, expected);
	CHECK_EQ(poll(&(struct pollfd){ queue, POLLIN }, 1, -1), 1);
	CHECK_ERRNO(mq_notify(queue, &(struct sigevent){ .sigev_notify = SIGEV_NONE }), EBUSY);
	OK(mq_notify(queue, NULL));
	OK(mq_notify(queue, &(struct sigevent){ .sigev_notify = SIGEV_NONE }));
}
