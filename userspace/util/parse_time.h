/* A moment as users type it. */
#pragma once

#include <stdint.h>

/*
 * RFC 3339; a local 2026-12-25, 2026-12-25 04:00 or 2026-12-25T04:00:30.5; "now"; or a duration
 * before `now_ns`, such as -2h. Returns 0 or -EINVAL.
 */
int parse_time(const char *text, int64_t now_ns, int64_t *ret_ns);
