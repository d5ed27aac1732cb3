/* What a secret looks like: the name that announces one, and a key that stands alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the value of `name`, such as db.password, apiKey or AWS_SESSION_TOKEN, is a secret. */
bool secret_is_name(const char *name, size_t size);
/* Whether a run of letters, digits and "-_+/" looks generated rather than written. */
bool secret_is_key(const char *text, size_t size);
/* Whether it starts as the keys of a well-known service do. */
bool secret_has_known_prefix(const char *text, size_t size);
