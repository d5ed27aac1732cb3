/*
 * Holds a command's processes when they map a large library, until the tracer has looked at it.
 *
 * A seccomp filter turns such an mmap() into a request. The filter is for good, and with nobody
 * to answer, those calls would fail. So a keeper process answers: once the tracer says so, or has
 * been silent for HOLD_TIMEOUT_MS, or is gone. The keeper ends with the last filtered process.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define HOLD_TIMEOUT_MS 2000

/* Comes with an O_PATH descriptor of the file; sending it back lets the process go on. */
struct hold_request {
	uint64_t id;
	uint64_t thread;
};

/* In the command's process: returns the listener for the keeper, or -errno. */
int hold_install_filter(uint32_t minimum_size);
/* Forks the keeper. Returns the tracer's end of a channel of hold_requests, or -errno. */
int hold_start_keeper(int listener);
