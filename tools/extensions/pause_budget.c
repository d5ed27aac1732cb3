/*
 * Holds each garbage collection against a pause budget in milliseconds, 100 unless given:
 *
 *   cc -shared -fPIC -o pause_budget.so pause_budget.c
 *   jvmsnoop print --extension pause_budget.so=50 --events 'GarbageCollection,example.*' app.jfr
 *
 * It adds the field overBudget to jdk.GarbageCollection, and ends with one example.PauseBudget.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the checkout, with -Iuserspace, or installed. */
#if __has_include("event/extension.h")
#include "event/extension.h"
#else
#include <jvmsnoop/extension.h>
#endif

struct budget_stage {
	struct jvmsnoop_stage stage;
	int64_t budget_ns, collections, over_budget;
	struct jvmsnoop_value worst_time, worst_pause;
};

struct budget_sink {
	struct jvmsnoop_sink sink, *next;
	struct budget_stage *stage;
	int time, pause;	   /* indexes of fields */
	struct jvmsnoop_type type; /* the source's, with our field after the others */
	struct jvmsnoop_field *fields;
	struct jvmsnoop_value *values;
};

static const struct jvmsnoop_field summary_fields[] = {
	{.name = "startTime", .label = "Start of the Worst Collection", .kind = JVMSNOOP_TIME},
	{.name = "budget", .kind = JVMSNOOP_SPAN},
	{.name = "collections", .kind = JVMSNOOP_INTEGER},
	{.name = "overBudget", .kind = JVMSNOOP_INTEGER},
	{.name = "longestPause", .kind = JVMSNOOP_SPAN},
};

static const struct jvmsnoop_type summary_type = {
	.name = "example.PauseBudget",
	.fields = summary_fields,
	.field_count = sizeof(summary_fields) / sizeof(*summary_fields),
};

static int budget_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *values)
{
	struct budget_sink *sink = (struct budget_sink *)base;
	struct budget_stage *stage = sink->stage;
	struct jvmsnoop_value pause = values[sink->pause], over = {0};
	uint32_t last = sink->type.field_count - 1;

	stage->collections++;
	if (pause.kind == JVMSNOOP_SPAN) {
		over.kind = JVMSNOOP_BOOLEAN;
		over.integer = pause.integer > stage->budget_ns;
		stage->over_budget += over.integer;
		if (pause.integer > stage->worst_pause.integer) {
			stage->worst_pause = pause;
			stage->worst_time = values[sink->time];
		}
	}
	memcpy(sink->values, values, last * sizeof(*values));
	sink->values[last] = over;
	return jvmsnoop_accept(sink->next, sink->values);
}

static void budget_close(struct jvmsnoop_sink *base)
{
	struct budget_sink *sink = (struct budget_sink *)base;

	jvmsnoop_close(sink->next);
	free(sink->fields);
	free(sink->values);
	free(sink);
}

/* Fields differ between JDKs, so they are looked up in each type that is opened. */
static int find_field(const struct jvmsnoop_type *type, const char *name, uint32_t kind)
{
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];

		if (strcmp(field->name, name) == 0 && field->kind == kind &&
		    !(field->flags & JVMSNOOP_FIELD_ARRAY))
			return i;
	}
	return -1;
}

static int widen_type(struct budget_sink *sink)
{
	uint32_t count = sink->type.field_count;

	sink->fields = calloc(count + 1, sizeof(*sink->fields));
	sink->values = calloc(count + 1, sizeof(*sink->values));
	if (!sink->fields || !sink->values)
		return -ENOMEM;
	memcpy(sink->fields, sink->type.fields, count * sizeof(*sink->fields));
	sink->fields[count] =
		(struct jvmsnoop_field){.name = "overBudget", .kind = JVMSNOOP_BOOLEAN};
	sink->type.fields = sink->fields;
	sink->type.field_count++;
	return 0;
}

static int budget_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		       struct jvmsnoop_sink **ret)
{
	int time = find_field(type, "startTime", JVMSNOOP_TIME);
	int pause = find_field(type, "longestPause", JVMSNOOP_SPAN);

	/* Handing back the next stage's own sink costs nothing per event. */
	if (strcmp(type->name, "jdk.GarbageCollection") != 0 || time < 0 || pause < 0)
		return jvmsnoop_open(stage->next, type, ret);

	struct budget_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return -ENOMEM;
	*sink = (struct budget_sink){.sink = {budget_accept, budget_close},
				     .stage = (struct budget_stage *)stage,
				     .time = time,
				     .pause = pause,
				     .type = *type};

	int error = widen_type(sink);

	if (!error)
		error = jvmsnoop_open(stage->next, &sink->type, &sink->next);
	if (error)
		budget_close(&sink->sink);
	else
		*ret = &sink->sink;
	return error;
}

static int budget_flush(struct jvmsnoop_stage *base)
{
	struct budget_stage *stage = (struct budget_stage *)base;
	const struct jvmsnoop_value values[] = {
		stage->worst_time,
		{.kind = JVMSNOOP_SPAN, .integer = stage->budget_ns},
		{.kind = JVMSNOOP_INTEGER, .integer = stage->collections},
		{.kind = JVMSNOOP_INTEGER, .integer = stage->over_budget},
		stage->worst_pause,
	};
	struct jvmsnoop_sink *sink;
	int error = jvmsnoop_open(base->next, &summary_type, &sink);

	if (error)
		return error;
	error = jvmsnoop_accept(sink, values);
	jvmsnoop_close(sink);
	return error;
}

static void budget_free(struct jvmsnoop_stage *stage)
{
	free(stage);
}

static int budget_create(const char *options, struct jvmsnoop_stage **ret)
{
	char *end;
	double budget_ms = strtod(*options ? options : "100", &end);

	if (*end || !(budget_ms >= 0 && budget_ms < 1e9)) {
		fprintf(stderr, "pause_budget: '%s' is not a number of milliseconds\n", options);
		return -EINVAL;
	}

	struct budget_stage *stage = malloc(sizeof(*stage));

	if (!stage)
		return -ENOMEM;
	/* Being ordered, it needs no lock around its totals. */
	*stage = (struct budget_stage){.stage = {.open = budget_open,
						 .flush = budget_flush,
						 .free = budget_free,
						 .flags = JVMSNOOP_STAGE_ORDERED},
				       .budget_ns = (int64_t)(budget_ms * 1e6)};
	*ret = &stage->stage;
	return 0;
}

JVMSNOOP_EXTENSION(budget_create);
