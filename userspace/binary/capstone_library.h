/*
 * Capstone, loaded on first use. Relocating its tables for every architecture takes over a
 * millisecond, which most runs of ps, print and report need not pay.
 */
#pragma once

#include <capstone.h>

/* clang-format off */
#define CAPSTONE_FUNCTIONS(F) \
	F(cs_open) F(cs_option) F(cs_malloc) F(cs_disasm_iter) F(cs_free) F(cs_close)
/* clang-format on */

struct capstone {
#define DECLARE_FUNCTION(name) __typeof__(name) *name;
	CAPSTONE_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* NULL if it is not installed, which is logged once. */
const struct capstone *capstone_library(void);
