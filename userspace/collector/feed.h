/* The stage of a collector's -o: JSON lines for a log shipper, which cannot hold collection up. */
#pragma once

#include "event/extension.h"

/*
 * `path` is a file to append to, "-" for standard output, or NULL for none. Events pass by unseen
 * while *is_muted, which is borrowed. Logs its errors.
 */
int feed_stage_new(const char *path, const bool *is_muted, struct jvmsnoop_stage **ret);
/* Opens the file anew, after it has been rotated. If that fails, the old one stays. */
void feed_reopen(struct jvmsnoop_stage *stage);
