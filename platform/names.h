/* The sentry's side of the table of names. Nothing here blocks. */
#pragma once

#include "platform/name_table.h"
#include "platform/platform.h"

/* For the template: shows the table and the tripwire, read-only, at `address`. */
void names_init(guest_addr address);

/* False where no stub would read it. Nothing else here may then be called, unless it says so. */
bool platform_names_exist(void);

enum name_fact platform_names_fact(const struct name_key *key);
/*
 * `status` goes with NAME_DESCRIBED. Returns the path's slot, which is its own until the next wipe,
 * or -ENOSPC.
 */
int platform_names_publish(const struct name_key *key, enum name_fact fact,
			   const struct stat *status);
void platform_names_withdraw(unsigned slot);
/* Leaves no trace of any path. */
void platform_names_wipe(void);

/* Server. Lets the stub use the table, until the next platform_names_revoke(). */
void platform_names_permit(struct platform_thread *thread, bool has_free_descriptor);
void platform_names_revoke(void);

/* The table is true until the host sets the word at this offset in the tripwire. */
void platform_tripwire_trust(uint32_t offset);
/* These two need no table. */
void platform_tripwire_distrust(void);
bool platform_tripwire_is_intact(void);
