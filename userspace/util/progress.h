/*
 * How far a long job is, on one line of standard error, if that is a terminal. A thread draws it,
 * so a step that cannot count, or that waits, shows too. A short job is never shown.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/cleanup.h"

/* One step of the job. While one is under way, those within it are not shown. */
struct progress {
	const char *what; /* such as "downloading chunks" */
	bool counts_bytes;
	uint64_t total; /* 0 if it is not known */
	_Atomic uint64_t done;
};

/* Nothing is shown until a command calls this. */
void progress_enable(void);
/* For a command that prints as it goes: not into a pipe, whose reader may be a pager. */
void progress_enable_unless_piped(void);

void progress_begin(struct progress *progress, const char *what, uint64_t total);
void progress_begin_bytes(struct progress *progress, const char *what, uint64_t total);
/* Erases the line. It accepts one that is zeroed or has ended. */
void progress_end(struct progress *progress);

/* A step that lasts to the end of the scope. */
#define PROGRESS_STEP(name, what, total)                    \
	_cleanup_(progress_end) struct progress name = {0}; \
	progress_begin(&name, what, total)
