/* Reads a file of recordings into a chain, several chunks at a time. */
#pragma once

#include "event/chain.h"

#define JFR_MAX_THREADS 64

struct jfr_tally {
	uint64_t chunks; /* that were read, in whole or in part */
	uint64_t faults; /* things that could not be read */
	bool is_quiet;	 /* set by a caller that has logged those of this recording before */
};

/*
 * Reads what is whole, logs what is not under `name`, and adds both to `tally`. Fails only if a
 * stage does, or without memory. It does not flush the chain. `threads` may be 0 for the default.
 */
int jfr_read(int fd, const char *name, unsigned threads, struct chain *chain,
	     struct jfr_tally *tally);
