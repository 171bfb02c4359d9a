/*
 * Rules go by the guest's path, which the gofer works out from its own handles. That path may be
 * out of date by the time that it is used, but never in a way that matters: a directory moves only
 * where every rule treats all below it as before. Programs are also known by device and inode
 * number, so that another name for one gains nothing.
 *
 * Rules apply as a descriptor is handed over, since it cannot be taken back.
 */
#include "gofer/server/guard.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "gofer/server/operations.h"
#include "warden/policy/policy.h"
#include "warden/refusal.h"

/* Each question takes a lane, and some must stay free for the rest of the sandbox. */
#define QUESTIONS_MAX (GOFER_LANES / 2)
/* A name that no rule singles out. */
#define PLAIN_NAME "\1"

struct program {
	uint64_t device, inode;
	const struct policy_rule *rule;
};

/* What is asked for. */
struct action {
	const char *path;
	enum policy_access access;
	const char *detail;
};

static const struct policy *policy;
static struct program *programs;
static size_t program_count;
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;

int gofer_set_policy(const struct policy *chosen)
{
	policy = chosen;
	programs = new_array(struct program, policy->rule_count + 1);
	if (!programs)
		return -ENOMEM;
	policy_for_each(rule, policy, RULE_EXEC) {
		struct stat status;

		/* One that is not there yet is still refused by name. */
		if (stat(rule->text, &status) == 0)
			programs[program_count++] =
				(struct program){ status.st_dev, status.st_ino, rule };
	}
	return 0;
}

bool guard_is_active(void)
{
	return policy;
}

void guard_lock_names(void)
{
	if (policy)
		pthread_mutex_lock(&names_lock);
}

void guard_unlock_names(void)
{
	if (policy)
		pthread_mutex_unlock(&names_lock);
}

static struct event event_for(const struct action *action, const struct policy_rule *rule)
{
	static const enum event_kind kinds[] = { [POLICY_SEE] = EVENT_READ,
						 [POLICY_CHANGE] = EVENT_WRITE,
						 [POLICY_EXECUTE] = EVENT_EXEC };

	return (struct event){ kinds[action->access], .subject = action->path,
			       .rule = rule ? rule->origin : NULL, .detail = action->detail };
}

static int refuse(const struct action *action, const struct policy_rule *rule, const char *line)
{
	struct event event = event_for(action, rule);

	event.detail = line;
	return refusal_report(event);
}

static int deny(const struct action *action, const struct policy_rule *rule)
{
	scoped_text struct text line = { 0 };

	policy_explain_path((struct policy_decision){ POLICY_DENY, rule }, action->path,
			    action->access, &line);
	return refuse(action, rule, line.bytes);
}

static bool ask(const struct event *event)
{
	static unsigned questions;
	bool allowed = __atomic_fetch_add(&questions, 1, __ATOMIC_RELAXED) < QUESTIONS_MAX &&
		       event_ask(event);

	__atomic_fetch_sub(&questions, 1, __ATOMIC_RELAXED);
	return allowed;
}

/* Carries out a decision, and records the action if it is to go ahead. */
static int settle(const struct action *action, struct policy_decision decision)
{
	struct event event = event_for(action, decision.rule);

	if (decision.verdict == POLICY_DENY)
		return deny(action, decision.rule);
	if (decision.verdict == POLICY_ASK && !ask(&event))
		return -EACCES;
	return event_report(&event) ? 0 : -EIO;
}

static struct policy_decision stricter(struct policy_decision a, struct policy_decision b)
{
	return b.verdict > a.verdict ? b : a;
}

/* `path` or `attributes` may be NULL. */
static struct policy_decision check_program(const char *path,
					    const struct gofer_attributes *attributes)
{
	struct policy_decision decision = { POLICY_ALLOW };

	if (path)
		decision = policy_check_path(policy, path, POLICY_EXECUTE);
	for (size_t i = 0; attributes && i < program_count; i++)
		if (programs[i].device == attributes->device &&
		    programs[i].inode == attributes->inode)
			decision = stricter(decision,
					    (struct policy_decision){ programs[i].rule->verdict,
								      programs[i].rule });
	return decision;
}

