/* Deciding a guest's lookups and connections, and carrying out those that are allowed. */
#pragma once

#include "warden/protocol.h"

/* Blocks until it is done. Answers on `guest`, a stream socket that stays the caller's to close. */
void egress_serve(int guest, struct warden_request *request);
