/*
 * The policy: one list of rules, gathered from the defaults, the user's file, the project's file
 * and the flags. Order never matters. Where several rules apply, deny beats ask and ask beats
 * allow.
 *
 * Deciding makes no host call and changes nothing, so any thread may do it inside any jail.
 */
#pragma once

#include <netinet/in.h>

#include "base/text.h"

#define POLICY_VERSION 1
#define POLICY_PROJECT_FILE "picket.yaml"
#define POLICY_HOST_NAME_MAX 253

/* In order of strictness. */
enum policy_verdict {
	POLICY_ALLOW,
	POLICY_ASK,
	POLICY_DENY
};

enum rule_kind {
	RULE_READ,    /* shares a path; it has no wildcard */
	RULE_WRITE,   /* the same, writable */
	RULE_HIDE,    /* what matches does not exist, and cannot be made */
	RULE_PROTECT, /* changing what matches is denied, or asked about */
	RULE_EXEC,    /* a program that is denied or asked about; it has no wildcard */
	RULE_ENV,     /* NAME or NAME=VALUE */
	RULE_HOST,
	RULE_SECRET, /* also allows its host */
};

struct host_pattern {
	const char *name; /* lower case: "a.b", "*.b" or "*"; NULL for a range of addresses */
	struct in6_addr address; /* IPv4 is mapped into IPv6, here and everywhere below */
	unsigned prefix_bits;
	uint16_t port; /* 0 for any */
};

struct policy_words {
	const char **items;
	size_t count;
};

struct policy_rule {
	enum rule_kind kind;
	enum policy_verdict verdict;
	const char *text;   /* for files, an absolute path or pattern as the guest would name it */
	const char *origin; /* "FILE:LINE", "--hide", "preset npm" or "default" */
	const char *source; /* of a share that is not the host's own `text`, or NULL */
	const char *yields; /* a path that, shared as writable, lifts this default; or NULL */
	bool only_tightens; /* an untrusted `ask`, which allows nothing by itself */

	struct host_pattern host;		      /* RULE_HOST and RULE_SECRET */
	struct policy_words programs, methods, paths; /* RULE_HOST; none means any */
	const char *variable;			      /* RULE_SECRET */
};

struct policy {
	struct policy_rule *rules;
	size_t rule_count;
	const char *project, *home;
	bool read_only; /* the mode */
	bool network_open;
	const char *approval_command; /* for sh -c, or NULL */
	unsigned approval_seconds;    /* after which no answer means no */
	const char *audit_log;	      /* an absolute path on the host, or NULL */
	uint64_t write_limit; /* the bytes that the guest may add to the host's files; 0 for any */
	struct policy_words presets;
	struct policy_words warnings; /* for the user, about what was left out */
	bool for_container; /* its engine makes the mounts, and shares only restrict them */

	struct policy_storage *storage; /* private */
};

/* Declares `rule`. */
#define policy_for_each(rule, policy, wanted_kind)                                               \
	for (const struct policy_rule *rule = policy_next_rule(policy, NULL, wanted_kind); rule; \
	     rule = policy_next_rule(policy, rule, wanted_kind))
const struct policy_rule *policy_next_rule(const struct policy *policy,
					   const struct policy_rule *after, enum rule_kind kind);

struct policy_decision {
	enum policy_verdict verdict;
	const struct policy_rule *rule; /* NULL if none applied */
	bool private_address;		/* denied because an allowed name led to one */
	bool inspect; /* a connection whose requests must each be read and checked */
};

/* Files. A path is the guest's, absolute, with no ".", ".." or link in it. */

enum policy_access {
	POLICY_SEE,
	POLICY_CHANGE,
	POLICY_EXECUTE
};

/*
 * A rule covers all that is below what it matches. A path that no rule covers is allowed: mounts
 * decide what is there at all. POLICY_EXECUTE goes by name only; for identity, the gofer looks at
 * the files that the RULE_EXEC rules name.
 */
