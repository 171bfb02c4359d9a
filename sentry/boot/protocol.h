/*
 * How the command line starts and steers a sentry.
 *
 * The sentry holds one end of a datagram socket, whose name is in the container's state directory.
 * Each datagram is a control_request. Those that are answered carry descriptors: a socket for the
 * replies, then a memory file with a description, then the new process's own 0, 1, 2 and so on.
 *
 * A description is a structure followed by the bytes that its spans point to, so the sentry needs
 * no parser. Requests are trusted. Replies are not: they come from a process that may be broken.
 */
#pragma once

#include <string.h>
#include <sys/resource.h>

#include "base/compiler.h"
#include "jail/jail.h"

/* Changes whenever anything here does, since a container can outlive an upgrade. */
#define CONTROL_VERSION 1

#define CONTROL_FD (JAIL_GOFER_FD_FIRST + JAIL_GOFER_FD_COUNT - 1)
#define CONTROL_INIT_PID 1

/* See gofer/server/tripwire.h. */
#define SENTRY_TRIPWIRE_PAGE_FD 4
#define SENTRY_TRIPWIRE_SOCKET_FD 5

/* The sentry's own oom_score_adj in /proc, which it closes before its jail does. */
#define SENTRY_OOM_SCORE_FD 3
#define OOM_SCORE_MAX 1000
/* Stubs score this much higher, so that the host kills a guest rather than its kernel. */
#define STUB_OOM_MARGIN 200

/* With one of these as its argument, the sentry prints its syscall table and runs nothing. */
#define SENTRY_PRINT_SYSCALLS "--syscalls"
#define SENTRY_PRINT_MARKDOWN "--syscalls-markdown"

enum {
	CONTROL_FD_REPLY,
	CONTROL_FD_DESCRIPTION,
	CONTROL_FD_GUEST,
	CONTROL_FDS_MAX = 253 /* what Linux lets one message carry */
};
#define CONTROL_GUEST_FDS_MAX (CONTROL_FDS_MAX - CONTROL_FD_GUEST)

enum control_kind {
	CONTROL_BOOT,  /* always first. Has a boot_sandbox; gets READY or FAILED */
	CONTROL_START, /* lets pid 1 run; may have an empty, read-only file to hold open */
	CONTROL_EXEC,  /* has a boot_process; gets FAILED, or READY and later EXITED */
	CONTROL_SIGNAL,
	CONTROL_SIGNAL_ALL,
	CONTROL_SIGNAL_TREE, /* a process that CONTROL_EXEC started, and all that stem from it */
	CONTROL_TERMINAL_SIGNAL, /* one that the host's terminal raised */
	CONTROL_SET_LIMITS,
	CONTROL_LIST,	 /* has only a reply socket; gets a PROCESS for each, then READY */
	CONTROL_PROFILE, /* the same, but after `seconds` it gets the LINEs of a report */
	CONTROL_PUBLISH, /* has only a listening socket, which is to lead to `port` */
};

/* 0 stands for no limit. */
struct boot_limits {
	uint64_t memory, pids, cpu_quota_us, cpu_period_us;
};

struct control_request {
	uint32_t version, kind;
	int32_t pid, signal;
	uint32_t seconds;
	uint32_t port;
	struct boot_limits limits;
};

enum control_reply_kind {
	CONTROL_READY,	 /* `value` is the pid of the new process, if there is one */
	CONTROL_FAILED,	 /* `text` says why */
	CONTROL_EXITED,	 /* `value` is a status as a shell reports it */
	CONTROL_PROCESS, /* `value` is its pid and `text` its name */
	CONTROL_LINE,	 /* of text */
};

#define CONTROL_TEXT_MAX 512

struct control_reply {
	uint32_t kind;
	int32_t value;
	int32_t parent, uid, stub_pid; /* of a PROCESS; the last in the sentry's pid namespace */
	/* Of one that EXITED, with the children that it reaped. */
	uint32_t signal, cpu_ms, peak_resident_kib;
	char text[CONTROL_TEXT_MAX];
};

/* A shell's status for a process that a signal ended is this plus the signal. */
#define STATUS_SIGNALLED 128

/* Aligned bytes of the description. A string includes its NUL; a list is strings end to end. */
struct boot_span {
	uint32_t offset, size;
};

struct boot_identity {
	uint32_t uid, gid, umask;
	uint64_t effective, permitted, inheritable, bounding, ambient;
	bool no_new_privileges;
	int32_t oom_score_adjustment;
	uint32_t rlimits_given; /* a bit for each resource */
	struct rlimit rlimits[RLIM_NLIMITS];
};

/* A first process with no arguments runs nothing: it holds the sandbox open for others to join. */
struct boot_process {
	struct boot_span arguments, environment, directory;
	struct boot_span groups; /* of gid_t */
	struct boot_identity identity;
	uint32_t terminal_fds; /* a bit for each of 0, 1 and 2 that is its terminal */
};

enum boot_mount_kind {
	BOOT_MOUNT_EXPORT,   /* the gofer's next export: they are numbered in order of mounting */
	BOOT_MOUNT_INTERNAL, /* a file system of the sentry's own */
	BOOT_MOUNT_SYMLINK,  /* no mount, but a link to `source` */
};

/* Not a flag of mount(2): a tmpfs starts as a copy of what it hides. */
#define MOUNT_COPY_UP (1U << 31)
/*
 * Nor are these. An export that is read-only on the host is writable to the guest through an
 * overlay: in memory, with the mount's options as a tmpfs's, or in the next two exports, which are
 * the upper layer and the journal and are mounted nowhere.
 */
#define MOUNT_OVERLAY_IN_MEMORY (1U << 30)
#define MOUNT_OVERLAY (1U << 29)
#define MOUNT_OVERLAY_PART (1U << 28)

struct boot_mount {
	uint32_t kind;
	uint32_t flags; /* MS_RDONLY and its kin */
	struct boot_span destination, type, source, options;
};

struct boot_device {
	struct boot_span path;
	uint32_t mode, major, minor, uid, gid;
};

/* These are set on the host, where the sockets are. */
static inline bool sysctl_is_network(const char *name)
{
	return !strncmp(name, "net.", strlen("net.")) || !strncmp(name, "net/", strlen("net/"));
}

enum boot_platform {
	BOOT_PLATFORM_DEFAULT,
	BOOT_PLATFORM_SECCOMP,
	BOOT_PLATFORM_PTRACE,
	BOOT_PLATFORM_NOTIFY,
};

struct boot_options {
	uint32_t platform, log_level;
	bool no_patch, strace, profile, log_json;
	bool ordinary_init; /* pid 1 is not shielded from signals that it has no handler for */
};

struct boot_sandbox {
	struct boot_process process;
	struct boot_options options;
	struct boot_limits limits;
	uint32_t idle_seconds; /* it ends after this long with no CONTROL_EXEC process, if not 0 */
	struct boot_span mounts;  /* of boot_mount; the first is the root */
	struct boot_span devices; /* of boot_device */
	struct boot_span masked_paths, read_only_paths;
	struct boot_span sysctls; /* names and values in turn */
	struct boot_span seccomp; /* of sock_filter */
};
