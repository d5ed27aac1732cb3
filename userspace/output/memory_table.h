/* The terminal's table of a JVM's largest tags and allocators. */
#pragma once

#include <sys/types.h>

#include "memory/report.h"
#include "util/buffer.h"

/* Appends nothing if the JVM was never probed and has no NMT. */
void memory_table_append(struct buffer *out, pid_t pid, const struct malloc_report *report);
