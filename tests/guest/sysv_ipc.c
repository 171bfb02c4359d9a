/* System V shared memory, semaphores and message queues. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "tests/guest/harness.h"

#define NOBODY 65534

struct message {
	long type;
	char text[8];
};

static struct shmid_ds segment_status(int id)
{
	struct shmid_ds status;

	OK(shmctl(id, IPC_STAT, &status));
	return status;
}

static int operate(int id, int number, int change, int flags)
{
	return semop(id, &(struct sembuf){ number, change, flags }, 1);
}

static int send_type(int id, long type, int flags)
{
	return msgsnd(id, &(struct message){ type, "text" }, sizeof("text"), flags);
}

static long receive_type(int id, long type, int flags)
{
	struct message message;

	return msgrcv(id, &message, sizeof(message.text), type, flags) < 0 ? -1 : message.type;
}

TEST(ipc_key_names_one_object)
{
	key_t key = 0x70000000 + getpid();
	int id = OK(shmget(key, 100, IPC_CREAT | IPC_EXCL | 0600));

	CHECK_EQ(shmget(key, 0, 0), id);
	CHECK_ERRNO(shmget(key, 101, 0), EINVAL);
	CHECK_ERRNO(shmget(key, 100, IPC_CREAT | IPC_EXCL), EEXIST);
	CHECK_EQ(reap(SPAWN(OK(setuid(NOBODY)); CHECK_ERRNO(shmget(key, 0, 0400), EACCES);
			    CHECK_ERRNO(shmctl(id, IPC_RMID, NULL), EPERM))),
		 0);
	OK(shmctl(id, IPC_RMID, NULL));
	CHECK_ERRNO(shmget(key, 0, 0), ENOENT);
	CHECK_ERRNO(shmat(id, NULL, 0), EINVAL);
}

TEST(removed_segment_lasts_until_it_is_detached)
{
	int id = OK(shmget(IPC_PRIVATE, 8192, 0600));
	char *writable = OK(shmat(id, NULL, 0)), *readable = OK(shmat(id, NULL, SHM_RDONLY));

	OK(shmctl(id, IPC_RMID, NULL));
	CHECK_EQ(reap(SPAWN(CHECK_EQ(segment_status(id).shm_nattch, 4); *writable = 3)), 0);
	CHECK_EQ(*readable, 3);
	CHECK_EQ(segment_status(id).shm_nattch, 2);
	CHECK_ERRNO(mprotect(readable, 4096, PROT_WRITE), EACCES);
	CHECK_ERRNO(shmat(id, readable, 0), EINVAL);
	CHECK_ERRNO(shmdt(writable + 4096), EINVAL);
	OK(mprotect(writable, 4096, PROT_READ));
	OK(shmdt(writable));
	OK(shmdt(readable));
	CHECK_ERRNO(shmat(id, NULL, 0), EINVAL);
}

TEST(semaphore_operations_are_all_or_nothing)
{
	int id = OK(semget(IPC_PRIVATE, 2, 0600));
	struct sembuf pair[] = { { 0, 1, 0 }, { 1, -1, IPC_NOWAIT } };
	unsigned short values[] = { 0, 32767 };

	CHECK_ERRNO(semop(id, pair, 2), EAGAIN);
	CHECK_EQ(semctl(id, 0, GETVAL), 0);
	OK(semctl(id, 0, SETALL, values));
	CHECK_ERRNO(operate(id, 1, 1, 0), ERANGE);
	CHECK_ERRNO(operate(id, 2, 1, 0), EFBIG);
	OK(semop(id, pair, 2));
	OK(semctl(id, 0, GETALL, values));
	CHECK(values[0] == 1 && values[1] == 32766);
	CHECK_ERRNO(semtimedop(id, &(struct sembuf){ 0, 0, 0 }, 1, &(struct timespec){ 0, 1 }),
		    EAGAIN);
	OK(semctl(id, 0, IPC_RMID));
}

TEST(semaphore_waiter_sees_a_passing_zero)
{
	int id = OK(semget(IPC_PRIVATE, 1, 0600));

	OK(semctl(id, 0, SETVAL, 1));

	pid_t waiter = SPAWN(OK(operate(id, 0, 0, 0)));

	await_sleep(waiter);
	CHECK_EQ(semctl(id, 0, GETZCNT), 1);
	OK(operate(id, 0, -1, 0));
	OK(operate(id, 0, 1, 0));
	CHECK_EQ(reap(waiter), 0);
	waiter = SPAWN(CHECK_ERRNO(operate(id, 0, -2, 0), EIDRM));
	await_sleep(waiter);
	OK(semctl(id, 0, IPC_RMID));
	CHECK_EQ(reap(waiter), 0);
}

TEST(semaphore_zero_is_seen_before_an_older_waiter_raises_it)
{
	int id = OK(semget(IPC_PRIVATE, 1, 0600));
	struct sembuf lock[] = { { .sem_op = 0 }, { .sem_op = 1 } };

	OK(semctl(id, 0, SETVAL, 1));

	pid_t locker = SPAWN(OK(semop(id, lock, 2)));

	await_sleep(locker);

	pid_t watcher = SPAWN(OK(operate(id, 0, 0, 0)));

	await_sleep(watcher);
	OK(operate(id, 0, -1, 0));
	OK(semctl(id, 0, IPC_RMID));
	CHECK_EQ(reap(locker), 0);
	CHECK_EQ(reap(watcher), 0);
}

TEST(semaphore_change_is_undone_at_death)
{
	int id = OK(semget(IPC_PRIVATE, 1, 0600));

	OK(semctl(id, 0, SETVAL, 5));
	CHECK_EQ(reap(SPAWN(OK(operate(id, 0, -3, SEM_UNDO)); OK(operate(id, 0, -1, 0));
			    raise(SIGKILL))),
		 -SIGKILL);
	CHECK_EQ(semctl(id, 0, GETVAL), 4);
	OK(semctl(id, 0, IPC_RMID));
}

TEST(messages_are_chosen_by_type)
{
	int id = OK(msgget(IPC_PRIVATE, 0600));
	struct message message;

	for (long type = 4; type > 0; type--)
		OK(send_type(id, type, 0));
	CHECK_ERRNO(msgrcv(id, &message, 1, 0, 0), E2BIG);
	CHECK_EQ(receive_type(id, -2, 0), 1);
	CHECK_EQ(receive_type(id, 4, MSG_EXCEPT), 3);
	CHECK_EQ(receive_type(id, 2, 0), 2);
	CHECK_ERRNO(receive_type(id, 2, IPC_NOWAIT), ENOMSG);
	CHECK_EQ(msgrcv(id, &message, 1, 0, MSG_NOERROR), 1);
	OK(msgctl(id, IPC_RMID, NULL));
}

static void send_to_waiting_receivers(void)
{
	int id = OK(msgget(IPC_PRIVATE, 0600));
	struct message message;
	pid_t other = SPAWN(CHECK_ERRNO(receive_type(id, -1, 0), EIDRM));
	pid_t cramped = SPAWN(CHECK_ERRNO(msgrcv(id, &message, 1, 0, 0), E2BIG));

	await_sleep(other);
	await_sleep(cramped);

	pid_t receiver = SPAWN(CHECK_EQ(receive_type(id, 2, 0), 2));

	await_sleep(receiver);
	OK(send_type(id, 2, 0));
	CHECK_ERRNO(receive_type(id, 0, IPC_NOWAIT), ENOMSG);
	OK(msgctl(id, IPC_RMID, NULL));
	CHECK_EQ(reap(receiver), 0);
	CHECK_EQ(reap(cramped), 0);
	CHECK_EQ(reap(other), 0);
}

TEST(message_goes_straight_to_a_waiting_receiver)
{
	for (int round = 0; round < 20; round++)
		send_to_waiting_receivers();
}

TEST(full_message_queue_makes_a_sender_wait)
{
	int id = OK(msgget(IPC_PRIVATE, 0600));
	struct msqid_ds status;

	OK(msgctl(id, IPC_STAT, &status));
	status.msg_qbytes = sizeof("text");
	OK(msgctl(id, IPC_SET, &status));
	OK(send_type(id, 1, 0));
	CHECK_ERRNO(send_type(id, 2, IPC_NOWAIT), EAGAIN);

	pid_t sender = SPAWN(OK(send_type(id, 2, 0)));

	await_sleep(sender);
	CHECK_EQ(receive_type(id, 0, 0), 1);
	CHECK_EQ(receive_type(id, 0, 0), 2);
	CHECK_EQ(reap(sender), 0);
	OK(msgctl(id, IPC_RMID, NULL));
}

/* Leaves the listing's line for the object at the column after its mode. */
static char *listed(const char *path, int id, unsigned mode)
{
	for (char *line = strchr(read_file(path), '\n'); line && line[1];
	     line = strchr(line, '\n')) {
		strtol(line, &line, 10);
		if (strtol(line, &line, 10) != id)
			continue;
		CHECK_EQ(strtol(line, &line, 8), mode);
		return line;
	}
	FAIL("%d is not in %s", id, path);
}

