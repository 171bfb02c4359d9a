/* The operations that every gofer serves. */
#pragma once

#include "gofer/server/server.h"

extern const struct gofer_operation gofer_lookup_operations[];
extern const struct gofer_operation gofer_list_operations[];
extern const struct gofer_operation gofer_change_operations[];
extern const struct gofer_operation gofer_xattr_operations[];
extern const struct gofer_operation gofer_fact_operations[];
extern const struct gofer_operation gofer_guard_operations[];
extern const struct gofer_operation gofer_pool_operations[];