struct policy_decision policy_check_path(const struct policy *policy, const char *path,
					 enum policy_access access);

/*
 * For rename, exchange and link: POLICY_CHANGE of both names, and for a directory, that the move
 * takes nothing below it out from under a rule or in under one.
 */
struct policy_decision policy_check_move(const struct policy *policy, const char *from,
					 const char *to, bool is_directory);

/*
 * For a symbolic link that is made or moved to `path`: POLICY_CHANGE, and that it does not stand in
 * for a directory on the way to a guarded name, which outside the sandbox would lead elsewhere.
 */
struct policy_decision policy_check_symlink(const struct policy *policy, const char *path);

/* False if no rule can deny or ask anything at or below `path`, beyond what its mount does. */
bool policy_restricts_below(const struct policy *policy, const char *path);
static inline bool policy_is_share(const struct policy_rule *rule)
{
	return rule->kind == RULE_READ || rule->kind == RULE_WRITE;
}

/* The deepest RULE_READ or RULE_WRITE that covers the path, or NULL. */
const struct policy_rule *policy_find_share(const struct policy *policy, const char *path);

/* True if `path` is `directory` or lies under it. */
bool policy_path_is_within(const char *path, const char *directory);

/* The network. Names may be in any case, and may end with a dot. */

struct policy_egress {
	const char *name;		/* NULL if the guest gave a bare address */
	const struct in6_addr *address; /* what will be dialled; NULL while that is not known */
	uint16_t port;
	const char *program; /* its path, on the sentry's word, or NULL */
	/* For one request on an inspected connection; both NULL for the connection itself. */
	const char *method, *target; /* the target as it was sent: "/a/b?c" */
};

/* Whether a name may be looked up outside at all. POLICY_ASK means only after an approval. */
struct policy_decision policy_check_name(const struct policy *policy, const char *name);

/*
 * Check a connection once with no address, and then with each address before dialling it. A request
 * gets POLICY_ASK only from a rule with methods or paths, so nobody is asked twice.
 */
struct policy_decision policy_check_egress(const struct policy *policy,
					   const struct policy_egress *egress);

/* Whether a RULE_SECRET's value may be sent. Without TLS it must name the port, or localhost. */
bool policy_secret_applies(const struct policy_rule *secret, const struct policy_egress *egress,
			   bool tls);

/* Loopback, private, link-local, multicast and the like: all that is not the public Internet. */
bool policy_address_is_private(const struct in6_addr *address);

/* Whether any connection could be allowed. */
bool policy_has_egress(const struct policy *policy);

/*
 * For people. Each appends one line, without its newline, that says what was decided, by which
 * rule, and for a denial what would allow it:
 *
 *	denied connect to example.com:443 (no rule allows it); add it with --allow-host example.com
 */
void policy_explain_path(struct policy_decision decision, const char *path,
			 enum policy_access access, struct text *line);
void policy_explain_name(struct policy_decision decision, const char *name, struct text *line);
void policy_explain_egress(struct policy_decision decision, const struct policy_egress *egress,
			   struct text *line);

/* Handing the network's rules to the warden. On failure these give one line in `problem`. */

/* A memory file that says where the policy came from, or -1 and errno. It holds no secret. */
int policy_save(const struct policy *policy);
/*
 * Reads the same sources again, leaving out the rules for files. The caller needs the environment
 * and the view of the host's files that the command line had. Or NULL.
 */
struct policy *policy_restore(int fd, struct text *problem);
/*
 * Call before each decision; it costs a stat() of each source. If one has changed, gives the new
 * policy, and the caller frees the old when no rule of it is in use. Else NULL; if a source is now
 * broken, `problem` says so, once, and the old policy stands.
 */
struct policy *policy_reload(struct policy *policy, struct text *problem);
/* Accepts NULL. */
void policy_free(struct policy *policy);
