/* Turns an operation's bytes into arguments that stand a good chance of meaning something. */
#include <asm/prctl.h>
#include <asm/termbits.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "sentry/fs/fd_table.h"
#include "tests/fuzz/syscalls/program.h"

#define BUFFER_COUNT 8
#define BUFFER_SPACING 512
#define FRESH_START (ARENA + 2 * PAGE_SIZE)
#define FRESH_SIZE (2 * PAGE_SIZE)
#define FIELDS_MAX 32
#define RECENT_MAX 4

/* clang-format off */
static const char *const paths[] = {
	"", ".", "..", "/", "a", "b", "d", "d/", "d/a", "d/b", "d/d", "d/d/a", "d/../b", "link",
	"link/", "fifo", "socket", "program", "/tmp", "/tmp/a", "/tmp/d", "/overlay", "/overlay/a",
	"/overlay/d", "/bin/program", "/bin/script", "/bin/setuid", "/dev", "/dev/null", "/dev/zero",
	"/dev/full", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/pts/0", "/dev/mqueue",
	"/dev/mqueue/a", "/dev/fd/0", "/dev/fd/1", "/proc", "/proc/1", "/proc/2", "/proc/self",
	"/proc/thread-self", "/proc/self/task/2", "/proc/net", "/proc/sys/kernel", "/proc/sys/fs",
	"/proc/sysvipc/msg", "/proc/sysvipc/sem", "/proc/sysvipc/shm", "/proc/locks", "/proc/stat",
	"/proc/meminfo", "/proc/cpuinfo", "/proc/loadavg", "/proc/uptime", "/proc/config.gz",
	"/proc/filesystems", "/proc/sys/fs/mqueue/msg_max", "/proc/sys/fs/mqueue/msgsize_max",
	"/proc/sys/net/core/somaxconn", "/sys/devices/system/cpu", "/sys/devices/system/node",
	"/sys/fs/cgroup", "cpu0", "online", "cpu.max", "cpu.stat", "memory.current", "cgroup.procs",
	"sem", "shmmax", "msgmnb", "msgmax", "hostname", "pid_max", "ns_last_pid", "random/uuid",
	"tcp", "tcp6", "udp", "unix", "sockstat", "dev", "route", "0", "1", "2", "task", "fd", "fd/0",
	"fdinfo", "fdinfo/0", "fdinfo/1", "fdinfo/2", "ns", "ns/pid", "cwd", "root", "exe", "auxv",
	"cgroup", "children", "cmdline", "comm", "coredump_filter", "environ", "io", "limits", "maps",
	"mem", "mountinfo", "mounts", "oom_score", "oom_score_adj", "personality", "schedstat",
	"smaps", "stat", "statm", "status", "syscall", "timers", "timerslack_ns", "wchan", "user.a",
	"user.b", "trusted.a", "security.capability", "system.posix_acl_access",
	"trusted.overlay.opaque", "user.overlay.opaque", ".wh.a", "lo",
};

static const uint64_t edges[] = {
	INT32_MAX, INT32_MAX - 1, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MAX - 1, INT64_MIN,
	INT64_MAX - PAGE_SIZE + 1, -PAGE_SIZE, 255, 256, 1023, 1024, 1025, 4095, 4096, 4097, 8192,
	32767, 65535, 65536, 65537, 262145, 999999, 999999999, 1000000000, INT64_MAX / NS_PER_SECOND,
	0x400000, 0x7effffffffff, 0x7efffffff000, 0x7f0000000000, 0x7ffffffff000, ARENA, ARENA_SIZE,
	ARENA + ARENA_SIZE - 1, ARENA + ARENA_SIZE - 8, ARENA + ARENA_SIZE - PAGE_SIZE,
};

/* The first of each family: a second byte picks among those that follow it. */
static const uint32_t commands[] = {
	TCGETS, TIOCSWINSZ, TIOCSBRK, FIONCLEX, TCGETS2, TCSETS2, TIOCGPTN, TIOCSPTLCK, TIOCGDEV,
	TIOCSIG, TIOCGPKT, FIOSETOWN, SIOCGIFNAME, SIOCGIFHWADDR, SIOCGIFTXQLEN, F_SETLEASE,
	F_OFD_GETLK, PTRACE_SETOPTIONS, ARCH_SET_GS, ARCH_GET_CPUID, PR_SET_PDEATHSIG, PR_SET_SECCOMP,
	PR_GET_TID_ADDRESS, 128, 256,
};
/* clang-format on */

struct recent {
	uint64_t values[RECENT_MAX];
	unsigned count;
};

static struct recent ids, mappings;
static size_t fresh_used;

void values_reset(void)
{
	ids = mappings = (struct recent){ 0 };
	fresh_used = 0;
}

static uint64_t recall(const struct recent *recent, unsigned age)
{
	return recent->values[(recent->count - 1 - age) % RECENT_MAX];
}

void values_note_result(unsigned number, long result)
{
	if (result < 0)
		return;
	if (number == SYS_shmget || number == SYS_semget || number == SYS_msgget)
		ids.values[ids.count++ % RECENT_MAX] = result;
	if (number == SYS_mmap || number == SYS_mremap || number == SYS_shmat || number == SYS_brk)
		mappings.values[mappings.count++ % RECENT_MAX] = result;
}

int values_find_path(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (strcmp(paths[i], path) == 0)
			return i;
	return -1;
}

