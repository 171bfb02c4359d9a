/* Character devices, by number. A node of any file system opens the sentry's, never the host's. */
#pragma once

#include <sys/sysmacros.h>

#include "sentry/fs/file.h"

struct char_device {
	unsigned major, first_minor, minor_count;
	const struct file_ops *ops; /* what the file starts with */
	/* Optional; as the inode operation. The number is file->inode->attr.rdev. May block. */
	int (*open)(struct task *task, struct file *file);
};

/* Enters a device, at file scope: `CHAR_DEVICE(null_device);`. */
#define CHAR_DEVICE(device)                                  \
	static const struct char_device *const link_##device \
		__attribute__((used, section("char_devices"))) = &device

/* NULL if there is none. */
const struct char_device *char_device_find(dev_t number);
