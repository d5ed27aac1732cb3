/* Messages of a fixed size between our own processes, each with at most one descriptor. */
#pragma once

#include <stddef.h>

int channel_open(int *ret_one, int *ret_other);
/* Never waits. `fd` may be -1. */
int channel_send(int channel, const void *message, size_t size, int fd);
/* -EPIPE once the other end is closed. *ret_fd is -1 if none came; `ret_fd` may be NULL. */
int channel_receive(int channel, void *message, size_t size, int *ret_fd);
