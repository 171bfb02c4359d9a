/*
 * What a stub may answer by itself, and from what. The sentry writes these for the stub to read.
 * The guest can write them too, but a false answer deceives only its own address space.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "platform/signal_abi.h"

/* Each is a family of syscalls. */
enum shortcut {
	SHORTCUT_IDENTITY = 1 << 0,
	SHORTCUT_SIGNALS = 1 << 1,
	SHORTCUT_FORECAST = 1 << 2,
	SHORTCUT_EPOLL = 1 << 3,
	SHORTCUT_NAMES = 1 << 4, /* see platform/name_table.h */
};

struct platform_identity {
	uint32_t pid, tid, ppid, uid, euid, gid, egid;
};

enum forecast_kind {
	FORECAST_CLOSE = 1 << 0,
	FORECAST_STAT = 1 << 1,
	FORECAST_CONTENT = 1 << 2, /* the file's first bytes; its position is 0 */
	FORECAST_END = 1 << 3,	   /* there are no more */
};

#define FORECAST_CONTENT_MAX 0x8000
/* In cycles, or some 60 us: how long what was learnt of a file may stand for the present. */
#define FORECAST_LIFETIME 200000

/* Answers for calls on one descriptor. They last until the guest next stops. */
struct forecast {
	uint32_t kinds;
	int fd;
	uint64_t made_at; /* by the time-stamp counter */
	uint32_t content_length;
	struct stat stat;
};

/* What the stub has answered from a forecast. */
struct forecast_use {
	uint32_t position, reads, bytes_read;
	uint8_t statted, closed;
};

#define EPOLL_BACKLOG_FDS 1024
#define EPOLL_BACKLOG_CHANGES 8

struct epoll_change {
	uint16_t operation, fd;
	struct epoll_event event;
};

/* The epoll_ctl() calls that a stub has answered since it last stopped, and what it went by. */
struct epoll_backlog {
	int epoll_fd;
	uint32_t count;
	struct epoll_change changes[EPOLL_BACKLOG_CHANGES];
	uint64_t known[EPOLL_BACKLOG_FDS / 64]; /* the descriptors that it may answer for */
	uint64_t watched[EPOLL_BACKLOG_FDS / 64];
};

#define SIGNAL_BACKLOG_CHANGES 24

struct signal_change {
	int signo; /* or 0 for the thread's mask, which is action.mask */
	struct signal_action action;
};

/* A thread's signal state as its stub knows it, and what it has changed since it last stopped. */
struct signal_backlog {
	signal_set blocked;
	struct signal_action actions[SIGNAL_MAX];
	struct signal_change changes[SIGNAL_BACKLOG_CHANGES];
};
