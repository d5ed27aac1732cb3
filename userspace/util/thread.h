/* Threads that nobody joins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * It takes no signals, which are all the main thread's. One that `gives_way` has its full share of
 * the CPUs, but neither it nor its children preempt a running thread, such as a JVM's, as they
 * wake.
 */
int thread_start_detached(void *(*function)(void *), void *argument, size_t stack_size,
			  bool gives_way);
