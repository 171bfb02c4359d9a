/* /proc/config.gz: the options of Linux whose features Picket has, for programs that check. */
#include "sentry/fs/proc/entry.h"

#define CRC32_POLYNOMIAL 0xedb88320U

static const char options[] = "CONFIG_64BIT=y\n"
			      "CONFIG_X86_64=y\n"
			      "CONFIG_X86=y\n"
			      "CONFIG_MMU=y\n"
			      "CONFIG_SMP=y\n"
			      "CONFIG_HZ=1000\n"
			      "CONFIG_ADVISE_SYSCALLS=y\n"
			      "CONFIG_AIO=y\n"
			      "CONFIG_BINFMT_ELF=y\n"
			      "CONFIG_BINFMT_SCRIPT=y\n"
			      "CONFIG_CROSS_MEMORY_ATTACH=y\n"
			      "CONFIG_DNOTIFY=y\n"
			      "CONFIG_EPOLL=y\n"
			      "CONFIG_EVENTFD=y\n"
			      "CONFIG_FILE_LOCKING=y\n"
			      "CONFIG_FUTEX=y\n"
			      "CONFIG_FUTEX_PI=y\n"
			      "CONFIG_HIGH_RES_TIMERS=y\n"
			      "CONFIG_IKCONFIG=y\n"
			      "CONFIG_IKCONFIG_PROC=y\n"
			      "CONFIG_INET=y\n"
			      "CONFIG_INOTIFY_USER=y\n"
			      "CONFIG_IPV6=y\n"
			      "CONFIG_MEMFD_CREATE=y\n"
			      "CONFIG_MULTIUSER=y\n"
			      "CONFIG_NET=y\n"
			      "CONFIG_POSIX_MQUEUE=y\n"
			      "CONFIG_POSIX_TIMERS=y\n"
			      "CONFIG_PROC_FS=y\n"
			      "CONFIG_PROC_SYSCTL=y\n"
			      "CONFIG_SECCOMP=y\n"
			      "CONFIG_SECCOMP_FILTER=y\n"
			      "CONFIG_SHMEM=y\n"
			      "CONFIG_SIGNALFD=y\n"
			      "CONFIG_SYSFS=y\n"
			      "CONFIG_SYSVIPC=y\n"
			      "CONFIG_TIMERFD=y\n"
			      "CONFIG_TMPFS=y\n"
			      "CONFIG_TMPFS_XATTR=y\n"
			      "CONFIG_TTY=y\n"
			      "CONFIG_UNIX=y\n"
			      "CONFIG_UNIX98_PTYS=y\n";

static uint32_t crc32(const char *bytes, size_t size)
{
	uint32_t crc = ~0U;

	while (size--) {
		crc ^= (uint8_t)*bytes++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
	}
	return ~crc;
}

/* One final block that is stored as it is (RFC 1951, 3.2.4), so no compressor is needed. */
static int show_config(struct task *task, const struct proc_entry *entry, struct text *text)
{
	static const uint8_t gzip_header[] = { 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3 },
			     final_block = 1;
	const uint16_t size = sizeof(options) - 1, sizes[] = { size, ~size };
	const uint32_t trailer[] = { crc32(options, size), size };

	text_append(text, gzip_header, sizeof(gzip_header));
	text_append(text, &final_block, sizeof(final_block));
	text_append(text, sizes, sizeof(sizes));
	text_append(text, options, size);
	text_append(text, trailer, sizeof(trailer));
	return 0;
}

PROC_FILE(config, "/proc/config.gz", .show = show_config);
