/*
 * Reading JSON documents. A node knows its place, so a wrong type is reported by name. The readers
 * record the failure and give the fallback, so a caller reads on and checks failure_status() once.
 * A node that is absent or null gives the fallback too, and is no failure.
 */
#pragma once

#include <jansson.h>

#include "host/arena.h"
#include "runsc-compat/json_file.h"

struct node {
	json_t *value; /* NULL if it is absent */
	const char *file;
	char place[96];
};

/* Loads an object that lasts as long as the command. "-" is standard input. Returns 0 or -1. */
int document_load(const char *path, struct node *root);

/* Writes `value`, which is taken over and may be NULL for want of memory. Return 0 or -1. */
int document_print(json_t *value, bool indent);
int document_save(json_t *value, const char *path, mode_t mode);

/* Records "FILE: PLACE " and the complaint. */
printf_like(2) void node_complain(struct node node, const char *format, ...);
#define node_fail(...) (node_complain(__VA_ARGS__), -1)

struct node node_get(struct node object, const char *key);
struct node node_at(struct node array, size_t index);
size_t node_length(struct node array);
/* The names of an object's members. */
struct strings node_keys(struct node object);

bool node_bool(struct node node);
const char *node_string(struct node node, const char *fallback);
/* Gives "" after recording a failure. */
const char *node_required_string(struct node node);
struct strings node_strings(struct node array);
int64_t node_signed(struct node node, int64_t fallback);
uint64_t node_unsigned(struct node node, uint64_t fallback);
uint32_t node_u32(struct node node, uint32_t fallback);

struct named_value {
	const char *name; /* NULL ends a table */
	unsigned long value;
};

/* NULL if the table lacks the name. */
const struct named_value *named_value_find(const struct named_value *table, const char *name);
/* The value for the node's string. It is a failure, which gives 0, if there is none. */
unsigned long node_choice(struct node node, const struct named_value *table);
/* A new array of the table's names. */
json_t *named_value_list(const struct named_value *table);
