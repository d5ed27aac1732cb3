#include <fcntl.h>

#include "event/emitter.h"
#include "jfr/builder.h"
#include "jfr/write/writer.h"
#include "output/merge.h"
#include "support/folder.h"
#include "util/clock.h"
#include "util/file.h"

#define AT(seconds) value_time(BUILDER_START_NS + (seconds)*NS_PER_S)
#define TICKS_PER_S 2500000000LL

static const char *const schema[] = {
	"GCName: name String",
	"event jdk.JVMInformation: startTime long Timestamp=TICKS, "
	"jvmStartTime long Timestamp=MILLISECONDS_SINCE_EPOCH, pid long",
	"event jdk.GarbageCollection: startTime long Timestamp=TICKS, "
	"duration long Timespan=TICKS, gcId int, name *GCName",
	"event jdk.JavaAgent: startTime long Timestamp=TICKS, name String",
	"event jdk.ProcessStart: startTime long Timestamp=TICKS, command String",
	NULL,
};

/* Of pid 1, with collection 7, two agents, and a secret in the pool of strings. */
static void add_chunk(struct buffer *file)
{
	struct builder builder = {schema, .ticks_per_second = TICKS_PER_S};

	begin_checkpoint(&builder, 1);
	begin_pool(&builder, "GCName", 1);
	put_long(&builder, 0);
	put_string(&builder, "Theirs");
	end_event_of_id(&builder, 1);
	put_long(&builder, BUILDER_START_TICKS);
	put_long(&builder, BUILDER_START_NS / NS_PER_MS);
	put_long(&builder, 1);
	end_event(&builder, "jdk.JVMInformation");
	put_bytes(&builder, "\1\1\7\0");
	end_event(&builder, "jdk.GarbageCollection");
	for (int i = 0; i < 2; i++) {
		put_long(&builder, BUILDER_START_TICKS);
		put_string(&builder, i ? "both.jar" : "theirs.jar");
		end_event(&builder, "jdk.JavaAgent");
	}
	put_bytes(&builder, "\1\2\5");
	end_event(&builder, "jdk.ProcessStart");
	begin_checkpoint(&builder, 1);
	begin_pool(&builder, "String", 1);
	put_long(&builder, 5);
	put_string(&builder, "run --password=FAKE123");
	end_event_of_id(&builder, 1);
	end_chunk(&builder, file);
}

struct merging {
	struct merge_output output;
	struct chain chain;
	struct emitter emitter;
};

