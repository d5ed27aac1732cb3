/* What the commands that read recordings share: their options, the chain's head and the reading. */
#pragma once

#include "cli/command.h"
#include "event/chain.h"
#include "event/redact/redact.h"
#include "util/array.h"

/* Zeroed, it holds the defaults. */
struct input_options {
	ARRAY(const char *) extensions;
	enum redact_mode redact;
	unsigned threads; /* 0 to choose by the processors at hand */
};

enum {
	OPTION_INPUT_EXTENSION = 0x1000,
	OPTION_INPUT_REDACT,
	OPTION_INPUT_THREADS,
};

/* For a command's table of options, and for its help. */
/* clang-format off */
#define INPUT_OPTIONS \
	{"extension", required_argument, NULL, OPTION_INPUT_EXTENSION}, \
	{"redact", required_argument, NULL, OPTION_INPUT_REDACT}, \
	{"threads", required_argument, NULL, OPTION_INPUT_THREADS}
#define INPUT_OPTIONS_HELP \
	"      --extension FILE.so[=OPTIONS]\n" \
	"                        pass events through this plug-in; may be repeated\n" \
	"      --redact MODE     hide secrets (the default), all option values, or none\n" \
	"      --threads N       read this many chunks at once (default: one per CPU, up to 4)\n"
/* clang-format on */

/* Takes one of INPUT_OPTIONS. */
int input_options_take(struct input_options *options, int option, const char *value,
		       struct reason *reason);
void input_options_deinit(struct input_options *options);

/* These log their errors and return an exit status. */

/* Starts an empty chain with redaction and the extensions. The command appends its own stages. */
int inputs_start_chain(const struct input_options *options, struct chain *chain);

/*
 * Reads each file or repository, where "-" is standard input, into the chain, and flushes it.
 * EXIT_PARTIAL means that some of it could not be read. EXIT_FAILED means that none could, or
 * that a stage failed; the chain is then not flushed.
 */
int inputs_read(const struct input_options *options, char *const *paths, size_t count,
		struct chain *chain);
