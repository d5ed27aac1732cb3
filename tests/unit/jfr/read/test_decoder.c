#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "jfr/builder.h"
#include "jfr/read/chunk.h"
#include "jfr/read/limits.h"
#include "output/json.h"
#include "util/clock.h"

static void read_chunk(struct builder *builder, struct outcome *outcome)
{
	BUFFER(file);

	end_chunk(builder, &file);
	read_file(outcome, &file);
	assert_int_equal(outcome->error, 0);
}

static struct jvmsnoop_value field(const struct outcome *outcome, size_t index, const char *name)
{
	return captured_field(capture_get(&outcome->capture, "E", index), name);
}

static void assert_value(struct jvmsnoop_value value, uint32_t kind, int64_t number)
{
	assert_int_equal(value.kind, kind);
	assert_int_equal(value.integer, number);
}

static void every_primitive_reads_the_same_in_both_integer_encodings(void **state)
{
	for (int fixed_width = 0; fixed_width < 2; fixed_width++) {
		struct builder b = {
			SCHEMA("Name: text String",
			       "event E: z boolean, b byte, c char, s short, i int, l long, "
			       "f float, d double, name *Name, list short[]"),
			.fixed_width = fixed_width};
		OUTCOME(outcome);

		put_bytes(&b, "\1\xfe");
		put_integer(&b, 0x20ac, 2);
		put_integer(&b, 0xfffd, 2);
		put_int(&b, 0xfffffffc);
		put_long(&b, -5);
		put_bytes(&b, "\x3f\xc0\0\0\xc0\x04\0\0\0\0\0\0");
		put_long(&b, 0);
		put_int(&b, 2);
		put_integer(&b, 300, 2);
		put_integer(&b, 7, 2);
		end_event(&b, "E");
		begin_checkpoint(&b, 1);
		begin_pool(&b, "Name", 1);
		put_long(&b, 0);
		put_string(&b, "ParallelOld");
		end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
		read_chunk(&b, &outcome);

		assert_string_equal(outcome.log, "");
		assert_value(field(&outcome, 0, "z"), JVMSNOOP_BOOLEAN, 1);
		assert_value(field(&outcome, 0, "b"), JVMSNOOP_INTEGER, -2);
		assert_string_equal(field(&outcome, 0, "c").string, "€");
		assert_value(field(&outcome, 0, "s"), JVMSNOOP_INTEGER, -3);
		assert_value(field(&outcome, 0, "i"), JVMSNOOP_INTEGER, -4);
		assert_value(field(&outcome, 0, "l"), JVMSNOOP_INTEGER, -5);
		assert_true(field(&outcome, 0, "f").real == 1.5);
		assert_true(field(&outcome, 0, "d").real == -2.5);
		assert_string_equal(field(&outcome, 0, "name").string, "ParallelOld");
		assert_int_equal(field(&outcome, 0, "list").size, 2);
		assert_value(field(&outcome, 0, "list").items[0], JVMSNOOP_INTEGER, 300);
	}
}

static void skipping_varints_ends_where_reading_them_does(void **state)
{
	struct builder b = {0};

	for (int i = 0; i < 200; i++)
		put_long(&b, (int64_t)(UINT64_MAX >> (i * i % 7 ? i * 37 % 64 : i % 3)));
	for (uint64_t count = 0; count <= 201; count++) {
		struct jfr_scan skipped = {cursor_over(b.event.data, b.event.size)}, read = skipped;

		jfr_skip_varints(&skipped, count);
		for (uint64_t i = 0; i < count; i++)
			jfr_scan_long(&read);
		assert_int_equal(skipped.cursor.offset, read.cursor.offset);
		assert_int_equal(skipped.cursor.failed, count > 200);
	}
	buffer_deinit(&b.event);
}

static void unsigned_fields_are_not_negative(void **state)
{
	struct builder b = {SCHEMA("event E: b byte Unsigned, s short Unsigned, i int Unsigned")};
	OUTCOME(outcome);

	put_bytes(&b, "\xff");
	put_long(&b, -1);
	put_long(&b, -1);
	end_event(&b, "E");
	read_chunk(&b, &outcome);
	assert_value(field(&outcome, 0, "b"), JVMSNOOP_INTEGER, UINT8_MAX);
	assert_value(field(&outcome, 0, "s"), JVMSNOOP_INTEGER, UINT16_MAX);
	assert_value(field(&outcome, 0, "i"), JVMSNOOP_INTEGER, UINT32_MAX);
}

