/* Turning an input into requests, most of them well-formed and about files that exist. */
#pragma once

#include "base/text.h"
#include "gofer/protocol.h"
#include "tests/fuzz/support/fuzz.h"

/* The gofer counts handles up for good, so an input counts from those that it starts with. */
struct first_handles {
	gofer_handle file, socket;
};

void message_compose(struct fuzz_input *input, struct first_handles first, struct text *message);
void message_add_seeds(void);
