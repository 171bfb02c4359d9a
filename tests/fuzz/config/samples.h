/* The documents that fuzzing starts from, and changes to them that keep them JSON. */
#pragma once

void samples_add_seeds(void);
