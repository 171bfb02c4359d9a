/*
 * Shells and posix_spawn() change their signal mask and actions all the time. While a process has
 * one thread and no signal pending, a change has no effect until a signal is sent. So its stub may
 * answer, and whoever is about to look at the mask or the actions catches up first.
 */
#pragma once

struct task;

/* Server. The task has asked the sentry about its mask or an action. */
void signal_shortcut_learn(struct task *task);
/* Server. Just before the guest runs. */
void signal_shortcut_offer(struct task *task);
/* From any thread. Applies what the stub has answered, and has it answer no more for now. */
void signal_catch_up(struct task *task);
