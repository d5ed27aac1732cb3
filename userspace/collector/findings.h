/*
 * A collector's rules judge a JVM again and again. This stage, after them, lets a finding through
 * only if it is info or a warning and worse than the last of its rule, and logs it.
 */
#pragma once

#include "event/extension.h"

/* A resumed finding is only noted: an earlier collector has logged it. */
int findings_stage_new(int log_fd, struct jvmsnoop_stage **ret);
