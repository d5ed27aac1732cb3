/* The events of a JVM's core dump: what a late start would have found at that moment. */
#pragma once

#include "event/chain.h"

/*
 * Sends them down the chain and flushes it. `sysroot` may be NULL. Logs its errors; after one, no
 * file has been replaced.
 */
int core_source_read(const char *path, const char *sysroot, struct chain *chain,
		     bool *ret_is_partial);
