/* Turns a JVM's chunks back into one recording, in which nothing that they repeat comes twice. */
#pragma once

#include "event/chain.h"
#include "store/catalog.h"

/*
 * For each JVM that catalog_select() has left, sends the events within the selection's times and
 * the JVM's state then; with `ends_jvms`, then its end. What is missing becomes a Gap; a damaged
 * chunk is also logged, and sets *is_partial. Fails only if a stage does, or without memory.
 */
int replay_catalog(struct archive *archive, const struct catalog *catalog,
		   const struct selection *selection, struct chain *chain, bool ends_jvms,
		   bool *is_partial);
