#include "tests/fuzz/config/samples.h"

#include <jansson.h>

#include "base/log.h"
#include "base/text.h"
#include "tests/fuzz/support/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

#define JSON(...) #__VA_ARGS__

/* clang-format off */
static const char process[] = JSON(
	"args": ["sh", "-c"], "cwd": "/", "env": ["A=1", "B=", "A=2"], "terminal": true,
	"consoleSize": {"height": 24, "width": 80}, "noNewPrivileges": true, "oomScoreAdj": -5,
	"user": {"uid": 1, "gid": 2, "umask": 18, "additionalGids": [3, 4]},
	"capabilities": {"effective": ["CAP_KILL"], "permitted": [], "inheritable": [],
			 "bounding": ["CAP_BPF", "CAP_X"], "ambient": []},
	"rlimits": [{"type": "RLIMIT_NOFILE", "soft": 1, "hard": 2}],
	"apparmorProfile": "unconfined", "selinuxLabel": "x");

/* Each is added to the least that is accepted. Small documents keep each change near what counts. */
static const struct {
	const char *top, *platform, *namespaces;
} parts[] = {
	{ JSON("mounts": [
		{"destination": "/dev", "type": "tmpfs", "options": ["ro", "rw", "slave", "size=1m"]},
		{"destination": "a/../b//.", "source": "rootfs/file", "options": ["rbind"]},
		{"destination": "/sys", "type": "bind", "source": "/", "uidMappings": []}],),
	  JSON("rootfsPropagation": "shared", "maskedPaths": ["/a"], "readonlyPaths": ["/b"],
	       "devices": [{"path": "/n", "type": "c", "major": 1, "minor": 3, "fileMode": 438,
			    "uid": 0, "gid": 0}],), "" },
	{ JSON("ociVersion": "1.2.0", "hostname": "a", "domainname": "b", "annotations": {"a": "b"},
	       "hooks": {"prestart": [{"path": "/a", "args": ["a"], "env": ["A=1"], "timeout": 1}]},),
	  JSON("uidMappings": [{"containerID": 0, "hostID": 1, "size": 2}], "gidMappings": [{}],
	       "sysctl": {"net.a": "1", "kernel/b": "2"}, "intelRdt": {},
	       "personality": {"domain": "LINUX"},),
	  JSON(, {"type": "uts"}, {"type": "user"}, {"type": "network", "path": "/a"}) },
	{ "", JSON("cgroupsPath": "a:b:c", "resources": {
		"memory": {"limit": 1, "reservation": -1, "swap": 18446744073709551615},
		"pids": {"limit": 9},
		"cpu": {"quota": 1, "period": 2, "shares": 3, "cpus": "0", "mems": "0"}},), "" },
	{ "", JSON("seccomp": {"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 38,
		"flags": ["SECCOMP_FILTER_FLAG_LOG"], "syscalls": [
		{"names": ["read", "socketcall"], "action": "SCMP_ACT_ALLOW"},
		{"names": ["clone"], "action": "SCMP_ACT_TRACE", "errnoRet": 1, "args": [
			{"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 1, "valueTwo": 2},
			{"index": 1, "op": "SCMP_CMP_GT", "value": 4294967296}]}]},), "" },
};

static const char odd_values[] = JSON([
	null, true, false, 0, -1, 5, 65536, 4294967295, 4294967296, 9223372036854775807,
	-9223372036854775808, 0.5, -0.0, 1e19, 1e308, "", "/", "..", "=", "\n", [], {}, [null], [{}]]);
/* clang-format on */

void samples_add_seeds(void)
{
	scoped_text struct text text = { 0 };

	text_printf(&text, "\xef\xbb\xbf{%s}\r\n", process);
	fuzz_add_seed(text.bytes, text.length);
	fuzz_add_seed(text.bytes + 3, text.length - 3);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		text.length = 0;
		text_printf(&text,
			    "{%s\"root\":{\"path\":\"rootfs\",\"readonly\":true},\"process\":{%s},"
			    "\"linux\":{%s\"namespaces\":[{\"type\":\"pid\"}%s]}}",
			    parts[i].top, i ? "\"args\":[\"a\"],\"cwd\":\"/\"" : process,
			    parts[i].platform, parts[i].namespaces);
		fuzz_add_seed(text.bytes, text.length);
	}
}

/* Where a value is held: under `key`, or without one at `index`. */
struct slot {
	json_t *holder, *value;
	const char *key;
	size_t index;
};

/* Any of the values in a document, each as likely as the next. */
static struct slot choose_slot(json_t *root, unsigned *seed)
{
	json_auto_t *pending = json_pack("[O]", root);
	struct slot chosen = { 0 };
	unsigned seen = 0;

	for (size_t i = 0; i < json_array_size(pending); i++) {
		struct slot slot = { json_array_get(pending, i) };

		json_object_foreach(slot.holder, slot.key, slot.value) {
			json_array_append(pending, slot.value);
			chosen = rand_r(seed) % ++seen ? chosen : slot;
		}
		json_array_foreach(slot.holder, slot.index, slot.value) {
			json_array_append(pending, slot.value);
			chosen = rand_r(seed) % ++seen ? chosen : slot;
		}
	}
	return chosen;
}

/* NULL if the change made no value. */
static json_t *change_value(const json_t *value, unsigned *seed)
{
	json_auto_t *odd = json_loads(odd_values, 0, NULL);
	json_int_t number = json_integer_value(value);
	char text[128];

	ensure(odd);
	if (rand_r(seed) % 3 == 0 || !(json_is_string(value) || json_is_integer(value)))
		return json_incref(json_array_get(odd, rand_r(seed) % json_array_size(odd)));
	if (json_is_integer(value)) {
		LLVMFuzzerMutate((uint8_t *)&number, sizeof(number), sizeof(number));
		return json_integer(number);
	}

	size_t length = min(json_string_length(value), sizeof(text));

	memcpy(text, json_string_value(value), length);
	return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, length, sizeof(text)));
}

static void change_slot(struct slot slot, unsigned *seed)
{
	int how = rand_r(seed) % 8;

	if (slot.key && how == 0)
		json_object_del(slot.holder, slot.key);
	else if (slot.key)
		json_object_set_new(slot.holder, slot.key, change_value(slot.value, seed));
	else if (how == 0)
		json_array_remove(slot.holder, slot.index);
	else if (how < 4)
		json_array_append_new(slot.holder, json_deep_copy(slot.value));
	else
		json_array_set_new(slot.holder, slot.index, change_value(slot.value, seed));
}

/* Nearly any change of bytes is a syntax error, which only the parser would ever see. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	json_auto_t *root = seed % 4 ? json_loadb((char *)data, size, 0, NULL) : NULL;
	struct slot slot = root ? choose_slot(root, &seed) : (struct slot){ 0 };

	if (!slot.holder)
		return LLVMFuzzerMutate(data, size, room);
	change_slot(slot, &seed);
	return min(json_dumpb(root, (char *)data, room, JSON_COMPACT), room);
}
