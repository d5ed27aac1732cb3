/* Tunes the heap of a short command that reads megabytes into it. */
#pragma once

#include <stddef.h>

/* Asks for huge pages behind the next `size` bytes that are allocated. It is only a hint. */
void heap_expect(size_t size);
