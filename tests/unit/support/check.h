/* cmocka, and assertions on long texts that show the text when they fail. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define assert_ok(result) assert_int_equal(result, 0)

#define assert_presence(text, part, is_wanted)                                                     \
	do {                                                                                       \
		const char *text_ = (text) ?: "(null)";                                            \
		if ((strstr(text_, part) != NULL) != (is_wanted))                                  \
			fail_msg("\"%s\" is %s:\n%s", part, (is_wanted) ? "not in" : "in", text_); \
	} while (0)
#define assert_contains(text, part) assert_presence(text, part, 1)
#define assert_lacks(text, part) assert_presence(text, part, 0)
