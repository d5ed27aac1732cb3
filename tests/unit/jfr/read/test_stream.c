#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <lz4frame.h>
#include <zlib.h>

#include "jfr/builder.h"
#include "jfr/header.h"
#include "jfr/read/limits.h"

enum wrapper {
	GZIP,
	LZ4,
	ZIP,
	ZIP_STORED,
	WRAPPER_COUNT
};

static void add_chunk(struct buffer *file, int count)
{
	struct builder b = {SCHEMA("event E: n int")};

	for (int n = 0; n < count; n++) {
		put_int(&b, n);
		end_event(&b, "E");
	}
	end_chunk(&b, file);
}

static void append_deflated(struct buffer *file, const struct buffer *plain, int window_bits)
{
	z_stream zlib = {.next_in = (Bytef *)plain->data, .avail_in = plain->size};

	assert_int_equal(deflateInit2(&zlib, 1, Z_DEFLATED, window_bits, 8, 0), Z_OK);
	zlib.avail_out = deflateBound(&zlib, plain->size);
	assert_true(buffer_reserve(file, zlib.avail_out));
	zlib.next_out = (Bytef *)file->data + file->size;
	assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
	file->size += zlib.total_out;
	deflateEnd(&zlib);
}

static void append_word(struct buffer *file, uint32_t word)
{
	for (int i = 0; i < 4; i++)
		buffer_append_char(file, (char)(word >> 8 * i));
}

/* A deflated entry has its checksum after it, as when zip writes to a pipe. */
static void append_zip_entry(struct buffer *file, const struct buffer *plain, bool stored)
{
	uint32_t crc = crc32_z(0, (const Bytef *)plain->data, plain->size);

	buffer_append(file, stored ? "PK\3\4\0\0\0\0\0\0time" : "PK\3\4\0\0\10\0\10\0time", 14);
	append_word(file, stored ? crc : 0);
	append_word(file, stored ? plain->size : 0);
	append_word(file, stored ? plain->size : 0);
	buffer_append(file, "\5\0\0\0entry", 9);
	if (stored) {
		buffer_append(file, plain->data, plain->size);
		return;
	}
	append_deflated(file, plain, -MAX_WBITS);
	buffer_append_string(file, "PK\7\10");
	append_word(file, crc);
	buffer_append_string(file, "twosizes");
}

static void append_wrapped(struct buffer *file, const struct buffer *plain, enum wrapper wrapper)
{
	const LZ4F_preferences_t checked = {.frameInfo.contentChecksumFlag = 1};
	size_t bound = LZ4F_compressFrameBound(plain->size, &checked);

	if (wrapper == GZIP)
		append_deflated(file, plain, 16 + MAX_WBITS);
	else if (wrapper != LZ4)
		append_zip_entry(file, plain, wrapper == ZIP_STORED);
	else if (buffer_reserve(file, bound))
		file->size += LZ4F_compressFrame(file->data + file->size, bound, plain->data,
						 plain->size, &checked);
}

static void end_wrapped(struct buffer *file, enum wrapper wrapper)
{
	if (wrapper >= ZIP)
		buffer_append_string(file, "PK\1\2");
}

static void each_wrapper_may_hold_several_members(void **state)
{
	BUFFER(plain);

	add_chunk(&plain, 30000);
	for (enum wrapper wrapper = 0; wrapper < WRAPPER_COUNT; wrapper++) {
		BUFFER(file);
		OUTCOME(outcome);

		append_wrapped(&file, &plain, wrapper);
		append_wrapped(&file, &plain, wrapper);
		end_wrapped(&file, wrapper);
		read_through(&outcome, &file, FROM_PIPE, 2, NULL);
		assert_string_equal(outcome.log, "");
		assert_int_equal(outcome.capture.events.count, 60000);
	}
}

static void a_wrapper_cut_anywhere_is_a_fault(void **state)
{
	BUFFER(plain);

	add_chunk(&plain, 3);
	for (enum wrapper wrapper = 0; wrapper < WRAPPER_COUNT; wrapper++) {
		BUFFER(file);

		append_wrapped(&file, &plain, wrapper);

		size_t first_size = file.size;

		append_wrapped(&file, &plain, wrapper);
		while (--file.size > first_size) {
			OUTCOME(outcome);

			read_file(&outcome, &file);
			assert_true(outcome.capture.events.count >= 3);
			assert_logged(&outcome, "is cut short");
		}
	}
}

