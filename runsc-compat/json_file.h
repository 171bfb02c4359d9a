/* Parsing a JSON file in bounded time and memory, whatever is in it. */
#pragma once

#include <jansson.h>

#define DOCUMENT_SIZE_MAX (16 << 20)

/* "-" is standard input. Gives a new object or array, or NULL and a failure. */
json_t *json_file_parse(const char *path);
