/* System V shared memory, semaphores and message queues. */
#include "sentry/ipc/sysv.h"
#include "syscalls/table.h"

static long sys_shmget(struct task *task, key_t key, size_t size, int flags)
{
	return shm_get(task, key, size, flags);
}
SYSCALL_PARTIAL(shmget, "huge pages", INT, SIZE, MODE);

static long sys_shmat(struct task *task, int id, guest_addr address, int flags)
{
	return shm_attach(task, id, address, flags);
}
SYSCALL(shmat, INT, PTR, HEX);

static long sys_shmdt(struct task *task, guest_addr address)
{
	return shm_detach(task, address);
}
SYSCALL(shmdt, PTR);

static long sys_shmctl(struct task *task, int id, int command, guest_addr buffer)
{
	return shm_control(task, id, command, buffer);
}
SYSCALL_PARTIAL(shmctl, "the host may still swap a locked segment out", INT, INT, PTR);

static long sys_semget(struct task *task, key_t key, int count, int flags)
{
	return semaphore_get(task, key, count, flags);
}
SYSCALL(semget, INT, INT, MODE);

static long sys_semtimedop(struct task *task, int id, guest_addr operations, unsigned count,
			   guest_addr timeout)
{
	return semaphore_operate(task, id, operations, count, timeout);
}
SYSCALL(semtimedop, INT, PTR, UINT, PTR);

static long sys_semop(struct task *task, int id, guest_addr operations, unsigned count)
{
	return semaphore_operate(task, id, operations, count, 0);
}
SYSCALL(semop, INT, PTR, UINT);

static long sys_semctl(struct task *task, int id, int number, int command, uint64_t argument)
{
	return semaphore_control(task, id, number, command, argument);
}
SYSCALL(semctl, INT, INT, INT, HEX);

static long sys_msgget(struct task *task, key_t key, int flags)
{
	return message_get(task, key, flags);
}
SYSCALL(msgget, INT, MODE);

static long sys_msgsnd(struct task *task, int id, guest_addr message, size_t size, int flags)
{
	return message_send(task, id, message, size, flags);
}
SYSCALL(msgsnd, INT, PTR, SIZE, HEX);

static long sys_msgrcv(struct task *task, int id, guest_addr message, size_t size, long type,
		       int flags)
{
	return message_receive(task, id, message, size, type, flags);
}
SYSCALL(msgrcv, INT, PTR, SIZE, LONG, HEX);

static long sys_msgctl(struct task *task, int id, int command, guest_addr buffer)
{
	return message_control(task, id, command, buffer);
}
SYSCALL(msgctl, INT, INT, PTR);
