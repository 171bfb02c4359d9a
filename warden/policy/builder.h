/* A policy under construction. Functions that return int give 0, or -1 and a problem. */
#pragma once

#include <sys/stat.h>

#include "warden/policy/load.h"

struct policy_source {
	const char *path;
	struct stat status; /* zeroed if there was no such file */
};

struct policy_storage {
	struct policy_request request;
	struct policy_source *sources;
	size_t source_count;
	struct block *blocks;
};

struct builder {
	struct policy *policy;
	const struct policy_request *request;
	struct text *problem;
	const char *origin; /* of what is being read */
	bool untrusted;
	bool trusts_project; /* whatever is on record */
	char *project_file;  /* as it was read, or NULL */
	size_t project_length;
	const char *first_ignored; /* the origin of the first thing that it was not trusted with */
};

/* Only the first problem is kept. It starts with the origin. */
printf_like(2) void builder_complain(struct builder *builder, const char *format, ...);
#define builder_fail(...) (builder_complain(__VA_ARGS__), -1)
/* For a `word` that is none of `choices`: suggests the nearest, or lists them. Returns -1. */
int builder_fail_choice(struct builder *builder, const char *what, const char *word,
			const struct policy_words *choices);
printf_like(2) int builder_warn(struct builder *builder, const char *format, ...);

/* Memory that lasts as long as the policy. These give NULL and a problem if there is none. */
void *builder_allocate(struct builder *builder, size_t size);
printf_like(2) char *builder_printf(struct builder *builder, const char *format, ...);
/* Makes room for one more item in an array that holds `count`, and gives the array. */
void *builder_grow(struct builder *builder, void *array, size_t count, size_t size);
/* NULL stands for a problem that has been recorded. */
int builder_add_word(struct builder *builder, struct policy_words *words, const char *word);

/* Adds a rule whose strings already belong to the policy, with the present origin. */
int builder_add_rule(struct builder *builder, struct policy_rule rule);

/* Reads a file and notes it as a source. `*content` is NULL if there is no such file. */
int builder_read(struct builder *builder, const char *path, char **content, size_t *length);

/* settings.c */

/* Applies a value, unless it needs a trust that is missing. */
int builder_set(struct builder *builder, const struct setting *setting, const char *value);
const struct setting *setting_by_flag(const char *flag);
/* For a host rule that may have programs, methods and paths. */
int builder_add_host(struct builder *builder, const struct setting *setting, const char *host,
		     struct policy_rule rule);

/* file_rules.c */

int apply_share(struct builder *builder, const struct setting *setting, const char *value);
int apply_pattern(struct builder *builder, const struct setting *setting, const char *value);
int apply_program(struct builder *builder, const struct setting *setting, const char *value);
/* Absolute and clean, with "~" expanded; or NULL. */
char *builder_absolute_path(struct builder *builder, const char *path);
/* With no link left in as much of it as exists; or NULL. */
char *builder_resolve(struct builder *builder, const char *path);
/* Adds `rule` for a path and a pattern below it, by that name and by the one that links lead to. */
int builder_add_pattern(struct builder *builder, struct policy_rule rule, const char *path,
			const char *below);

/* The rest, each in a file of its name. */

int builder_parse_document(struct builder *builder, const char *path, const char *content,
			   size_t length);
int apply_preset(struct builder *builder, const struct setting *setting, const char *name);
int builder_add_defaults(struct builder *builder);
int builder_add_toolchains(struct builder *builder);
