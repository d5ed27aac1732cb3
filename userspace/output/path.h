/* The stage for one -o FILE: a single file, or one per JVM if the name has %p or %t. */
#pragma once

#include <sys/types.h>

#include "event/chain.h"
#include "util/log.h"

/* Whether the path has a known ending, and placeholders only where they can be. */
int output_path_check(const char *path, struct reason *reason);
/* Borrows `path`. A failure of a file stops no source; it comes back from `flush`. */
int output_path_stage_add(struct chain *chain, const char *path, uid_t owner, gid_t group);
