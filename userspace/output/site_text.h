/* A JVM's largest allocation sites with their frames, for a terminal. */
#pragma once

#include "summary/jvm.h"
#include "util/buffer.h"

/*
 * Any JVM is searched as it warms up. So leads, HotSpot's own samples and a search that has ended
 * are shown only if `is_wanted`. `is_brief` leaves out small sites, and the frames that start a
 * thread.
 */
void site_text_append(struct buffer *out, const struct jvm_summary *jvm, bool is_wanted,
		      bool is_brief);
