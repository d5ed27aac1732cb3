/*
 * Writing to a reader that may be stuck, in a process that takes its signals from a signalfd.
 * We wait for the reader as long as it takes, until we are asked to stop; then only briefly.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* In all, for standard error; and as long again for other descriptors. */
#define STOP_PATIENCE_S 2

/* From now on, one of these blocked signals asks us to stop, even while nobody reads it. */
void stop_watch_signals(const sigset_t *signals);
/* For whoever reads such a signal, after which it is no longer pending. */
void stop_note_signal(void);
bool stop_is_asked(void);
/* Like file_write_all(), but -ETIMEDOUT once our patience has run out. For any thread. */
int stop_write_all(int fd, const void *bytes, size_t size);

/* For the line of progress, which must be erased first. That writer ends in stop_write_plainly().
 */
typedef int stop_writer(int fd, const void *bytes, size_t size);
void stop_divert_writes(stop_writer *write_all);
int stop_write_plainly(int fd, const void *bytes, size_t size);
