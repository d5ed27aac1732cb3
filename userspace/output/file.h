/* One file of events, JFR or JSON lines. It logs its own failure, and then only counts events. */
#pragma once

#include "jfr/write/schema.h"
#include "util/staged_file.h"

struct output_file;

struct output_file_options {
	int directory_fd;	   /* borrowed */
	const char *path;	   /* for messages; its last part is the name in that directory */
	struct jfr_schema *schema; /* borrowed; NULL for JSON lines */
	uid_t owner;
	gid_t group;
	int64_t start_ns;
};

int output_file_open(const struct output_file_options *options, struct output_file **ret);
/* Discards a file that was not finished. */
void output_file_free(struct output_file *file);

/* `class` is the type's in the schema, and is used only for JFR. */
void output_file_add(struct output_file *file, const struct jvmsnoop_type *type,
		     const struct jfr_schema_class *class, const struct jvmsnoop_value *values);
void output_file_flush(struct output_file *file);
/* Gives the file its name. After a failure it does so too, with a Gap, and returns that error. */
int output_file_finish(struct output_file *file);
