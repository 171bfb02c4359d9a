/* A policy file as a tree of YAML nodes. A project's may be hostile, so the tree is bounded. */
#pragma once

#include <yaml.h>

#include "warden/policy/builder.h"

#define READER_DEPTH_MAX 8

struct reader {
	struct builder *builder;
	const char *path, *content;
	const char *origin; /* the last that was made, which is of `line` */
	size_t line;
	yaml_document_t document;
	struct open_node {
		int index, key; /* the key, if any, waits for its value */
	} open[READER_DEPTH_MAX + 1];
	int depth;
};

/* Parses `content`. Returns 0, or -1 and a problem. Either way the caller deletes `document`. */
int reader_load(struct reader *reader, size_t length);

/* Makes the mark the origin of what follows, complaints included. */
void reader_move_to(struct reader *reader, yaml_mark_t mark);
