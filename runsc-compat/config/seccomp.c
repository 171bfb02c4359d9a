/*
 * Compiles a config.json's seccomp profile into the BPF program that the sentry runs on each guest
 * syscall. Only x86-64 is compiled: the sentry refuses the other entries whatever a profile says.
 */
#include <seccomp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/config/config.h"

#define SYSCALL_ARGUMENTS 6
#define CONDITIONS_MAX 64
#define COMPILE_SECONDS_MAX 5
/* A profile that is no heavier compiles at once. See weigh(). */
#define LIGHT_WEIGHT 4096
#define COSTLY_WEIGHT 32

const struct named_value seccomp_actions[] = {
	{ "SCMP_ACT_ALLOW", SCMP_ACT_ALLOW },
	{ "SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0) },
	{ "SCMP_ACT_KILL", SCMP_ACT_KILL },
	{ "SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS },
	{ "SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD },
	{ "SCMP_ACT_LOG", SCMP_ACT_LOG },
	{ "SCMP_ACT_TRACE", SCMP_ACT_TRACE(0) },
	{ "SCMP_ACT_TRAP", SCMP_ACT_TRAP },
	{ 0 },
};

const struct named_value seccomp_operators[] = {
	{ "SCMP_CMP_EQ", SCMP_CMP_EQ },
	{ "SCMP_CMP_NE", SCMP_CMP_NE },
	{ "SCMP_CMP_LT", SCMP_CMP_LT },
	{ "SCMP_CMP_LE", SCMP_CMP_LE },
	{ "SCMP_CMP_GT", SCMP_CMP_GT },
	{ "SCMP_CMP_GE", SCMP_CMP_GE },
	{ "SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ },
	{ 0 },
};

/* None of these changes what a guest may do. */
const struct named_value seccomp_flags[] = {
	{ "SECCOMP_FILTER_FLAG_TSYNC" },
	{ "SECCOMP_FILTER_FLAG_LOG" },
	{ "SECCOMP_FILTER_FLAG_SPEC_ALLOW" },
	{ 0 },
};

DEFINE_CLEANUP(void, seccomp_release)

struct rule {
	uint32_t action;
	struct scmp_arg_cmp conditions[CONDITIONS_MAX];
	unsigned count;
	bool alternatives; /* runc reads two conditions on one argument as "any of them all" */
};

struct compilation {
	struct node entries;
	uint32_t fallback;
	scmp_filter_ctx filter; /* NULL while the entries are only checked and weighed */
	int highest;		/* the last syscall that is named */
	size_t weight;
};

static uint32_t read_action(struct node name, struct node error_number)
{
	uint32_t action = node_choice(name, seccomp_actions);

	if (action == SCMP_ACT_ERRNO(0) || action == SCMP_ACT_TRACE(0))
		action |= (uint16_t)node_u32(error_number, EPERM);
	return action;
}

static uint64_t read_operand(struct node node)
{
	uint64_t value = node_unsigned(node, 0);

	if (json_is_real(node.value) && value > BIT(53) && value != UINT64_MAX)
		node_complain(node, "is too large to be read exactly");
	return value;
}

static int read_rule(struct node node, struct rule *rule)
{
	struct node list = node_get(node, "args");
	unsigned seen = 0;

	rule->action = read_action(node_get(node, "action"), node_get(node, "errnoRet"));
	if (node_length(list) > CONDITIONS_MAX)
		return node_fail(list, "has more than %d conditions", CONDITIONS_MAX);
	for (; rule->count < node_length(list); rule->count++) {
		struct node item = node_at(list, rule->count);
		uint32_t index = node_u32(node_get(item, "index"), 0);

		if (index >= SYSCALL_ARGUMENTS)
			return node_fail(node_get(item, "index"), "must be below %d",
					 SYSCALL_ARGUMENTS);
		rule->conditions[rule->count] = (struct scmp_arg_cmp){
			.arg = index,
			.op = node_choice(node_get(item, "op"), seccomp_operators),
			.datum_a = read_operand(node_get(item, "value")),
			.datum_b = read_operand(node_get(item, "valueTwo")),
		};
		rule->alternatives |= seen & BIT(index);
		seen |= BIT(index);
	}
	return failure_status();
}

static int add_rule(scmp_filter_ctx filter, const struct rule *rule, int number)
{
	int error = 0;

	if (!rule->alternatives)
		return seccomp_rule_add_array(filter, rule->action, number, rule->count,
					      rule->conditions);
	for (unsigned i = 0; i < rule->count && !error; i++)
		error = seccomp_rule_add_array(filter, rule->action, number, 1,
					       &rule->conditions[i]);
	return error;
}

static bool is_simple(const struct scmp_arg_cmp *condition)
{
	return (condition->op == SCMP_CMP_EQ || condition->op == SCMP_CMP_MASKED_EQ) &&
	       (condition->datum_a | condition->datum_b) <= UINT32_MAX;
}

/* The time grows with the square of a rule's conditions, and the cube of all complex ones. */
static size_t weigh(const struct rule *rule)
{
	size_t weight = rule->alternatives ? 2 * rule->count : 1 + rule->count * rule->count;

	for (unsigned i = 0; i < rule->count; i++)
		weight += is_simple(&rule->conditions[i]) ? 0 : COSTLY_WEIGHT;
	return weight;
}

static int add_entry(struct compilation *compilation, struct node node)
{
	struct strings names = node_strings(node_get(node, "names"));
	struct rule rule = { 0 };

	if (read_rule(node, &rule))
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		int number = seccomp_syscall_resolve_name(names.items[i]);

		/* Profiles list the calls of every architecture. */
		if (number < 0)
			continue;
		compilation->highest = max(compilation->highest, number);
		if (rule.action == compilation->fallback)
			continue;
		compilation->weight += weigh(&rule);
		if (compilation->filter && add_rule(compilation->filter, &rule, number))
			return node_fail(node, "conflicts with an earlier rule for %s",
					 names.items[i]);
	}
	return 0;
}

static int add_entries(struct compilation *compilation)
{
	for (size_t i = 0; i < node_length(compilation->entries); i++)
		if (add_entry(compilation, node_at(compilation->entries, i)))
			return -1;
	return 0;
}

/*
 * As under runc, a call that is newer than all that the profile knows fails with ENOSYS rather than
 * by the default action, so that programs fall back to an older one.
 */
static int export_program(scmp_filter_ctx filter, int highest, struct sock_fprog *program)
{
	const struct sock_filter prefix[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, highest, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(ENOSYS)),
	};
	scoped_close int fd = memory_file(prefix, highest ? sizeof(prefix) : 0);
	off_t size;

	if (fd < 0 || lseek(fd, 0, SEEK_END) < 0 || seccomp_export_bpf(filter, fd) ||
	    (size = lseek(fd, 0, SEEK_CUR)) < 0)
		return fail_errno("cannot compile the seccomp profile");
	if (size / sizeof(struct sock_filter) > BPF_MAXINSNS)
		return fail("the seccomp profile needs more than %d instructions", BPF_MAXINSNS);
	program->len = size / sizeof(struct sock_filter);
	program->filter = arena_array(struct sock_filter, program->len);
	if (!program->filter || pread(fd, program->filter, size, 0) != size)
		return fail_errno("cannot read the compiled seccomp profile");
	return 0;
}

static int compile(struct compilation compilation, struct sock_fprog *program)
{
	uint32_t fallback = compilation.fallback;
	bool permissive = fallback == SCMP_ACT_ALLOW || fallback == SCMP_ACT_LOG;

	/* The sentry runs the program, so what the host's seccomp can do does not matter. */
	seccomp_api_set(3);

	scoped(seccomp_release) scmp_filter_ctx filter = seccomp_init(fallback);

	if (!filter)
		return fail_no_memory();
	compilation.filter = filter;
	if (add_entries(&compilation))
		return -1;
	return export_program(filter, permissive ? 0 : compilation.highest, program);
}

/*
 * libseccomp can take minutes to find out that a profile is too large, and cannot be interrupted.
 * Most heavy profiles are quick all the same, and only a trial tells which.
 */
static bool is_too_slow(const struct compilation *compilation)
{
	pid_t child = fork();
	int status;

	if (!child) {
		setrlimit(RLIMIT_CPU, &(struct rlimit){ COMPILE_SECONDS_MAX, COMPILE_SECONDS_MAX });
		compile(*compilation, &(struct sock_fprog){ 0 });
		_exit(EXIT_SUCCESS);
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0 &&
	       WIFSIGNALED(status);
}

int config_read_seccomp(struct node profile, struct sock_fprog *program)
{
	struct node entries = node_get(profile, "syscalls"), flags = node_get(profile, "flags");
	struct node action = node_get(profile, "defaultAction");

	if (!node_length(entries) && !node_string(action, "")[0])
		return failure_status();

	struct compilation compilation = {
		entries, read_action(action, node_get(profile, "defaultErrnoRet"))
	};

	for (size_t i = 0; i < node_length(flags) && !failure_message(); i++)
		node_choice(node_at(flags, i), seccomp_flags);
	if (failure_message() || add_entries(&compilation))
		return -1;
	if (compilation.weight > LIGHT_WEIGHT && is_too_slow(&compilation))
		return node_fail(
			profile,
			"is too large to compile in %d seconds; use fewer rules or conditions",
			COMPILE_SECONDS_MAX);
	return compile(compilation, program);
}