static bool exists(const struct gofer_place *place)
{
	struct gofer_attributes attributes;

	return gofer_attributes_read(place->node->fd, place->name, &attributes) == 0;
}

static int refuse_hidden(const struct gofer_place *place, const struct policy_rule *rule)
{
	/* Looking for what is not there anyway is nothing to tell the user about. */
	if (exists(place))
		deny(&(struct action){ place->path.bytes, POLICY_SEE }, rule);
	return -ENOENT;
}

static int guard_change(const struct gofer_place *place, enum gofer_intent intent)
{
	struct action action = { place->path.bytes, POLICY_CHANGE, place->purpose };
	struct policy_decision decision = policy_check_path(policy, action.path, POLICY_CHANGE);
	struct policy_decision program = check_program(action.path, NULL);

	/* open() tries to make a file before it looks: that is nothing to ask about or to record.
	 */
	if (intent == GOFER_INTENT_CREATE && *place->name &&
	    (decision.verdict != POLICY_ALLOW || program.verdict != POLICY_ALLOW ||
	     event_is_attached()) &&
	    policy_check_path(policy, action.path, POLICY_SEE).verdict == POLICY_ALLOW &&
	    exists(place))
		return -EEXIST;
	if (gofer_export_covering(place->node->export, action.path)->read_only)
		return -EROFS;
	if (program.verdict != POLICY_ALLOW)
		return deny(&action, program.rule);
	if (intent == GOFER_INTENT_MOVE)
		return decision.verdict == POLICY_DENY ? deny(&action, decision.rule) : 0;
	return settle(&action, decision);
}

static bool changes(enum gofer_intent intent)
{
	return intent == GOFER_INTENT_WRITE || intent == GOFER_INTENT_CREATE ||
	       intent == GOFER_INTENT_MOVE;
}

int guard_place(const struct gofer_place *place, enum gofer_intent intent)
{
	if (changes(intent) && place->node->export->read_only)
		return -EROFS;
	/* A pinned file has no path. It lost its name by a change that was allowed. */
	if (!place->path.bytes)
		return 0;
	if (changes(intent))
		return guard_change(place, intent);

	struct policy_decision decision = policy_check_path(policy, place->path.bytes, POLICY_SEE);

	return decision.verdict == POLICY_ALLOW ? 0 : refuse_hidden(place, decision.rule);
}

bool guard_is_program(const struct gofer_object *object)
{
	return policy &&
	       check_program(object->place.path.bytes, &object->attributes).verdict != POLICY_ALLOW;
}

/* Whoever can read a program can run it, from a copy or through the dynamic linker. */
int guard_object(const struct gofer_object *object, enum gofer_intent intent)
{
	if (!policy || intent == GOFER_INTENT_INSPECT)
		return 0;

	const char *path = object->place.path.bytes;
	struct policy_decision decision = check_program(path, &object->attributes);

	if (decision.verdict == POLICY_ALLOW)
		return 0;

	struct action action = { path ?: decision.rule->text,
				 changes(intent) ? POLICY_CHANGE : POLICY_EXECUTE,
				 "opened for reading" };

	if (changes(intent))
		return deny(&action, decision.rule);
	if (intent == GOFER_INTENT_RUN && decision.verdict == POLICY_ASK)
		return 0;
	return settle(&action, decision);
}

/* A link or a file in place of ".git" would take ".git/hooks" out from under its rule. */
int guard_obstacle(const struct gofer_place *place, mode_t mode)
{
	const char *path = place->path.bytes;
	scoped_text struct text plain = { 0 };

	if (S_ISDIR(mode) || !path || !*place->name || !policy_restricts_below(policy, path))
		return 0;
	text_append(&plain, path, place->path.length - strlen(place->name));
	text_append(&plain, PLAIN_NAME, strlen(PLAIN_NAME));
	if (plain.failed)
		return -ENOMEM;

	/* The name's own rules have been applied already; this is about those below it. */
	struct policy_decision own = stricter(policy_check_path(policy, plain.bytes, POLICY_CHANGE),
					      policy_check_path(policy, path, POLICY_CHANGE));
	struct policy_decision below = policy_check_move(policy, plain.bytes, path, true);

	if (S_ISLNK(mode))
		below = stricter(below, policy_check_symlink(policy, path));
	if (below.verdict <= own.verdict)
		return 0;
	return settle(&(struct action){ path, POLICY_CHANGE, place->purpose }, below);
}

