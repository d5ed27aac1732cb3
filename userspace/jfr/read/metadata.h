/* Parses the metadata event of a chunk into its classes. */
#pragma once

#include "jfr/read/class.h"

/* `scan` stands after the event's size and type. Nothing refers to its bytes afterwards. */
int jfr_metadata_parse(struct jfr_scan *scan, struct jfr_metadata **ret, struct reason *reason);
void jfr_metadata_free(struct jfr_metadata *metadata);
