/* Finds the symbols that were stripped from a library. */
#pragma once

#include "binary/elf_file.h"

/* No larger file is checked against a debuglink's CRC. */
#define DEBUG_FILE_LIMIT (1LL << 30)
#define MINI_DEBUG_INFO_LIMIT (64 << 20)

enum symbol_source {
	SYMBOLS_NONE,
	SYMBOLS_FROM_ROOT, /* which the root's owner may have written */
	SYMBOLS_FROM_FILE_OR_HOST,
};

/*
 * Unless `file` has symbols, gives it those of its debug file: by build id or debuglink, first
 * inside `root_fd` (-1 for none) and then on the host; then from its own MiniDebugInfo. `path` is
 * the library's; with NULL, no file is sought.
 */
enum symbol_source debug_file_adopt(struct elf_file *file, const char *path, int root_fd);
