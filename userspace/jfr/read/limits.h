/* What the reader refuses, so that a small file cannot ask for much memory or time. */
#pragma once

#include <stddef.h>

#define MIB ((size_t)1 << 20)

/* docs/reading.md states these. */
#define JFR_MAX_EVENT (64 * MIB)     /* one event, checkpoints and metadata included */
#define JFR_MAX_EXPANDED (64 * MIB)  /* one event with its constants in place */
#define JFR_MAX_NESTING 512	     /* of values; a leak's path to its root needs 400 */
#define JFR_MAX_METADATA (64 * MIB)  /* one chunk's types, once parsed */
#define JFR_MAX_METADATA_NESTING 16  /* the JDK needs 5 */
#define JFR_MAX_METADATA_STRING 4096 /* a longer one is cut, as any number of types may use it */
#define JFR_MAX_POOLS (512 * MIB)    /* one chunk's checkpoints with their index */
#define JFR_MAX_STREAMED_CHUNK (1024 * MIB) /* one that must be held in memory */
#define JFR_MAX_BAD_EVENTS 100		    /* in a chunk, before the rest is given up */

/* A wrapper may yield the allowance, and then the ratio times the bytes read from it. */
#define JFR_INFLATION_ALLOWANCE (16 * MIB)
#define JFR_MAX_INFLATION_RATIO 100
