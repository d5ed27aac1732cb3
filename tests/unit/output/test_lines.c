/* One event of every kind of value, as a JSON line and as a readable one. */
#include "support/check.h"

#include "event/value.h"
#include "output/json.h"
#include "output/text.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"

static const struct jvmsnoop_field point_fields[] = {{"x", .kind = JVMSNOOP_INTEGER}};
static const struct jvmsnoop_type point = {"x.Point", .fields = point_fields, .field_count = 1};
static const struct jvmsnoop_field fields[] = {
	{"startTime", .kind = JVMSNOOP_TIME},
	{"duration", .kind = JVMSNOOP_SPAN},
	{"pid", .kind = JVMSNOOP_INTEGER},
	{"jvmId", .kind = JVMSNOOP_STRING},
	{"type", .kind = JVMSNOOP_STRING},
	{"on", .kind = JVMSNOOP_BOOLEAN},
	{"address", .kind = JVMSNOOP_INTEGER, .flags = JVMSNOOP_FIELD_ADDRESS},
	{"size", .kind = JVMSNOOP_INTEGER, .flags = JVMSNOOP_FIELD_BYTES},
	{"share", .kind = JVMSNOOP_REAL, .flags = JVMSNOOP_FIELD_FRACTION},
	{"unset", .kind = JVMSNOOP_INTEGER},
	{"points", .kind = JVMSNOOP_STRUCT, .flags = JVMSNOOP_FIELD_ARRAY, .type = &point},
};
static const struct jvmsnoop_type type = {"jvmsnoop.Test", .fields = fields,
					  .field_count = ARRAY_SIZE(fields)};

static void assert_line(void (*append)(struct buffer *, const struct jvmsnoop_type *,
				       const struct jvmsnoop_value *),
			const char *expected)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	const struct jvmsnoop_value x = value_integer(-3),
				    first = {JVMSNOOP_STRUCT, 1, .items = &x};
	const struct jvmsnoop_value values[] = {
		value_time(1798171200 * NS_PER_S + 5),
		value_span(1500),
		value_integer(42),
		value_string("id"),
		value_string("a \"b\"\033"),
		value_boolean(true),
		value_integer(255),
		value_integer(2048),
		value_real(0.25),
		{0},
		{JVMSNOOP_ARRAY, 1, .items = &first},
	};

	append(&line, &type, values);
	assert_string_equal(buffer_string(&line), expected);
}

static void json_is_flat_and_exact(void **state)
{
	assert_line(
		json_append_event,
		"{\"type\":\"jvmsnoop.Test\",\"startTime\":\"2026-12-25T04:00:00.000000005Z\","
		"\"duration\":1500,\"pid\":42,\"jvmId\":\"id\",\"type_\":\"a \\\"b\\\"\\u001b\","
		"\"on\":true,\"address\":255,\"size\":2048,\"share\":0.25,\"unset\":null,"
		"\"points\":[{\"x\":-3}]}\n");
}

static void text_has_units_and_leaves_out_what_is_unset(void **state)
{
	setenv("TZ", "UTC0", 1);
	tzset();
	assert_line(text_append_event,
		    "04:00:00.000 42 Test duration=1.50us type=\"a \\\"b\\\"\\x1b\" on=true "
		    "address=0xff size=2.00KiB share=25.00% points=[ { x=-3 } ]\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_is_flat_and_exact),
		cmocka_unit_test(text_has_units_and_leaves_out_what_is_unset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
