/* Linked into `picket`, which otherwise passes none of its environment on to the sentry. */
#include <stdlib.h>
#include <string.h>

#include "tests/faults/inject.h"

WRAPPER(int, fexecve, int program, char *const *arguments, char *const *environment)
{
	char *plan = getenv("PICKET_FAULTS");
	char *longer[] = { environment[0], plan ? plan - strlen("PICKET_FAULTS=") : NULL, NULL };

	return __real_fexecve(program, arguments, longer);
}
