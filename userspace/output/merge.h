/* The files of `export --merge`, and the chain that joins our events to the JVM's recording. */
#pragma once

#include "output/outputs.h"
#include "util/staged_file.h"

/* It must outlast its chain. */
struct merge_output {
	int recording_fd, directory_fd;
	struct staged_file *file;
	bool is_partial; /* a part of the recording was left out, and that has been logged */
};

#define MERGE_OUTPUT_NONE ((struct merge_output){-1, -1})

/* Whether the paths of -o suit a merge: one JFR file. */
int merge_output_check(const struct output_options *options, struct reason *reason);
/* Reads the recording, and fills an empty chain. This and the stages log their own errors. */
int merge_output_open(struct merge_output *output, const char *recording,
		      const struct output_options *options, struct chain *chain);
void merge_output_deinit(struct merge_output *output);
