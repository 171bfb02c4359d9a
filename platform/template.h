/* Fresh stubs, forked from a process that holds nothing but the stub's code and the vDSO. */
#pragma once

#include "platform/channel.h"
#include "platform/thread.h"

/* Where the stub's window is, in every space. */
extern guest_addr stub_window;

extern const struct stub_header stub_image;
#define stub_address(entry) (stub_window + stub_image.entry)

int template_init(void);

/*
 * May block. Gives `thread` a host process that has run no guest code, and that process's channel,
 * which the caller destroys whatever the result. Returns its seccomp listener, 0 under ptrace, or
 * -errno.
 */
int template_spawn(struct platform_thread *thread, struct channel_page *channel);
