/* The guest's vector state, in XSAVE's standard format. */
#pragma once

#include "base/compiler.h"

/* Fills in platform_info. False if the processor lacks XSAVE. */
bool fpu_init(void);

/* What a new program starts with. */
const void *fpu_initial_state(void);

/* Clears the features in a saved state that guests are not offered. */
void fpu_hide_unsupported(void *state);
/* Whether XRSTOR would take it without a fault. */
bool fpu_is_valid(const void *state);