TEST(segment_can_be_given_away_locked_and_listed)
{
	int id = OK(shmget(IPC_PRIVATE, 8192, 0600));
	struct shmid_ds status = segment_status(id);
	struct shm_info usage;

	*(char *)OK(shmat(id, NULL, 0)) = 1;
	status.shm_perm.uid = 1234;
	status.shm_perm.mode = 0640;
	OK(shmctl(id, IPC_SET, &status));
	OK(shmctl(id, SHM_LOCK, NULL));
	CHECK_EQ(segment_status(id).shm_perm.uid, 1234);
	CHECK_EQ(strtol(listed("/proc/sysvipc/shm", id, SHM_LOCKED | 0640), NULL, 10), 8192);
	OK(shmctl(id, SHM_UNLOCK, NULL));
	CHECK_EQ(segment_status(id).shm_perm.mode, 0640);

	int index = OK(shmctl(0, SHM_INFO, (void *)&usage));

	CHECK(usage.shm_rss >= 1);
	while (index >= 0 && shmctl(index, SHM_STAT, &status) != id)
		index--;
	CHECK(index >= 0);
	CHECK_EQ(reap(SPAWN(OK(setuid(1235)); CHECK_ERRNO(shmctl(id, SHM_LOCK, NULL), EPERM))), 0);
	OK(shmctl(id, IPC_RMID, NULL));
}

