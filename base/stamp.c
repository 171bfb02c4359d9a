#include "base/stamp.h"

#define OWNER "Picket"
/* Only the programs that are installed need one, and base/build.mk gives it to them. */
#ifndef SOURCE_HASH
#define SOURCE_HASH ""
#endif

__attribute__((section(".note.picket"), aligned(4))) const struct stamp build_stamp = {
	.header = { sizeof(OWNER), sizeof(build_stamp.text), NT_VERSION },
	.owner = OWNER,
	.text = PICKET_VERSION "+" SOURCE_HASH,
};
