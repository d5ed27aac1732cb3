/* libinstrument, the JDK's own library behind every Java agent. */
#pragma once

#include "util/text.h"

#define INSTRUMENT_NAME "instrument"
#define INSTRUMENT_FILE "lib" INSTRUMENT_NAME ".so"

/*
 * By the name that the JVM was given, or by the file that it loaded; either may be NULL. Give both
 * for a path that was read from the maps, where a symbolic link may have led to another name.
 */
static inline bool library_is_instrument(const char *name, const char *path)
{
	return text_equals(name, INSTRUMENT_NAME) ||
	       (path && text_equals(text_basename(path), INSTRUMENT_FILE));
}
