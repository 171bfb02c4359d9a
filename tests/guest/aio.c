/* Linux's asynchronous I/O. */
#include <linux/aio_abi.h>
#include <sys/eventfd.h>
#include <time.h>

#include "tests/guest/harness.h"

static long submit(aio_context_t context, struct iocb *request)
{
	return syscall(SYS_io_submit, context, 1, &request);
}

TEST(aio_request_completes_with_an_event)
{
	aio_context_t context = 0;
	char buffer[8] = "";
	struct io_event event;
	eventfd_t count;
	struct iocb request = {
		.aio_data = 77,
		.aio_lio_opcode = IOCB_CMD_PREAD,
		.aio_fildes = create_file("file", "content"),
		.aio_buf = (unsigned long)buffer,
		.aio_nbytes = sizeof(buffer),
		.aio_offset = 3,
		.aio_flags = IOCB_FLAG_RESFD,
		.aio_resfd = OK(eventfd(0, 0)),
	};

	OK(syscall(SYS_io_setup, 4, &context));
	CHECK_EQ(submit(context, &request), 1);
	OK(eventfd_read(request.aio_resfd, &count));
	CHECK_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
	CHECK(event.data == 77 && event.obj == (unsigned long)&request && event.res == 4);
	CHECK_STR(buffer, "tent");
	CHECK_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, &(struct timespec){ 0, 1 }), 0);
	OK(syscall(SYS_io_destroy, context));
	CHECK_ERRNO(submit(context, &request), EINVAL);
}

TEST(aio_refuses_bad_requests)
{
	aio_context_t context = 0;
	struct iocb request = { .aio_fildes = -1 };

	CHECK_ERRNO(syscall(SYS_io_setup, 0, &context), EINVAL);
	OK(syscall(SYS_io_setup, 1, &context));
	CHECK_ERRNO(syscall(SYS_io_setup, 1, &context), EINVAL);
	CHECK_ERRNO(submit(context, &request), EBADF);
	CHECK_ERRNO(submit(context, NULL), EFAULT);
	CHECK_EQ(reap(SPAWN(CHECK_ERRNO(submit(context, &request), EINVAL))), 0);
}
