/* The report as one page that needs no script, no network and no other file. */
#pragma once

#include "summary/summary.h"
#include "util/buffer.h"

/* Gets the page piece by piece, and empties the buffer. Returns 0 or -errno. */
typedef int html_drain(void *context, struct buffer *piece);

/* For a summary that has been flushed, and judged by the rules. */
int html_write_report(const struct summary *summary, html_drain *drain, void *context);
