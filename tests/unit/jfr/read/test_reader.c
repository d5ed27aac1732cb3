#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "event/filter.h"
#include "event/forward.h"
#include "jfr/builder.h"
#include "jfr/read/chunk.h"
#include "jfr/read/limits.h"

/* Offsets in a chunk's header. */
enum {
	MAJOR = 4,
	SIZE = 8,
	CHECKPOINT = 16,
	METADATA = 24,
	FREQUENCY = 56,
	STATE = 64,
};

static const char *const schema[] = {"Name: text String", "event E: n int, name *Name",
				     "event Other: s String", NULL};

/* Events numbered from `first`, after the metadata and a checkpoint, as a flushing JVM has them. */
static size_t add_chunk(struct buffer *file, int first, int count)
{
	struct builder b = {.schema = schema};
	size_t start = file->size;
	char name[32];

	snprintf(name, sizeof(name), "from %d", first);
	add_metadata(&b);
	begin_checkpoint(&b, 1);
	begin_pool(&b, "Name", 1);
	put_long(&b, 1);
	put_string(&b, name);
	end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
	for (int n = first; n < first + count; n++) {
		put_int(&b, n);
		put_long(&b, 1);
		end_event(&b, "E");
	}
	end_chunk(&b, file);
	return start;
}

static void assert_numbered(const struct outcome *outcome, size_t count)
{
	assert_int_equal(outcome->capture.events.count, count);
	for (size_t n = 0; n < count; n++)
		assert_int_equal(outcome->capture.events.items[n].values[0].integer, n);
}

/* Reads the file both ways, and expects its first `count` events and one fault. */
static void assert_fault(const struct buffer *file, size_t count, const char *message)
{
	for (enum way_in way = FROM_FILE; way <= FROM_PIPE; way++) {
		OUTCOME(outcome);

		read_through(&outcome, file, way, 2, NULL);
		assert_int_equal(outcome.error, 0);
		assert_logged(&outcome, message);
		assert_int_equal(outcome.tally.faults, 1);
		assert_numbered(&outcome, count);
	}
}

static void other_files_are_refused_with_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{"", "input: not a JFR recording: it is empty\n"},
		{"plain text", "does not start with \"FLR\""},
		{"{\"type\":", "looks like JSON"},
		{"\x28\xb5\x2f\xfd", "zstd"},
		{"FL", "header is cut short, at 2 of 68 bytes"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fault(&(struct buffer){(char *)cases[i][0], strlen(cases[i][0])}, 0,
			     cases[i][1]);
}

static void a_wrong_header_keeps_the_chunks_before_it(void **state)
{
	static const struct {
		size_t offset, width;
		uint64_t number;
		const char *message;
	} cases[] = {
		{0, 1, 'X', "no chunk starts here"},
		{MAJOR, 4, 9, "JFR format 0.9 (Oracle JDK 7 and 8) is not supported"},
		{MAJOR, 2, 3, "JFR format 3.1 is not supported"},
		{SIZE, 8, 0, "its writer never finished it"},
		{SIZE, 8, 67, "claims 67 bytes"},
		{FREQUENCY, 8, 0, "0 ticks a second"},
		{METADATA, 8, 0, "it has no metadata"},
		{METADATA, 8, UINT64_MAX, "outside of the chunk"},
		{JFR_HEADER_SIZE + 4, 1, 7, "its metadata is not where its header says"},
		{JFR_HEADER_SIZE + 8, 2, 0x0109, "the metadata is malformed"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		BUFFER(file);

		add_chunk(&file, 0, 3);
		patch(&file, add_chunk(&file, 3, 3) + cases[i].offset, cases[i].width,
		      cases[i].number);
		assert_fault(&file, 3, cases[i].message);
	}
}

static void a_damaged_chunk_keeps_the_chunks_after_it(void **state)
{
	BUFFER(file);

	add_chunk(&file, 0, 4);
	/* The size of its last event. */
	patch(&file, file.size - 7, 1, 0x80);
	add_chunk(&file, 3, 3);
	assert_fault(&file, 6,
		     "claims 0 bytes, with 7 left in the chunk; its last 7 bytes were not read");
}

static void a_file_cut_anywhere_gives_its_whole_events(void **state)
{
	BUFFER(file);

	add_chunk(&file, 0, 2);

	size_t second = add_chunk(&file, 2, 5), first_event = file.size - 5 * (size_t)7;

	while (--file.size > second)
		assert_fault(&file,
			     2 + (file.size > first_event ? (file.size - first_event) / 7 : 0),
			     "cut short");
}

static void an_unfinished_chunk_is_read_and_named(void **state)
{
	BUFFER(file);

	add_chunk(&file, 0, 3);
	patch(&file, STATE, 1, 5);
	assert_fault(&file, 3, "chunk 1 at byte 0: its writer did not finish it");

	/* As async-profiler leaves it. */
	patch(&file, SIZE, 8, 1 << 30);
	patch(&file, CHECKPOINT, 8, 0);
	patch(&file, METADATA, 8, 0);
	assert_fault(&file, 3, "cut short");
}

static void a_checkpoint_that_leads_forward_ends_the_walk(void **state)
{
	struct builder b = {.schema = schema};
	BUFFER(file);

	put_bytes(&b, "\0\0\x0a\0\0");
	end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
	b.checkpoint_offset = JFR_HEADER_SIZE;
	begin_checkpoint(&b, 0);
	end_event_of_id(&b, JFR_EVENT_CHECKPOINT);
	put_bytes(&b, "\0\0");
	end_event(&b, "E");
	end_chunk(&b, &file);
	assert_fault(&file, 1, "values are missing for the checkpoint at byte 78");
}

static void metadata_past_its_limits_is_refused(void **state)
{
	for (int wide = 0; wide < 2; wide++) {
		struct builder b = {.metadata_offset = JFR_HEADER_SIZE};
		size_t children = wide ? JFR_MAX_METADATA / sizeof(struct jfr_element) + 1 : 1;
		BUFFER(file);

		put_bytes(&b, "\0\0\0\1\1");
		for (int depth = 0; depth <= JFR_MAX_METADATA_NESTING; depth++) {
			put_bytes(&b, "\0\0");
			put_int(&b, children);
		}
		for (size_t i = 0; i < children; i++)
			put_bytes(&b, "\0");
		end_event_of_id(&b, JFR_EVENT_METADATA);
		end_chunk(&b, &file);
		assert_fault(&file, 0,
			     wide ? "whose limit is 64 MiB" : "deeper than the limit of 16");
	}
}

static void a_declined_type_is_not_decoded(void **state)
{
	struct builder b = {.schema = schema};
	struct chain chain = {0};
	BUFFER(file);
	OUTCOME(outcome);

	put_bytes(&b, "\xff is no string's tag");
	end_event(&b, "Other");
	end_chunk(&b, &file);
	add_chunk(&file, 0, 2);
	assert_fault(&file, 2, "the Other at byte 68 is malformed");

	assert_int_equal(filter_stage_add(&chain, "[A-F],Nothing"), 0);
	read_through(&outcome, &file, FROM_FILE, 1, &chain);
	assert_numbered(&outcome, 2);
	assert_string_equal(outcome.log, "jvmsnoop: no event type matches 'Nothing'\n");
}

/* An ordered stage that writes down what it hears, and can fail at an event. */
struct diary {
	struct jvmsnoop_stage stage;
	struct buffer text;
	int events, fail_at;
};

static int diary_take(struct forward_sink *sink, const struct jvmsnoop_value *values)
{
	struct diary *diary = (struct diary *)sink->stage;

	return ++diary->events == diary->fail_at ? -ENOSPC : 0;
}

static int diary_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	return forward_sink_open(stage, type, diary_take, sizeof(struct forward_sink), ret);
}