static void times_and_spans_become_nanoseconds(void **state)
{
	struct builder b = {SCHEMA("event E: t long Timestamp=TICKS, e long Timestamp, "
				   "s long Timespan=TICKS, u int Timespan=MICROSECONDS, "
				   "m long Timespan=SECONDS"),
			    .ticks_per_second = 2500000000};
	const int64_t stored[][5] = {{BUILDER_START_TICKS + 25, 1234, 50, 3, 2},
				     {INT64_MIN + 1, INT64_MAX, INT64_MAX, -1, INT64_MAX}};
	OUTCOME(outcome);

	for (int event = 0; event < 2; event++) {
		for (int i = 0; i < 5; i++)
			put_long(&b, stored[event][i]);
		end_event(&b, "E");
	}
	read_chunk(&b, &outcome);
	assert_value(field(&outcome, 0, "t"), JVMSNOOP_TIME, BUILDER_START_NS + 10);
	assert_value(field(&outcome, 0, "e"), JVMSNOOP_TIME, 1234 * NS_PER_MS);
	assert_value(field(&outcome, 0, "s"), JVMSNOOP_SPAN, 20);
	assert_value(field(&outcome, 0, "u"), JVMSNOOP_SPAN, 3000);
	assert_value(field(&outcome, 0, "m"), JVMSNOOP_SPAN, 2 * NS_PER_S);
	/* Out of range, a time is not known and a span is "forever". */
	assert_int_equal(field(&outcome, 1, "t").kind, JVMSNOOP_UNSET);
	assert_int_equal(field(&outcome, 1, "e").kind, JVMSNOOP_UNSET);
	assert_value(field(&outcome, 1, "s"), JVMSNOOP_SPAN, INT64_MAX);
	assert_value(field(&outcome, 1, "m"), JVMSNOOP_SPAN, INT64_MAX);
}

static void missing_values_are_unset(void **state)
{
	struct builder b = {
		SCHEMA("Pair: a int, b int",
		       "event E: l long, t long Timestamp=TICKS, m long Timespan=MILLISECONDS, "
		       "i int, f float, s String, pair *Pair")};
	OUTCOME(outcome);

	for (int i = 0; i < 3; i++)
		put_long(&b, INT64_MIN);
	put_int(&b, 0x80000000);
	put_bytes(&b, "\x7f\xc0\0\0\0\x2a");
	end_event(&b, "E");
	read_chunk(&b, &outcome);
	for (int i = 0; i < 7; i++)
		assert_int_equal(capture_get(&outcome.capture, "E", 0)->values[i].kind,
				 JVMSNOOP_UNSET);
}

#define STRING_CASE(stored, text)                                  \
	{                                                          \
		stored, sizeof(stored) - 1, text, sizeof(text) - 1 \
	}

static void strings_become_valid_utf8(void **state)
{
	static const struct {
		const char *stored;
		size_t stored_size;
		const char *text;
		size_t size;
	} cases[] = {
		STRING_CASE("\1", ""),
		STRING_CASE("\2\7", "pooled"),
		STRING_CASE("\3\4\xf0\x9f\x98\x80", "😀"),
		STRING_CASE("\3\6\xed\xa0\xbd\xed\xb8\x80", "😀"),
		STRING_CASE("\3\4x\xc0\x80y", "x\0y"),
		STRING_CASE("\3\4x\xff\xe2\x82", "x���"),
		STRING_CASE("\3\4\xed\xa0\xbdx", "�x"),
		STRING_CASE("\4\2hi", "hi"),
		STRING_CASE("\4\3x\xbd\xb0\3\x80\xbc\3", "x😀"),
		STRING_CASE("\4\2\x80\xbc\3\xbd\xb0\3", "��"),
		STRING_CASE("\5\2\xe9t", "ét"),
	};
	struct builder b = {SCHEMA("event E: s String")};
	OUTCOME(outcome);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		buffer_append(&b.event, cases[i].stored, cases[i].stored_size);
		end_event(&b, "E");
	}
	begin_checkpoint(&b, 1);
	begin_pool(&b, "String", 1);
	put_long(&b, 7);
	put_string(&b, "pooled");
	end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
	read_chunk(&b, &outcome);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(field(&outcome, i, "s").size, cases[i].size);
		assert_memory_equal(field(&outcome, i, "s").string, cases[i].text,
				    cases[i].size + 1);
	}
}

