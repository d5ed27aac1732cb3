/*
 * Sends events of our own table to a stage, opening each sink on first use. Strings are escaped
 * here, so that no output, and no other tool that prints our files, gets a target's raw bytes.
 */
#pragma once

#include "event/schema.h"

struct emitter {
	struct jvmsnoop_stage *stage;
	enum event_origin origin; /* may be set before the first event */
	struct jvmsnoop_sink *sinks[EVENT_COUNT];
	bool opened[EVENT_COUNT];
};

void emitter_init(struct emitter *emitter, struct jvmsnoop_stage *stage);
void emitter_deinit(struct emitter *emitter);
int emitter_send(struct emitter *emitter, enum event_id id, const struct jvmsnoop_value *values);

/* emit(emitter, attach, .startTime = value_time(now), ...); fields that are left out are unset. */
#define emit(emitter, id, ...) \
	emitter_send(emitter, EVENT_##id, (struct id##_event){__VA_ARGS__}.values)
