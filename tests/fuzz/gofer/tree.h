/* The files that the gofer is given, those beside them, and what must stay true of both. */
#pragma once

#include "base/compiler.h"

#define TREE_EXPORTS 5

/* Makes the files, and gives the gofer its exports and its policy. */
void tree_set_up(void);
/* Puts the writable files back as they were at first. */
void tree_restore(void);

void tree_check_descriptor(int fd);
void tree_check_reply(const void *reply, size_t size);
/* Nothing that is out of the sentry's reach has been changed or connected to. */
void tree_check_unchanged(void);
