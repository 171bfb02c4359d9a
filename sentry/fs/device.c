#include "sentry/fs/device.h"

/* The linker marks the ends of the section. */
extern const struct char_device *const __start_char_devices[] __attribute__((weak));
extern const struct char_device *const __stop_char_devices[] __attribute__((weak));

const struct char_device *char_device_find(dev_t number)
{
	for (ptrdiff_t i = 0; i < __stop_char_devices - __start_char_devices; i++) {
		const struct char_device *device = __start_char_devices[i];

		if (major(number) == device->major &&
		    minor(number) - device->first_minor < device->minor_count)
			return device;
	}
	return NULL;
}
