/* Reads any bytes as a recording, checks what the reader promises of values, and formats them. */
#include <assert.h>
#include <sys/mman.h>

#include "event/forward.h"
#include "event/redact/redact.h"
#include "event/stack_depth.h"
#include "jfr/read/reader.h"
#include "output/json.h"
#include "output/text.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/utf8.h"

/* A few bytes may rightly print as many, which would only slow the search. */
#define OUTPUT_BUDGET ((size_t)1 << 20)
#define PIPE_CAPACITY 4096

static size_t spent;

static void check_string(const struct jvmsnoop_value *value)
{
	assert(value->string[value->size] == '\0');
	for (size_t at = 0, length; at < value->size; at += length) {
		uint32_t code = 0;

		length = utf8_decode((const unsigned char *)value->string + at, value->size - at,
				     &code);
		assert(length > 0 && !utf16_is_surrogate(code));
	}
	spent += value->size;
}

static void check_fields(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values);

static void check_item(const struct jvmsnoop_field *field, const struct jvmsnoop_value *value)
{
	assert(value->kind == JVMSNOOP_UNSET || value->kind == field->kind);
	spent += 16 + strlen(field->name);
	if (value->kind == JVMSNOOP_STRING)
		check_string(value);
	if (value->kind == JVMSNOOP_STRUCT)
		check_fields(field->type, value->items);
}

static void check_fields(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values)
{
	for (uint32_t i = 0; i < type->field_count && spent < OUTPUT_BUDGET; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];

		if (!(field->flags & JVMSNOOP_FIELD_ARRAY)) {
			check_item(field, &values[i]);
			continue;
		}
		assert(values[i].kind == JVMSNOOP_ARRAY || values[i].kind == JVMSNOOP_UNSET);
		for (uint32_t item = 0; item < values[i].size; item++)
			check_item(field, &values[i].items[item]);
	}
}

static int take(struct forward_sink *sink, const struct jvmsnoop_value *values)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	check_fields(sink->type, values);
	if (spent >= OUTPUT_BUDGET)
		return -ECANCELED;
	json_append_event(&text, sink->type, values);
	text_append_event(&text, sink->type, values);
	return 0;
}

static int open_sink(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		     struct jvmsnoop_sink **ret)
{
	return forward_sink_open(stage, type, take, sizeof(struct forward_sink), ret);
}

static int descriptor_with(const uint8_t *data, size_t size, bool piped)
{
	int fds[2];

	if (piped ? pipe(fds) : (fds[0] = memfd_create("recording", 0), fds[1] = dup(fds[0])) < 0)
		abort();
	if (file_write_all(fds[1], data, size))
		abort();
	close(fds[1]);
	lseek(fds[0], 0, SEEK_SET);
	return fds[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The size picks the way in, so that every input stays a file that `print` can be given. */
	_cleanup_close_ int fd = descriptor_with(data, size, size % 2 && size <= PIPE_CAPACITY);
	struct jvmsnoop_stage last = {.open = open_sink, .flags = JVMSNOOP_STAGE_ORDERED};
	_cleanup_(chain_deinit) struct chain chain = {0};
	struct jfr_tally tally = {0};

	if (redact_stage_add(&chain, REDACT_SECRETS) || stack_depth_stage_add(&chain, 2))
		abort();
	chain_append(&chain, &last);
	spent = 0;

	int error = jfr_read(fd, "input", size % 16 ? 1 : 2, &chain, &tally);

	assert(error == -ECANCELED || (error == 0 && tally.chunks + tally.faults > 0));
	return 0;
}
