/* Seccomp filters that apply to guests. The sentry runs them; the host never sees one. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "sentry/task/task.h"

/*
 * Adds a filter to the task, with no check of privilege; for a container's profile, call it before
 * the first process is launched. Copies the program. Returns 0, -EINVAL or -ENOMEM.
 */
int guest_filter_add(struct task *task, const struct sock_filter *program, size_t length);

/* As seccomp(). `program` points to a struct sock_fprog. */
long guest_filter_install(struct task *task, unsigned flags, guest_addr program);
int guest_filter_enter_strict_mode(struct task *task);
/* As prctl(PR_SET_SECCOMP). */
long guest_filter_prctl(struct task *task, uint64_t mode, guest_addr program);
bool guest_filter_action_is_known(uint32_t action);

/* SECCOMP_MODE_*, and the number of filters. */
int guest_filter_mode(const struct task *task);
unsigned guest_filter_count(const struct task *task);

/* For a new task. */
void guest_filter_inherit(struct task *task, const struct task *parent);
/* Accepts NULL. */
void guest_filter_put(struct guest_filter *filter);

/* Server. May block. False if the syscall in task->regs is not to be made: rax is then settled. */
bool guest_filter_admit(struct task *task);
/* True if the task's filters allow this syscall whatever its arguments. */
bool guest_filter_always_allows(const struct task *task, unsigned number);