static void names_are_modern_and_safe_to_show(void **state)
{
	struct builder b = {SCHEMA("event com.oracle.jdk.Old: a\033[2J int")};
	OUTCOME(outcome);

	put_int(&b, 1);
	end_event(&b, "com.oracle.jdk.Old");
	read_chunk(&b, &outcome);
	assert_string_equal(capture_get(&outcome.capture, "jdk.Old", 0)->field_names[0],
			    "a\\x1b[2J");
}

static void a_very_long_name_is_cut(void **state)
{
	BUFFER(declaration);
	OUTCOME(outcome);

	buffer_printf(&declaration, "event E: %0*d int", JFR_MAX_METADATA_STRING + 1, 0);

	struct builder b = {SCHEMA(buffer_string(&declaration))};

	put_int(&b, 1);
	end_event(&b, "E");
	read_chunk(&b, &outcome);
	assert_string_equal(capture_get(&outcome.capture, "E", 0)->field_names[0] +
				    JFR_MAX_METADATA_STRING,
			    "...[cut]");
}

/* Node N refers to node `left` + N, and to `right` + N, unless those are 0. */
static void read_nodes(struct outcome *outcome, int count, int left, int right, int first)
{
	struct builder b = {SCHEMA("Node: left *Node, right *Node", "event E: node *Node")};

	begin_checkpoint(&b, 1);
	begin_pool(&b, "Node", count);
	for (int key = 1; key <= count; key++) {
		put_long(&b, key);
		put_long(&b, left ? key + left : 0);
		put_long(&b, right ? key + right : 0);
	}
	end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
	/* The first event leaves the end of the line in the cache. */
	put_long(&b, first);
	end_event(&b, "E");
	put_long(&b, 1);
	end_event(&b, "E");
	read_chunk(&b, outcome);
}

static void a_ring_of_constants_is_cut(void **state)
{
	OUTCOME(outcome);

	read_nodes(&outcome, 2, 1, -1, 1);

	struct jvmsnoop_value second = field(&outcome, 0, "node").items[0];

	assert_int_equal(second.kind, JVMSNOOP_STRUCT);
	assert_int_equal(second.items[1].kind, JVMSNOOP_UNSET);
	assert_int_equal(outcome.tally.faults, 0);
}

static void nesting_is_allowed_up_to_the_limit_even_through_the_cache(void **state)
{
	OUTCOME(within);
	OUTCOME(beyond);

	read_nodes(&within, JFR_MAX_NESTING - 1, 1, 0, 100);
	assert_int_equal(capture_count(&within.capture, "E"), 2);
	read_nodes(&beyond, JFR_MAX_NESTING, 1, 0, 100);
	assert_int_equal(capture_count(&beyond.capture, "E"), 1);
	assert_logged(&beyond, "nests deeper than the limit of 512; 1 event was left out");
}

static void an_event_that_doubles_at_each_level_is_refused(void **state)
{
	OUTCOME(outcome);

	read_nodes(&outcome, 60, 1, 1, 55);
	assert_int_equal(capture_count(&outcome.capture, "E"), 1);
	assert_logged(&outcome, "expands past the limit of 64 MiB");
}

static void types_that_contain_themselves_end(void **state)
{
	struct builder b = {SCHEMA("Ring: inner Ring", "Empty", "event E: ring Ring",
				   "event F: list Empty[]", "event G: n int")};
	OUTCOME(outcome);

	begin_checkpoint(&b, 1);
	begin_pool(&b, "Ring", 1);
	put_long(&b, 1);
	end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
	end_event(&b, "E");
	put_bytes(&b, "\2xx");
	end_event(&b, "F");
	put_int(&b, 1);
	end_event(&b, "G");
	read_chunk(&b, &outcome);
	assert_logged(&outcome, "a Ring nests deeper");
	assert_int_equal(outcome.capture.events.count, 1);
}

