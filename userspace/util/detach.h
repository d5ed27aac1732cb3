/* For a forked child whose promise must outlast its parent. */
#pragma once

#include <stddef.h>

/*
 * Leaves the parent's session, closes every descriptor but those in `kept`, ignores the signals
 * that ask politely, and takes `name`, so that `pkill jvmsnoop` spares it, with -f too.
 */
void detach_from_parent(const char *name, const int *kept, size_t kept_count);
/* Any of 0, 1 and 2 that is not kept becomes /dev/null. */
void close_all_but(const int *kept, size_t kept_count);
