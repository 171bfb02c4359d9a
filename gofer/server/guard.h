/*
 * The policy's rules for files, as the gofer applies them. Without a policy only read-only exports
 * are enforced. Those that return int give 0 or -errno, and have told the user of a refusal.
 */
#pragma once

#include "gofer/server/place.h"

bool guard_is_active(void);

/* These may wait for the user's answer. */
int guard_place(const struct gofer_place *place, enum gofer_intent intent);
int guard_object(const struct gofer_object *object, enum gofer_intent intent);
/* For a rename or a link, once both places are taken with GOFER_INTENT_MOVE. */
int guard_move(const struct gofer_object *from, const struct gofer_place *to, bool links);
/* For a file of this type that is about to be put at a name, or written there. */
int guard_obstacle(const struct gofer_place *place, mode_t mode);

/* Whether an exec rule covers it. */
bool guard_is_program(const struct gofer_object *object);
/* Whether a listing of `directory` has to leave this name out. */
bool guard_hides(struct gofer_place *directory, const char *name);

/*
 * A rename is judged by what it moves. Between looking at that and moving it, no directory may be
 * made and nothing else renamed.
 */
void guard_lock_names(void);
void guard_unlock_names(void);
