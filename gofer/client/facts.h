/* What the gofer can tell of the host and of the stubs. All may block, and return 0 or -errno. */
#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "gofer/protocol.h"

/* Appends a file of the host's /proc. */
int gofer_host_text(enum gofer_text which, struct text *text);

/* Tens of microseconds for a stub that it has met; for a new one, some more for every stub. */
int gofer_stub_facts(pid_t host_pid, struct gofer_stub_facts *facts);

/* Stores GOFER_PAGE_* bits for each of `count` pages, which is at most GOFER_STUB_PAGES_MAX. */
int gofer_stub_pages(pid_t host_pid, uint64_t first_page, size_t count, uint8_t *pages);
