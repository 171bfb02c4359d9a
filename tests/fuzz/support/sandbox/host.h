/* Stands in for the gofer, which offers no files and no network, and for the host's entropy. */
#pragma once

/* Before each input. */
void host_reset(void);
