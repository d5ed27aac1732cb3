/* Plays a JVM to the model, one observation a nanosecond, and keeps the events that come out. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/model.h"
#include "support/capture.h"

#define SCRIPT_PID 4242
#define SCRIPT_JVM_ID "test-jvm"
#define SCRIPT_PROCESS_START 500
#define SCRIPT_JVMTI_VERSION 0x30010200

struct script {
	struct capture capture;
	struct emitter emitter;
	struct model *model;
	int64_t now;	 /* of the last observation; add to it to let time pass */
	uint32_t thread; /* of the observations to come */
	uint64_t calls;
};

extern const struct library_ref library_a, library_b, library_c, library_instrument;

struct script *script_new(void);
void script_free(struct script *script);
int script_setup(void **state);
int script_teardown(void **state);
#define script_test(test) cmocka_unit_test_setup_teardown(test, script_setup, script_teardown)

/* Stamps the observation with the time and thread. Returns the time. */
int64_t script_observe(struct script *script, struct observation observation);
#define see(script, what, ...) \
	script_observe(script, (struct observation){.kind = OBSERVED_##what, __VA_ARGS__})

/* These open a call and return its frame, which is also a startup's node. */
uint64_t see_startup(struct script *script, enum entry_point entry, struct library_ref library,
		     const char *options);
uint64_t see_attach(struct script *script, struct library_ref library);
uint64_t see_init(struct script *script, uint64_t env);
uint64_t see_unload(struct script *script, struct library_ref library);

/* A whole attach, which creates `env` unless that is 0. Returns its node. */
uint64_t see_whole_attach(struct script *script, struct library_ref library, uint64_t env,
			  int code);

/* These return the time. */
int64_t see_return(struct script *script, uint64_t frame, int code);
int64_t see_create(struct script *script, uint64_t env);
int64_t see_dispose(struct script *script, uint64_t env);
int64_t see_gap(struct script *script, enum gap_reason reason);
int64_t see_exit(struct script *script);
int64_t script_finish(struct script *script);

#define event_at(script, id, index) captured(&(script)->capture, id, index)
#define event_count(script, id) captured_count(&(script)->capture, id)

/* The types of the events since JvmProcess, without their prefix and joined by spaces. */
void assert_event_order(const struct script *script, const char *expected);

#define assert_number(value, expected) assert_int_equal(value_as_integer(value), expected)
#define assert_text(value, expected) \
	assert_string_equal(value_as_string(value) ?: "(unset)", expected)
#define assert_unset(value) assert_int_equal((value).kind, JVMSNOOP_UNSET)
