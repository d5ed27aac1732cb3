/*
 * A collector's rules judge a JVM again and again. This stage, after them, lets a finding through
 * only if it is info or a warning and worse than the last of its rule, and logs it.
 */
#pragma once

#include "event/extension.h"

/* While *is_known, findings are only noted: an earlier collector has logged them. */
int findings_stage_new(int log_fd, const bool *is_known, struct jvmsnoop_stage **ret);
