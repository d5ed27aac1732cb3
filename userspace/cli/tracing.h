/* The options of the commands that run the tracer. */
#pragma once

#include "source/tracing.h"
#include "util/clock.h"

#define TRACING_DEFAULTS                                             \
	((struct tracing_options){.ring_size = 2 << 20,              \
				  .malloc = {.budget = 0.005,        \
					     .live_blocks = 1 << 20, \
					     .interval_ns = 10 * NS_PER_S}})

enum {
	OPTION_TRACING_JDK = 0x1200,
	OPTION_TRACING_RING_SIZE,
	OPTION_TRACING_TRANSFORMS,
	OPTION_TRACING_UPROBES,
	OPTION_MALLOC,
	OPTION_MALLOC_ALLOCATOR,
	OPTION_MALLOC_BUDGET,
	OPTION_MALLOC_LIVE_BLOCKS,
};

/* For a command's table of options, and for its help. */
/* clang-format off */
#define TRACING_OPTIONS \
	{"malloc", required_argument, NULL, OPTION_MALLOC}, \
	{"malloc-budget", required_argument, NULL, OPTION_MALLOC_BUDGET}, \
	{"allocator", required_argument, NULL, OPTION_MALLOC_ALLOCATOR}, \
	{"live-blocks", required_argument, NULL, OPTION_MALLOC_LIVE_BLOCKS}, \
	{"transforms", no_argument, NULL, OPTION_TRACING_TRANSFORMS}, \
	{"jdk", required_argument, NULL, OPTION_TRACING_JDK}, \
	{"uprobes", required_argument, NULL, OPTION_TRACING_UPROBES}, \
	{"ring-size", required_argument, NULL, OPTION_TRACING_RING_SIZE}
#define TRACING_OPTIONS_HELP \
	"      --malloc MODE     governed (the default): count allocations and look for leaks,\n" \
	"                        within --malloc-budget; exact: count every allocation;\n" \
	"                        live: track frees and stacks too; off\n" \
	"      --malloc-budget PERCENT\n" \
	"                        the share of each JVM's CPU time that the default mode\n" \
	"                        may use (default 0.5%)\n" \
	"      --allocator NAME=GLOB\n" \
	"                        count the libraries that match under NAME; may be repeated\n" \
	"      --live-blocks COUNT\n" \
	"                        how many blocks --malloc live can track (default 1M)\n" \
	"      --transforms      time each agent's class file hook, and name the classes it changes\n" \
	"      --jdk JAVA_HOME   probe this JDK before its JVMs start, not the installed ones;\n" \
	"                        may be repeated, or be 'none'\n" \
	"      --uprobes KIND    auto (the default), multi or perf\n" \
	"      --ring-size SIZE  the size of the kernel's event buffer (default 2M)\n"
/* clang-format on */

/* Takes one of TRACING_OPTIONS. */
int tracing_options_take(struct tracing_options *options, int option, const char *value,
			 struct reason *reason);
