/* The cells of a JVM's tables of agents, for the terminal and for the page. */
#pragma once

#include "summary/jvm.h"
#include "util/buffer.h"

enum agent_table {
	AGENT_TABLE_LIFE = 1 << 0, /* what each agent is, and how often it was started */
	AGENT_TABLE_COST = 1 << 1, /* its time by phase, and what it did */
};

struct agent_column {
	const char *title;
	unsigned tables;
	bool is_number;
	/* Appends nothing, and returns false, if there is no data. */
	bool (*append)(struct buffer *out, const struct agent *agent);
	/* In place of that, for a column that shows one number of the agent. */
	bool (*put)(struct buffer *out, int64_t number);
	size_t offset;
};

#define AGENT_TABLE_MAX_COLUMNS 20

/* Picks the columns for which any agent has data, the name first. 0 if there is nothing to show. */
size_t agent_table_columns(const struct jvm_summary *jvm, enum agent_table table,
			   const struct agent_column *ret[AGENT_TABLE_MAX_COLUMNS]);
/* A dash stands for no data. */
void agent_table_append_cell(struct buffer *out, const struct agent_column *column,
			     const struct agent *agent);
/* Calls `take` with each remark that neither the tables nor the findings make. */
void agent_table_notes(const struct jvm_summary *jvm,
		       void (*take)(void *context, const char *topic, const char *text),
		       void *context);
