/* Making a policy from its sources, for the command line. */
#pragma once

#include "warden/policy/policy.h"

#define POLICY_FILE_MAX (256 << 10)
#define POLICY_RULES_MAX 4096
#define POLICY_USER_FILE "policy.yaml"
#define ORIGIN_DEFAULT "default"
#define ORIGIN_PRESET "preset "

struct builder;

/* One thing that can be set, by a key in a file or by a flag. */
struct setting {
	const char *key; /* "mode", or "files.read" in a section; NULL ends the table */
	const char *flag, *argument, *help;
	int (*apply)(struct builder *builder, const struct setting *setting, const char *value);
	bool is_list;
	bool widens; /* whatever its value; an untrusted file cannot set it */
	enum rule_kind kind;
	enum policy_verdict verdict;
};
extern const struct setting policy_settings[];

bool setting_makes_rules(const struct setting *setting);
const struct setting *setting_of_rule(const struct policy_rule *rule);

struct policy_request {
	/* As the guest names them, absolute and clean. */
	const char *project, *home, *search_path;
	const char *file; /* a policy that is trusted as it is, or NULL */
	/* For `picket do`: the user's policy and trust, and logins. NULL for a container. */
	const char *config_directory, *state_directory;
	const char *runtime_directory; /* the records of other sandboxes, to be hidden; or NULL */
	const char *root;	       /* of a container, on the host; else NULL */
	const char *host_project;      /* where the project is on the host, or NULL */
	struct policy_words flags;     /* names and values in turn */
	bool network_only;
};

/* Copies what it needs. On failure gives NULL, and one line in `problem`. */
struct policy *policy_load(const struct policy_request *request, struct text *problem);

/* A path as the rules have them. It lasts as long as the policy. NULL if it is too long. */
const char *policy_resolve(struct policy *policy, const char *path);

/* As a policy file, with each rule's origin in a comment. */
void policy_print(const struct policy *policy, struct text *text);
void policy_print_string(struct text *text, const char *string);

/*
 * Trusts the project's file as it now is, once it has been checked, and gives the policy that
 * results; or NULL and `problem`. Forgetting returns 0 or -1 and errno.
 */
struct policy *policy_trust(const struct policy_request *request, struct text *problem);
int policy_distrust(const struct policy_request *request);

struct preset {
	const char *name; /* NULL ends the table */
	const char *note; /* for the user, or NULL */

	/* An agent. */
	const char *const *hosts;
	const char *key_variable; /* made a secret for hosts[0], if it is set */
	const char *login;	  /* a directory in the home, and a variable that points there */
	const char *login_variable;

	/* A package manager. */
	const char *const *variables, *const *files;
	const char *key;   /* lines whose key ends so hold its URLs */
	bool shares_files; /* the guest reads those files too, since no variable can stand in */
};
extern const struct preset policy_presets[];

/* What every sandbox of `picket do` may read; NULL ends it. Some are links on most hosts. */
extern const char *const policy_system_directories[];
#define POLICY_SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* True for the root, /dev, and all of /proc and /sys. */
bool policy_is_kernel_directory(const char *path);