static void a_wrong_checksum_is_told_once(void **state)
{
	static const size_t from_end[] = {[GZIP] = 8, [LZ4] = 4, [ZIP] = 12, [ZIP_STORED] = 1};
	BUFFER(plain);

	add_chunk(&plain, 3);
	for (enum wrapper wrapper = 0; wrapper < WRAPPER_COUNT; wrapper++) {
		BUFFER(file);
		OUTCOME(outcome);

		append_wrapped(&file, &plain, wrapper);
		file.data[file.size - from_end[wrapper]] ^= 1;
		end_wrapped(&file, wrapper);
		read_file(&outcome, &file);
		assert_logged(&outcome, "is damaged");
		assert_null(strstr(strstr(outcome.log, "is damaged") + 1, "is damaged"));
	}
}

static void other_files_in_an_archive_are_passed_over(void **state)
{
	const struct buffer notes = {"notes", 5};
	BUFFER(plain);
	BUFFER(file);
	OUTCOME(without);
	OUTCOME(with);

	add_chunk(&plain, 3);
	append_wrapped(&file, &notes, ZIP);
	end_wrapped(&file, ZIP);
	read_file(&without, &file);
	assert_logged(&without, "input: the zip archive holds no JFR recording");

	file.size -= 4;
	append_wrapped(&file, &plain, ZIP);
	end_wrapped(&file, ZIP);
	read_file(&with, &file);
	assert_int_equal(with.tally.faults, 0);
	assert_int_equal(with.capture.events.count, 3);
}

static void zip_entries_that_cannot_be_read_are_named(void **state)
{
	static const struct {
		size_t offset, width;
		uint64_t bytes;
		const char *message;
	} cases[] = {
		{6, 1, 9, "the zip entry entry is encrypted"},
		{8, 1, 12, "uses method 12"},
		{8, 1, 0, "does not state its size"},
		{31, 4, 0x2e6a6672, "input:e.jfr: not a JFR recording"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		BUFFER(file);
		OUTCOME(outcome);

		append_wrapped(&file, &(struct buffer){"notes", 5}, ZIP);
		end_wrapped(&file, ZIP);
		patch(&file, cases[i].offset, cases[i].width, cases[i].bytes);
		read_file(&outcome, &file);
		assert_logged(&outcome, cases[i].message);
		assert_int_equal(outcome.tally.faults, 1);
	}
}

static void inflation_past_the_limit_is_refused(void **state)
{
	const size_t size = 3 * JFR_INFLATION_ALLOWANCE;
	BUFFER(plain);

	add_chunk(&plain, 0);
	assert_true(buffer_reserve(&plain, size));
	memset(plain.data + plain.size, 0, size - plain.size);
	plain.size = size;
	patch(&plain, 8, 8, size);
	for (enum wrapper wrapper = 0; wrapper < ZIP_STORED; wrapper++) {
		BUFFER(file);
		OUTCOME(outcome);

		append_wrapped(&file, &plain, wrapper);
		read_file(&outcome, &file);
		assert_logged(&outcome, "inflates past the limit of 100 times its size");
	}
}

static void a_chunk_too_large_to_hold_is_refused_by_its_header(void **state)
{
	BUFFER(file);
	OUTCOME(outcome);

	add_chunk(&file, 1);
	patch(&file, 8, 8, JFR_MAX_STREAMED_CHUNK + 1);
	read_through(&outcome, &file, FROM_PIPE, 1, NULL);
	assert_logged(&outcome, "past the limit of 1024 MiB for pipes and wrappers");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_wrapper_may_hold_several_members),
		cmocka_unit_test(a_wrapper_cut_anywhere_is_a_fault),
		cmocka_unit_test(a_wrong_checksum_is_told_once),
		cmocka_unit_test(other_files_in_an_archive_are_passed_over),
		cmocka_unit_test(zip_entries_that_cannot_be_read_are_named),
		cmocka_unit_test(inflation_past_the_limit_is_refused),
		cmocka_unit_test(a_chunk_too_large_to_hold_is_refused_by_its_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
