/* Tells events to a summary and the rules, and keeps the findings that come out. */
#pragma once

#include "support/check.h"

#include "event/chain.h"
#include "event/emitter.h"
#include "summary/summary.h"
#include "support/capture.h"
#include "util/buffer.h"
#include "util/clock.h"

struct story {
	struct chain chain;
	struct summary *summary;
	struct capture capture;
	struct emitter emitter;
	const char *jvm_id; /* of the events to come; NULL as in a JVM's own recording */
	int64_t pid, now_ns, instances, envs;
	bool is_finished;
	struct buffer text;
};

int story_setup(void **state);
int story_teardown(void **state);
#define story_test(test) cmocka_unit_test_setup_teardown(test, story_setup, story_teardown)
/* Forgets everything, for a test that tells several stories. */
void story_restart(struct story *story);

#define S(text) value_string(text)
#define N(number) value_integer(number)
#define MS(count) value_span((count)*NS_PER_MS)
#define YES value_boolean(true)
#define NO value_boolean(false)

/* Fills in the time, a millisecond after the last, and the JVM. */
void story_tell(struct story *story, enum event_id id, struct jvmsnoop_value *values);
#define tell(story, id, ...) story_tell(story, EVENT_##id, (struct id##_event){__VA_ARGS__}.values)

/* A startup of a path or a jar, as the model tells it. Returns the agentId that it made, or 0. */
struct startup_story {
	const char *name;
	int64_t library_id, return_code, duration_ms;
	int envs;
	bool is_dynamic;
};
int64_t story_start(struct story *story, struct startup_story startup);
#define tell_startup(story, ...) story_start(story, (struct startup_story){__VA_ARGS__})

/* These finish the story. The results last until the next call. */
const char *story_text(struct story *story);
const char *story_page(struct story *story);
/* "warning 3: the summary", of the first JVM; a count that is unset is left out. */
const char *story_verdict(struct story *story, const char *rule);
