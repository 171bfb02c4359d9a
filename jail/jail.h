/* The compiled seccomp filters. A call that one does not list is not made, and raises SIGSYS. */
#pragma once

#include <linux/filter.h>

/*
 * The only descriptors on which the sentry may call recvmsg(). It can neither close nor replace
 * them, so the launcher fills every number in the range.
 */
#define JAIL_GOFER_FD_FIRST 16
#define JAIL_GOFER_FD_COUNT 16

extern const struct sock_fprog jail_sentry_seccomp_filter, jail_sentry_ptrace_filter;
extern const struct sock_fprog jail_gofer_filter, jail_warden_filter;
/* Expects the checks of platform/filter.c in front of it. */
extern const struct sock_fprog jail_stub_filter;
/* For a guest's calls on the notify platform. Those that it lists notify the sentry. */
extern const struct sock_fprog jail_notify_filter;

/* Puts every thread under `filter` for good. A forbidden call then ends the process. */
int jail_enter(const struct sock_fprog *filter);
