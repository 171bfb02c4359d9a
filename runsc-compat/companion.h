/* The files that are installed with picket: beside it, or in ../libexec/picket from there. */
#pragma once

/* The path of one, in the arena. Records a failure and gives NULL if it is in neither place. */
const char *companion_path(const char *name);
/* The same for one of Picket's own programs, which must be of this build. */
const char *companion_program(const char *name);