TEST(setting_a_semaphore_cancels_its_undo)
{
	int id = OK(semget(IPC_PRIVATE, 1, 0600));
	pid_t child = SPAWN(OK(operate(id, 0, 1, SEM_UNDO)); OK(operate(id, 0, 1, SEM_UNDO));
			    OK(semctl(id, 0, SETVAL, 5)));

	CHECK_EQ(reap(child), 0);
	CHECK_EQ(semctl(id, 0, GETVAL), 5);
	CHECK_EQ(semctl(id, 0, GETPID), child);
	CHECK_ERRNO(semctl(id, 0, SETVAL, 32768), ERANGE);
	CHECK_ERRNO(semctl(id, 0, SETALL, &(unsigned short){ 32768 }), ERANGE);
	OK(semctl(id, 0, IPC_RMID));
}

TEST(semaphore_limits_agree_with_their_file)
{
	struct seminfo limits;
	char expected[64];

	OK(semctl(0, 0, IPC_INFO, &limits));
	snprintf(expected, sizeof(expected), "%d\t%d\t%d\t%d\n", limits.semmsl, limits.semmns,
		 limits.semopm, limits.semmni);
	CHECK_STR(read_file("/proc/sys/kernel/sem"), expected);
}

TEST(message_queue_is_listed_and_cannot_be_enlarged)
{
	int id = OK(msgget(IPC_PRIVATE, 0640));
	struct msqid_ds status;

	OK(send_type(id, 1, 0));
	OK(msgctl(id, IPC_STAT, &status));
	CHECK_EQ(strtol(listed("/proc/sysvipc/msg", id, 0640), NULL, 10), status.msg_cbytes);
	status.msg_qbytes++;
	CHECK_ERRNO(msgctl(id, IPC_SET, &status), EPERM);
	OK(msgctl(id, IPC_RMID, NULL));
}
