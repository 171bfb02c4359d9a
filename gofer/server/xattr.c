/* Extended attributes. */
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "gofer/server/operations.h"
#include "gofer/server/place.h"

/* The others steer the host: security labels, overlayfs's own marks, access control lists. */
static bool is_guest_key(const char *key)
{
	return strncmp(key, "user.", strlen("user.")) == 0 ||
	       strcmp(key, "security.capability") == 0;
}

/* Returns the key, or an error pointer. */
static const char *take_object_and_key(struct gofer_exchange *exchange, enum gofer_intent intent,
				       struct gofer_object *object)
{
	const struct gofer_xattr *request = exchange->body;
	int error = gofer_object_take(exchange, &request->target, intent, object);

	if (error)
		return err_ptr(error);

	const char *key = gofer_take_string(exchange, XATTR_NAME_MAX);

	if (!key)
		return err_ptr(-ERANGE);
	if (is_guest_key(key))
		return key;
	return err_ptr(intent == GOFER_INTENT_WRITE ? -EOPNOTSUPP : -ENODATA);
}

static long reply_with(struct gofer_exchange *exchange, size_t size)
{
	const struct gofer_xattr *request = exchange->body;

	if (request->size && size > request->size)
		return -ERANGE;
	exchange->reply_size = request->size ? size : 0;
	return size;
}

static long serve_getxattr(struct gofer_exchange *exchange)
{
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	const char *key = take_object_and_key(exchange, GOFER_INTENT_INSPECT, &object);

	if (is_err(key))
		return ptr_err(key);

	const struct gofer_xattr *request = exchange->body;
	ssize_t size = getxattr(descriptor_path(object.fd).text, key, exchange->reply,
				min_t(size_t, request->size, XATTR_SIZE_MAX));

	return size < 0 ? -errno : reply_with(exchange, size);
}

static long serve_listxattr(struct gofer_exchange *exchange)
{
	const struct gofer_xattr *request = exchange->body;
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	int error = gofer_object_take(exchange, &request->target, GOFER_INTENT_INSPECT, &object);

	if (error)
		return error;

	char *keys = exchange->reply;
	ssize_t size = listxattr(descriptor_path(object.fd).text, keys, XATTR_LIST_MAX);
	size_t kept = 0;

	if (size < 0)
		return -errno;
	keys[size] = '\0';
	for (char *key = keys, *next; key < keys + size; key = next) {
		next = key + strlen(key) + 1;
		if (!is_guest_key(key))
			continue;
		memmove(keys + kept, key, next - key);
		kept += next - key;
	}
	return reply_with(exchange, kept);
}

static long serve_setxattr(struct gofer_exchange *exchange)
{
	const struct gofer_xattr *request = exchange->body;
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	const char *key = take_object_and_key(exchange, GOFER_INTENT_WRITE, &object);

	if (is_err(key))
		return ptr_err(key);
	return host_result(setxattr(descriptor_path(object.fd).text, key, exchange->data,
				    exchange->data_size, request->flags));
}

static long serve_removexattr(struct gofer_exchange *exchange)
{
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	const char *key = take_object_and_key(exchange, GOFER_INTENT_WRITE, &object);

	if (is_err(key))
		return ptr_err(key);
	return host_result(removexattr(descriptor_path(object.fd).text, key));
}

const struct gofer_operation gofer_xattr_operations[] = {
	{ GOFER_GETXATTR, sizeof(struct gofer_xattr), serve_getxattr },
	{ GOFER_LISTXATTR, sizeof(struct gofer_xattr), serve_listxattr },
	{ GOFER_SETXATTR, sizeof(struct gofer_xattr), serve_setxattr },
	{ GOFER_REMOVEXATTR, sizeof(struct gofer_xattr), serve_removexattr },
	{ 0 },
};
