/* The short forms of text: a string as one word, and the JDK's structs by their names. */
#pragma once

#include "event/extension.h"
#include "util/buffer.h"

/* Escaped, and in quotes if it is empty or holds a space. */
void text_append_word(struct buffer *buffer, const char *text, size_t size);
/*
 * Appends a thread, class, method, stack trace or the like as a Java programmer would name it.
 * False, with nothing appended, for any other struct, or one that lacks its name.
 */
bool text_append_name(struct buffer *buffer, const struct jvmsnoop_type *type,
		      const struct jvmsnoop_value *values);
