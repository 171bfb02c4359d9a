/*
 * Linux's asynchronous I/O. A request is carried out while it is submitted, as Linux does for
 * buffered files, and only its result waits. These behave as the syscalls, and may block.
 */
#pragma once

#include "platform/platform.h"

struct mm;
struct task;

long aio_setup(struct task *task, unsigned capacity, guest_addr id_address);
long aio_destroy(struct task *task, guest_addr id);
long aio_submit(struct task *task, guest_addr id, long count, guest_addr requests);
long aio_cancel(struct task *task, guest_addr id, guest_addr request);
long aio_get_events(struct task *task, guest_addr id, long least, long most, guest_addr events,
		    guest_addr timeout);

/* Ends the contexts of an address space that is going. Never blocks. */
void aio_release_all(struct mm *mm);