static void start(struct merging *merging)
{
	const char *path = "out.jfr";
	const struct output_options options = {{&path, 1}, .owner = -1, .group = -1};
	_cleanup_close_ int fd = open("app.jfr", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	BUFFER(file);

	add_chunk(&file);
	add_chunk(&file);
	assert_ok(file_write_all(fd, file.data, file.size));
	*merging = (struct merging){MERGE_OUTPUT_NONE};
	assert_ok(merge_output_open(&merging->output, "app.jfr", &options, &merging->chain));
	emitter_init(&merging->emitter, merging->chain.first);
}

static int finish(struct merging *merging)
{
	emitter_deinit(&merging->emitter);

	int error = chain_flush(&merging->chain);

	chain_deinit(&merging->chain);
	merge_output_deinit(&merging->output);
	return error;
}

static void add_process(struct merging *merging, const char *id, int ns_pid, int started_s)
{
	assert_ok(emit(&merging->emitter, jvm_process, .startTime = AT(started_s),
		       .pid = value_integer(500), .jvmId = value_string(id),
		       .nsPid = value_integer(ns_pid), .processStartTime = AT(started_s)));
}

static void test_what_both_hold_appears_once_and_ours_is_in_their_clock(void **state)
{
	struct merging merging;
	BUFFER(file);
	OUTCOME(read);

	start(&merging);
	add_process(&merging, "a", 1, -1);
	for (int id = 7; id <= 8; id++)
		assert_ok(emit(&merging.emitter, garbage_collection, .startTime = AT(id),
			       .duration = value_span(400), .gcId = value_integer(id),
			       .name = value_string("Ours"), .jvmId = value_string("a")));
	assert_ok(emit(&merging.emitter, java_agent, .startTime = AT(9),
		       .name = value_string("both.jar"), .jvmId = value_string("a"),
		       .agentId = value_integer(3)));
	assert_ok(finish(&merging));
	assert_ok(file_read_at(AT_FDCWD, "out.jfr", 1 << 20, &file));
	read_file(&read, &file);

	const struct capture *events = &read.capture;
	const struct captured_event *ours = capture_get(events, "jdk.GarbageCollection", 2);

	assert_string_equal(read.log, "");
	assert_int_equal(capture_count(events, "jdk.GarbageCollection"), 3);
	assert_int_equal(ours->field_count, 4);
	assert_int_equal(captured_field(ours, "gcId").integer, 8);
	assert_int_equal(captured_field(ours, "startTime").integer, AT(8).integer);
	assert_int_equal(captured_field(ours, "duration").integer, 400);
	assert_int_equal(read.tally.chunks, 4);
	assert_string_equal(captured_field(ours, "name").string, "Ours");
	assert_string_equal(
		captured_field(capture_get(events, "jdk.GarbageCollection", 1), "name").string,
		"Theirs");
	assert_int_equal(capture_count(events, "jdk.JavaAgent"), 2);
	assert_string_equal(captured(events, java_agent, 0)->name.string, "theirs.jar");
	assert_int_equal(
		captured_field(capture_get(events, "jvmsnoop.JavaAgentDetail", 0), "agentId")
			.integer,
		3);
	assert_string_equal(
		captured_field(capture_get(events, "jdk.ProcessStart", 1), "command").string,
		"run --password=***");
	assert_null(memmem(file.data, file.size, "FAKE123", strlen("FAKE123")));
}

static void test_each_of_our_chunks_has_the_constants_that_it_uses(void **state)
{
	struct merging merging;
	BUFFER(filler);
	BUFFER(file);
	OUTCOME(read);

	buffer_printf(&filler, "%*s", JFR_WRITER_CHUNK_SIZE, "");
	start(&merging);
	add_process(&merging, "a", 1, -1);
	for (int id = 8; id <= 9; id++) {
		assert_ok(emit(&merging.emitter, garbage_collection, .startTime = AT(id),
			       .gcId = value_integer(id), .name = value_string("Ours"),
			       .jvmId = value_string("a")));
		if (id == 8)
			assert_ok(emit(&merging.emitter, attach, .jvmId = value_string("a"),
				       .operation = value_string(buffer_string(&filler))));
	}
	assert_ok(finish(&merging));
	assert_ok(file_read_at(AT_FDCWD, "out.jfr", 2 * JFR_WRITER_CHUNK_SIZE, &file));
	read_file(&read, &file);
	assert_int_equal(read.tally.chunks, 5);
	for (int i = 2; i < 4; i++)
		assert_string_equal(
			captured_field(capture_get(&read.capture, "jdk.GarbageCollection", i),
				       "name")
				.string,
			"Ours");
}

static void test_a_reused_pid_is_told_apart(void **state)
{
	struct merging merging;

	start(&merging);
	add_process(&merging, "earlier", 1, -20);
	assert_ok(emit(&merging.emitter, jvm_exit, .startTime = AT(-10),
		       .jvmId = value_string("earlier")));
	add_process(&merging, "long before", 1, -3600);
	add_process(&merging, "right", 1, -2);
	add_process(&merging, "other pid", 2, -2);
	add_process(&merging, "later", 1, 5);
	assert_ok(finish(&merging));
	assert_contains(folder_read_jfr("out.jfr", &(uint64_t){0}), "\"right\"");
}

static void test_of_two_jvms_that_fit_neither_is_guessed(void **state)
{
	struct merging merging;

	start(&merging);
	add_process(&merging, "a", 1, -2);
	add_process(&merging, "b", 1, -1);
	assert_int_equal(finish(&merging), -ESRCH);
	assert_string_equal(folder_list(), "app.jfr");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(test_what_both_hold_appears_once_and_ours_is_in_their_clock),
		folder_test(test_each_of_our_chunks_has_the_constants_that_it_uses),
		folder_test(test_a_reused_pid_is_told_apart),
		folder_test(test_of_two_jvms_that_fit_neither_is_guessed),
	};

	return cmocka_run_group_tests_name("merge", tests, NULL, NULL);
}
