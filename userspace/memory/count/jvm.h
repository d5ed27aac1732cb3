/* What each part of the counter needs of one JVM: who it is, its counts, and whom to tell. */
#pragma once

#include "malloc/counts.h"
#include "memory/count/counter.h"

struct counted_jvm {
	const struct jvm_identity *identity;
	const struct malloc_options *options;
	struct malloc_listener *listener;
	int64_t since_ns;	   /* monotonic, as are all times here that do not say otherwise */
	struct jvm_counts *counts; /* NULL until it is probed */
	uint32_t index;		   /* of those */
	int error;		   /* the first that ends the tracing */
};

void counted_jvm_check(struct counted_jvm *jvm, int error);
void counted_jvm_gap(struct counted_jvm *jvm, enum gap_reason reason, int64_t count,
		     const char *format, ...) _printf_(4);