static void a_malformed_event_costs_only_itself(void **state)
{
	struct builder b = {SCHEMA("event E: s String, list long[]")};
	OUTCOME(outcome);

	put_bytes(&b, "\6\0");
	end_event(&b, "E");
	put_bytes(&b, "\3\x7fshort");
	end_event(&b, "E");
	put_bytes(&b, "\0\xff\xff\xff\xff\7");
	end_event(&b, "E");
	put_bytes(&b, "of a type that is not declared");
	end_event_of_id(&b, 5000);
	put_bytes(&b, "\3\2ok\0spare");
	end_event(&b, "E");
	read_chunk(&b, &outcome);
	assert_int_equal(outcome.capture.events.count, 1);
	assert_string_equal(field(&outcome, 0, "s").string, "ok");
	assert_logged(&outcome, "the E at byte 68 is malformed; 3 events were left out\n");
}

static void a_chunk_of_malformed_events_is_given_up(void **state)
{
	struct builder b = {SCHEMA("event E: s String")};
	OUTCOME(outcome);

	for (int i = 0; i < 2 * JFR_MAX_BAD_EVENTS; i++)
		end_event(&b, "E");
	read_chunk(&b, &outcome);
	assert_logged(&outcome, "100 events were left out; its last");
}

#define NAME_COUNT 3000
#define NAME_FORMAT "%02000d"

static void put_names(struct builder *b)
{
	char text[2001];

	begin_checkpoint(b, 1);
	begin_pool(b, "Named", NAME_COUNT);
	for (int key = 0; key < NAME_COUNT; key++) {
		snprintf(text, sizeof(text), NAME_FORMAT, key);
		put_long(b, key);
		put_string(b, text + (key % 2 ? 1900 : 0));
		put_int(b, key);
	}
	end_event_of_id(b, JFR_EVENT_CHECKPOINT);
}

static struct checker {
	struct jvmsnoop_sink sink;
	const struct jvmsnoop_type *type;
	int right;
} checker;

static int check_json(struct jvmsnoop_sink *sink, const struct jvmsnoop_value *values)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	_cleanup_(buffer_deinit) struct buffer expected = {0};
	int key = values[0].integer;

	json_append_event(&line, checker.type, values);
	buffer_printf(&expected,
		      "{\"type\":\"E\",\"key\":%d,\"named\":{\"text\":\"%0*d\",\"n\":%d}}\n", key,
		      key % 2 ? 100 : 2000, key, key);
	checker.right += strcmp(buffer_string(&line), buffer_string(&expected)) == 0;
	return 0;
}

static void keep_checker(struct jvmsnoop_sink *sink)
{
}

static int open_checker(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			struct jvmsnoop_sink **ret)
{
	checker = (struct checker){{check_json, keep_checker}, type};
	*ret = &checker.sink;
	return 0;
}

static void constants_and_their_json_stay_right_when_the_cache_overflows(void **state)
{
	struct builder b = {SCHEMA("Named: text String, n int", "event E: key int, named *Named")};
	BUFFER(file);
	struct jvmsnoop_stage stage = {.open = open_checker};
	OUTCOME(outcome);

	put_names(&b);
	for (int i = 0; i < 6 * NAME_COUNT; i++) {
		put_int(&b, i / 2 * 7 % NAME_COUNT);
		put_long(&b, i / 2 * 7 % NAME_COUNT);
		end_event(&b, "E");
	}
	end_chunk(&b, &file);
	read_through(&outcome, &file, FROM_FILE, 1, &(struct chain){&stage});
	assert_int_equal(checker.right, 6 * NAME_COUNT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_primitive_reads_the_same_in_both_integer_encodings),
		cmocka_unit_test(skipping_varints_ends_where_reading_them_does),
		cmocka_unit_test(unsigned_fields_are_not_negative),
		cmocka_unit_test(times_and_spans_become_nanoseconds),
		cmocka_unit_test(missing_values_are_unset),
		cmocka_unit_test(strings_become_valid_utf8),
		cmocka_unit_test(names_are_modern_and_safe_to_show),
		cmocka_unit_test(a_very_long_name_is_cut),
		cmocka_unit_test(a_ring_of_constants_is_cut),
		cmocka_unit_test(nesting_is_allowed_up_to_the_limit_even_through_the_cache),
		cmocka_unit_test(an_event_that_doubles_at_each_level_is_refused),
		cmocka_unit_test(types_that_contain_themselves_end),
		cmocka_unit_test(a_malformed_event_costs_only_itself),
		cmocka_unit_test(a_chunk_of_malformed_events_is_given_up),
		cmocka_unit_test(constants_and_their_json_stay_right_when_the_cache_overflows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
