#include "warden/proxy/target.h"

#include <string.h>

bool session_target_is_localhost(const struct session_target *target)
{
	return !strcmp(target->name, "127.0.0.1") || !strcmp(target->name, "::1");
}

static bool is_name(const char *name, const char *claimed, size_t length)
{
	return length == strlen(name) && !strncasecmp(claimed, name, length);
}

bool session_target_is_named(const struct session_target *target, const char *claimed,
			     size_t length)
{
	if (length && claimed[length - 1] == '.')
		length--;
	return is_name(target->name, claimed, length) ||
	       (session_target_is_localhost(target) && is_name(LOCALHOST, claimed, length));
}
