/* Giving up what the gofer, the warden and the sentry do not need. Functions return 0 or -1. */
#pragma once

#include "base/compiler.h"

/* Keeps only these capabilities, of those that the process has, and can never gain another. */
int privileges_limit(uint64_t capabilities);

/*
 * Confines the process and its descendants with Landlock: they may open no file but `program`, and
 * trace or signal only each other. Unless it is `required`, a host without Landlock is no failure.
 */
int privileges_enclose(int program, bool required);