int guard_move(const struct gofer_object *from, const struct gofer_place *to, bool links)
{
	const char *source = from->place.path.bytes ?: to->path.bytes;
	bool is_directory = S_ISDIR(from->attributes.mode);
	scoped_text struct text detail = { 0 };

	if (!to->path.bytes)
		return 0;
	if (is_directory && (gofer_exports_below(source) || gofer_exports_below(to->path.bytes)))
		return -EBUSY;
	text_printf(&detail, "%s to %s", to->purpose, to->path.bytes);

	struct policy_decision decision =
		policy_check_move(policy, source, to->path.bytes, is_directory);
	int error = guard_obstacle(to, from->attributes.mode);

	/* A second name would let every later change go unasked. */
	if (links && decision.verdict == POLICY_ASK)
		decision.verdict = POLICY_DENY;
	return error ?: settle(&(struct action){ source, POLICY_CHANGE, detail.bytes }, decision);
}

bool guard_hides(struct gofer_place *directory, const char *name)
{
	struct text *path = &directory->path;
	size_t length = path->length;

	if (!path->bytes)
		return false;
	gofer_path_append(path, name);

	bool hidden = path->failed ||
		      policy_check_path(policy, path->bytes, POLICY_SEE).verdict != POLICY_ALLOW;

	path->bytes[path->length = length] = '\0';
	return hidden;
}

static long serve_hello(struct gofer_exchange *exchange)
{
	struct gofer_terms *terms = gofer_reply(exchange, sizeof(*terms));

	terms->write_limit = policy ? policy->write_limit : 0;
	terms->report_execs =
		policy && (event_is_attached() || policy_next_rule(policy, NULL, RULE_EXEC));
	exchange->reply_fd = fcntl(gofer_nodes_changes(), F_DUPFD_CLOEXEC, 0);
	return 0;
}

static long serve_exec(struct gofer_exchange *exchange)
{
	const struct gofer_target *target = exchange->body;
	scoped_object struct gofer_object object = GOFER_NO_OBJECT;
	bool on_host = target->handle != GOFER_NO_HANDLE;
	int error =
		on_host ? gofer_object_take(exchange, target, GOFER_INTENT_INSPECT, &object) : 0;
	const char *claimed = gofer_take_string(exchange, PATH_MAX);
	const char *arguments = gofer_take_string(exchange, GOFER_ARGUMENTS_MAX);

	if (error || !policy)
		return error;
	if (!claimed)
		return -EINVAL;

	const char *path = object.place.path.bytes ?: claimed;
	struct policy_decision decision =
		check_program(*path == '/' ? path : NULL, on_host ? &object.attributes : NULL);

	/* A dynamic linker comes without arguments, and is worth a record only under a rule. */
	if (!arguments && decision.verdict == POLICY_ALLOW)
		return 0;
	return settle(&(struct action){ path, POLICY_EXECUTE, arguments }, decision);
}

static long serve_limit_reached(struct gofer_exchange *exchange)
{
	scoped_text struct text line = { 0 };

	if (!policy || !policy->write_limit)
		return -EINVAL;
	text_printf(&line,
		    "denied further writes to the host's files (the limit is %lu bytes); raise it "
		    "with --max-write",
		    policy->write_limit);
	refuse(&(struct action){ "/", POLICY_CHANGE }, NULL, line.bytes);
	return 0;
}

const struct gofer_operation gofer_guard_operations[] = {
	{ GOFER_HELLO, 0, serve_hello },
	{ GOFER_EXEC, sizeof(struct gofer_target), serve_exec },
	{ GOFER_LIMIT_REACHED, 0, serve_limit_reached },
	{ 0 },
};
