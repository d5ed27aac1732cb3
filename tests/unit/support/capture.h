/* A last stage that keeps a deep copy of every event, of any type, for a test to look at. */
#pragma once

#include "event/schema.h"
#include "util/array.h"

struct captured_event {
	char *type_name;
	char **field_names;
	uint32_t field_count;
	/* At least EVENT_MAX_FIELDS, so that one of our events can be read as its struct. */
	struct jvmsnoop_value *values;
};

/* Usually on the test's stack: a chain that holds `stage` does not free it. */
struct capture {
	struct jvmsnoop_stage stage;
	ARRAY(struct captured_event) events;
	int error; /* if set, sinks return it and keep nothing */
};

void capture_init(struct capture *capture);
/* Forgets the events so far. The capture can still be used. */
void capture_deinit(struct capture *capture);

size_t capture_count(const struct capture *capture, const char *type_name);
/* The event of this type with `index` others before it. Fails the test if there is none. */
const struct captured_event *capture_get(const struct capture *capture, const char *type_name,
					 size_t index);
/* Fails the test if the event has no such field. */
struct jvmsnoop_value captured_field(const struct captured_event *event, const char *name);

/* For events from an emitter: captured(&capture, gap, 0)->reason */
#define captured(capture, id, index)                                                          \
	((const struct id##_event *)capture_get(capture, event_types[EVENT_##id].name, index) \
		 ->values)
#define captured_count(capture, id) capture_count(capture, event_types[EVENT_##id].name)
