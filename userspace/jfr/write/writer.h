/* Writes events to a file as chunks of a bounded size. The file is whole after each flush. */
#pragma once

#include "jfr/write/chunk.h"
#include "util/staged_file.h"

/* Mission Control holds a chunk in memory. The JVM's own are about this large. */
#define JFR_WRITER_CHUNK_SIZE (12 * 1024 * 1024)

struct jfr_writer {
	struct jfr_schema *schema; /* borrowed, like `file` */
	struct staged_file *file;
	size_t chunk_size;
	struct jfr_batch batch;
	struct jfr_growing_chunk chunk;
	struct key_counts constants;
	unsigned agent_types_seen;
};

void jfr_writer_init(struct jfr_writer *writer, struct jfr_schema *schema, struct staged_file *file,
		     int64_t start_ns);
void jfr_writer_deinit(struct jfr_writer *writer);

/* Only adds to `batch`. The caller flushes when that has grown enough. */
void jfr_writer_add(struct jfr_writer *writer, const struct jfr_schema_class *class,
		    const struct jvmsnoop_value *values);
/* If it fails, the batch is lost and the file stays as it was. */
int jfr_writer_flush(struct jfr_writer *writer, int64_t now_ns);
/* The last flush of a recording that lost nothing. */
int jfr_writer_finish(struct jfr_writer *writer, int64_t now_ns);

/*
 * Mission Control runs its agent rules only if both agent types have events, or if exactly one
 * jdk.ActiveSetting says that a type without any was being recorded. This adds that setting.
 */
int jfr_add_enabled_setting(struct jfr_batch *batch, struct jfr_schema *schema,
			    const char *type_name, int64_t time_ns);
