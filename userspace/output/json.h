/* Events as JSON: flat objects with `type` first, times in RFC 3339 and spans in nanoseconds. */
#pragma once

#include "event/extension.h"
#include "util/buffer.h"

/* Appends one line. */
void json_append_event(struct buffer *buffer, const struct jvmsnoop_type *type,
		       const struct jvmsnoop_value *values);
/* With its quotes. What a terminal would obey is escaped; an invalid byte becomes U+FFFD. */
void json_append_string(struct buffer *buffer, const char *bytes, size_t size);
