/* Finds the secrets in a text of options or arguments, in time linear in its size. */
#pragma once

#include "util/buffer.h"

#define REDACTED "***"

/*
 * Appends `text` with REDACTED for each secret. In a command line a space ends a value. In other
 * texts, such as an agent's options, a value goes on until the next option starts.
 */
void redact_text_append(struct buffer *buffer, const char *text, size_t size, bool is_command_line);
