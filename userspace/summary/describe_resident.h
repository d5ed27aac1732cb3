/* Phrases about resident memory that the terminal, the findings and the page have in common. */
#pragma once

#include "summary/jvm.h"
#include "util/buffer.h"

/* "direct buffers" */
const char *describe_area(const struct resident_series *series, enum resident_area area);
/* "libx.so", "HotSpot's Compiler memory (by NMT)" */
void describe_memory_owner(struct buffer *out, const struct jvm_summary *jvm,
			   const struct memory_series *series, bool begins_sentence);
/* " (21 to 940 threads)", or nothing for an area without a count. */
void describe_area_counts(struct buffer *out, enum resident_area area,
			  const struct resident_sample *from, const struct resident_sample *to);
/* "direct buffers +120MiB (2 to 122 buffers), the Java heap +8.00MiB in 20.0s". False if none. */
bool describe_what_grew(struct buffer *out, const struct resident_series *series);
/* "1.20s before it died", or "at the end of the recording" */
void describe_breakdown_age(struct buffer *out, const struct jvm_summary *jvm);
/* Who or what killed it, as a sentence without its full stop. False if nothing is known to have. */
bool describe_death(struct buffer *out, const struct jvm_summary *jvm);