static guest_addr place(struct task *task, const void *bytes, size_t size)
{
	if (fresh_used + size > FRESH_SIZE)
		fresh_used = 0;

	guest_addr address = FRESH_START + fresh_used;

	platform_write(task->thread, address, bytes, size);
	fresh_used += align_up(size, sizeof(uint64_t));
	return address;
}

static guest_addr place_path(struct task *task, uint8_t index)
{
	const char *path = paths[index % ARRAY_SIZE(paths)];

	return place(task, path, strlen(path) + 1);
}

static guest_addr place_bytes(struct task *task, struct fuzz_input *input, uint8_t length)
{
	char bytes[UINT8_MAX + 1];

	fuzz_take_bytes(input, bytes, length);
	bytes[length] = '\0';
	return place(task, bytes, length + 1);
}

static guest_addr buffer_address(uint8_t index)
{
	return ARENA + index % BUFFER_COUNT * BUFFER_SPACING;
}

static int recent_fd(struct task *task, uint8_t age)
{
	int count = 0;

	while (fd_peek(task->files, count))
		count++;
	return count ? count - 1 - age % count : 0;
}

static uint64_t natural_value(struct task *task, enum syscall_argument kind, uint8_t byte)
{
	switch (kind) {
	case ARG_FD:
		return recent_fd(task, byte);
	case ARG_DIRFD:
		return byte % 2 ? recent_fd(task, byte / 2) : AT_FDCWD;
	case ARG_STRING:
		return place_path(task, byte);
	case ARG_PTR:
	case ARG_STRINGS:
	case ARG_BYTES_IN:
	case ARG_BYTES_OUT:
		return byte % 4 ? buffer_address(byte / 4) : 0;
	case ARG_SIZE:
		return byte < 128 ? byte : (byte - 127) % 32 * PAGE_SIZE;
	case ARG_MODE:
		return (byte & 0xf0) << 8 | (byte & 8 ? S_ISUID | S_ISGID : 0) | (byte & 7) * 0111;
	case ARG_SIGNAL:
		return byte % 65;
	case ARG_OPEN_FLAGS:
		return (byte & O_ACCMODE) | (byte & 4 ? O_CREAT : 0) | (byte & 8 ? O_NONBLOCK : 0) |
		       (byte & 16 ? BIT(7 + byte / 16) : 0);
	case ARG_AT_FLAGS:
	case ARG_CLONE_FLAGS:
		return byte << 8;
	case ARG_PROT:
		return byte % 8;
	default:
		return byte < 128 ? byte % 4 : byte % 32;
	}
}

/* NOLINTBEGIN(misc-no-recursion): NESTING_MAX bounds it. */

static uint64_t decode(struct task *task, struct fuzz_input *input, enum syscall_argument kind,
		       unsigned depth);

static guest_addr place_fields(struct task *task, struct fuzz_input *input, uint8_t count,
			       size_t width, unsigned depth)
{
	/* Zeros follow, for the fields that are left out. */
	char bytes[(FIELDS_MAX + 16) * sizeof(uint64_t)] = { 0 };

	count = depth < NESTING_MAX ? count % FIELDS_MAX : 0;
	for (unsigned i = 0; i < count; i++) {
		uint64_t field = decode(task, input, ARG_INT, depth + 1);

		memcpy(bytes + i * width, &field, width);
	}
	return place(task, bytes, count * width + 16 * sizeof(uint64_t));
}

static uint64_t decode(struct task *task, struct fuzz_input *input, enum syscall_argument kind,
		       unsigned depth)
{
	enum form form = fuzz_take(input, uint8_t) % FORM_LIMIT;

	if (form == FORM_32)
		return fuzz_take(input, int32_t);
	if (form == FORM_64)
		return fuzz_take(input, uint64_t);

	uint8_t byte = fuzz_take(input, uint8_t);
	uint64_t word = 0;

	switch (form) {
	case FORM_8:
		return (int8_t)byte;
	case FORM_BIT:
		return BIT(byte % 64);
	case FORM_EDGE:
		return edges[byte % ARRAY_SIZE(edges)];
	case FORM_COMMAND:
		return commands[byte % ARRAY_SIZE(commands)] + fuzz_take(input, uint8_t) % 20;
	case FORM_FD:
		return recent_fd(task, byte);
	case FORM_ID:
		return recall(&ids, byte);
	case FORM_MAPPING:
		return recall(&mappings, byte >> 4) + byte % 16 * PAGE_SIZE;
	case FORM_BUFFER:
		return buffer_address(byte);
	case FORM_LOADED:
		platform_read(task->thread, &word, buffer_address(byte), sizeof(word));
		return word;
	case FORM_STACK:
		return task->regs.rsp + byte * sizeof(word);
	case FORM_PATH:
		return place_path(task, byte);
	case FORM_BYTES:
		return place_bytes(task, input, byte);
	case FORM_SHORTS:
	case FORM_INTS:
	case FORM_WORDS:
		return place_fields(task, input, byte, sizeof(short) << (form - FORM_SHORTS),
				    depth);
	default:
		return natural_value(task, kind, byte);
	}
}

/* NOLINTEND(misc-no-recursion) */

void values_decode(struct task *task, struct fuzz_input *operation, const uint8_t *kinds,
		   uint64_t arguments[SYSCALL_ARGUMENTS_MAX])
{
	for (int i = 0; i < SYSCALL_ARGUMENTS_MAX; i++)
		arguments[i] = decode(task, operation, kinds ? kinds[i] : ARG_INT, 0);
}
