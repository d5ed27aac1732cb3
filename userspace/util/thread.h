/* Threads that nobody joins. */
#pragma once

#include <stddef.h>

/* It takes no signals, which are all the main thread's. */
int thread_start_detached(void *(*function)(void *), void *argument, size_t stack_size);
