/* Gives a chunk's types the form that the sink chain shows: names, labels, kinds and flags. */
#pragma once

#include "jfr/read/class.h"

/* Fills in each class's `type`, and how each field's integers are read. Returns 0 or -ENOMEM. */
int jfr_describe_classes(struct jfr_metadata *metadata);