static int diary_end_chunk(struct jvmsnoop_stage *stage)
{
	struct diary *diary = (struct diary *)stage;

	buffer_printf(&diary->text, "%d ", diary->events);
	return 0;
}

static int diary_note(struct jvmsnoop_stage *stage, const char *text)
{
	buffer_printf(&((struct diary *)stage)->text, "<%s> ", text ?: "whole");
	return 0;
}

static void read_with_diary(struct outcome *outcome, const struct buffer *file, enum way_in way,
			    unsigned threads, struct diary *diary)
{
	diary->stage = (struct jvmsnoop_stage){.open = diary_open,
					       .end_chunk = diary_end_chunk,
					       .begin_input = diary_note,
					       .end_input = diary_note};
	read_through(outcome, file, way, threads, &(struct chain){&diary->stage});
}

static void order_does_not_depend_on_threads(void **state)
{
	/* The largest is more than a waiting thread may queue. */
	static const int sizes[] = {20000, 1, 0, 40000, 5, 1000, 2};
	BUFFER(file);
	int total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); total += sizes[i++])
		add_chunk(&file, total, sizes[i]);
	for (unsigned threads = 1; threads <= 8; threads *= 2) {
		struct diary diary = {0};
		OUTCOME(outcome);

		read_with_diary(&outcome, &file, threads == 4 ? FROM_PIPE : FROM_FILE, threads,
				&diary);
		assert_numbered(&outcome, total);
		assert_string_equal(outcome.capture.events.items[60001].values[1].string,
				    "from 60001");
		assert_string_equal(buffer_string(&diary.text),
				    "<input> 20000 20001 20001 60001 60006 61006 61008 <whole> ");
		buffer_deinit(&diary.text);
	}
}

static void stages_hear_of_damage(void **state)
{
	struct diary diary = {0};
	BUFFER(file);
	OUTCOME(outcome);

	add_chunk(&file, 0, 2);
	buffer_append_string(&file, "stray");
	read_with_diary(&outcome, &file, FROM_FILE, 2, &diary);
	assert_non_null(strstr(buffer_string(&diary.text), "<input> 2 <not read from byte"));
	buffer_deinit(&diary.text);
}

static void a_failing_stage_stops_every_thread(void **state)
{
	struct diary diary = {.fail_at = 2500};
	BUFFER(file);
	OUTCOME(outcome);

	for (int i = 0; i < 10; i++)
		add_chunk(&file, i * 1000, 1000);
	read_with_diary(&outcome, &file, FROM_FILE, 4, &diary);
	assert_int_equal(outcome.error, -ENOSPC);
	assert_int_equal(diary.events, 2500);
	assert_string_equal(buffer_string(&diary.text), "<input> 1000 2000 ");
	buffer_deinit(&diary.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(other_files_are_refused_with_the_cause),
		cmocka_unit_test(a_wrong_header_keeps_the_chunks_before_it),
		cmocka_unit_test(a_damaged_chunk_keeps_the_chunks_after_it),
		cmocka_unit_test(a_file_cut_anywhere_gives_its_whole_events),
		cmocka_unit_test(an_unfinished_chunk_is_read_and_named),
		cmocka_unit_test(a_checkpoint_that_leads_forward_ends_the_walk),
		cmocka_unit_test(metadata_past_its_limits_is_refused),
		cmocka_unit_test(a_declined_type_is_not_decoded),
		cmocka_unit_test(order_does_not_depend_on_threads),
		cmocka_unit_test(stages_hear_of_damage),
		cmocka_unit_test(a_failing_stage_stops_every_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
