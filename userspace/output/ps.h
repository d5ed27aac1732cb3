/* The two forms in which ps shows JVMs. */
#pragma once

#include "event/redact/redact.h"
#include "source/process.h"

struct ps_style {
	enum redact_mode redact;
	bool hashes;
};

const char *ps_status_name(enum inspection_status status);
void ps_json_append(struct buffer *out, const struct ps_jvm *jvm, const struct ps_style *style);

/* Gathers rows, as a column is as wide as its widest cell. Zeroed, it is empty. */
struct ps_table {
	struct buffer cells; /* each ends in a NUL, and each row has all columns */
};

void ps_table_add(struct ps_table *table, const struct ps_jvm *jvm, const struct ps_style *style);
void ps_table_append(struct buffer *out, const struct ps_table *table);
void ps_table_deinit(struct ps_table *table);
