/* Linux's asynchronous I/O. */
#include "sentry/ipc/aio.h"
#include "sentry/signal/signal.h"
#include "syscalls/table.h"

static long sys_io_setup(struct task *task, unsigned capacity, guest_addr id)
{
	return aio_setup(task, capacity, id);
}
SYSCALL(io_setup, UINT, PTR);

static long sys_io_destroy(struct task *task, guest_addr id)
{
	return aio_destroy(task, id);
}
SYSCALL(io_destroy, HEX);

static long sys_io_submit(struct task *task, guest_addr id, long count, guest_addr requests)
{
	return aio_submit(task, id, count, requests);
}
SYSCALL_PARTIAL(io_submit, "IOCB_CMD_POLL; direct I/O is synchronous too", HEX, LONG, PTR);

static long sys_io_cancel(struct task *task, guest_addr id, guest_addr request, guest_addr result)
{
	return aio_cancel(task, id, request);
}
SYSCALL(io_cancel, HEX, PTR, PTR);

static long sys_io_getevents(struct task *task, guest_addr id, long least, long most,
			     guest_addr events, guest_addr timeout)
{
	return aio_get_events(task, id, least, most, events, timeout);
}
SYSCALL(io_getevents, HEX, LONG, LONG, PTR, PTR);

static long sys_io_pgetevents(struct task *task, guest_addr id, long least, long most,
			      guest_addr events, guest_addr timeout, guest_addr mask_address)
{
	struct guest_range mask = { 0 };
	long result = mask_address ? get_guest(task, &mask, mask_address) : 0;

	result = result ?: signal_borrow_mask(task, mask.start, mask.length);
	if (result)
		return result;
	result = aio_get_events(task, id, least, most, events, timeout);
	signal_return_mask(task, signal_pending(task));
	return result;
}
SYSCALL(io_pgetevents, HEX, LONG, LONG, PTR, PTR, PTR);
