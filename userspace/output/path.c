#include "output/path.h"

#include <inttypes.h>

#include "event/forward.h"
#include "event/gap.h"
#include "output/file.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/key_counts.h"
#include "util/staged_file.h"
#include "util/table.h"
#include "util/text.h"

struct jvm_file {
	UT_hash_handle hh;
	struct output_file *file; /* NULL if it could not be opened */
	char jvm_id[];
};

struct path_stage {
	struct jvmsnoop_stage stage;
	const char *pattern;
	struct output_file_options options;
	struct output_file *single; /* NULL if there is a file per JVM */
	struct jvm_file *jvms;
	/* By hash. Pids are reused, and several JVMs can start in one second. */
	struct key_counts used_paths;
	int error;
};

struct path_sink {
	struct forward_sink forward;
	const struct jfr_schema_class *class;
	int jvm_id, pid, start_time; /* indexes of fields, or -1 */
};

static struct path_stage *path_stage_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct path_stage, stage);
}

int output_path_check(const char *path, struct reason *reason)
{
	if (!text_ends_with(path, ".jfr") && !text_ends_with(path, ".jsonl"))
		return reason_set(
			reason, -EINVAL,
			"cannot tell the format of '%s': end it in .jfr or .jsonl, or give - for standard output",
			path);
	for (const char *at = path; (at = strchr(at, '%')); at += 2) {
		if (at < text_basename(path) && (at[1] == 'p' || at[1] == 't'))
			return reason_set(
				reason, -EINVAL,
				"%%%c can be in a file's name but not in its directory: '%s'",
				at[1], path);
		if (at >= text_basename(path) && !strchr("pt%", at[1]))
			return reason_set(
				reason, -EINVAL,
				"unknown placeholder in '%s': use %%p, %%t, or %%%% for a percent sign",
				path);
	}
	return 0;
}

/* Returns whether the pattern has a placeholder. */
static bool expand(const char *pattern, int64_t pid, int64_t start_ns, struct buffer *path)
{
	const char *name = text_basename(pattern);
	time_t seconds = start_ns / NS_PER_S;
	bool is_per_jvm = false;
	char time[32];
	struct tm parts;

	strftime(time, sizeof(time), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
	buffer_append(path, pattern, name - pattern);
	for (const char *at = name; *at; at++) {
		if (*at != '%' || *++at == '%') {
			buffer_append_char(path, *at);
			continue;
		}
		is_per_jvm = true;
		if (*at == 'p')
			buffer_printf(path, "%" PRId64, pid);
		else
			buffer_append_string(path, time);
	}
	return is_per_jvm;
}

/* Puts -2, -3 and so on before the ending of a path that this run has used. */
static int make_unique(struct path_stage *stage, struct buffer *path)
{
	const char *ending = strrchr(stage->pattern, '.');

	while (buffer_string(path)) {
		int64_t uses = key_counts_add(&stage->used_paths,
					      hash_bytes(HASH_SEED, path->data, path->size));

		if (uses <= 1)
			return MIN(uses, 0);
		path->size -= strlen(ending);
		buffer_printf(path, "-%" PRId64 "%s", uses, ending);
	}
	return -ENOMEM;
}

static int open_file(struct path_stage *stage, const char *path, struct output_file **ret)
{
	struct output_file_options options = stage->options;

	options.path = path;
	options.start_ns = clock_wall_ns();
	return output_file_open(&options, ret);
}

/* The owner's link may have led to the directory, and this name was not known then. */
static int check_owners_right(const struct path_stage *stage, const char *path)
{
	uid_t owner = stage->options.owner;

	if (owner != 0 && owner != (uid_t)-1 &&
	    staged_file_is_protected(stage->options.directory_fd, text_basename(path), owner))
		return log_error(-EPERM,
				 "cannot write %s: it belongs to another user; choose another name",
				 path);
	return 0;
}

static struct jvmsnoop_value value_at(const struct jvmsnoop_value *values, int index)
{
	return index < 0 ? (struct jvmsnoop_value){0} : values[index];
}

static int add_jvm(struct path_stage *stage, const char *jvm_id, int64_t pid, int64_t start_ns,
		   struct jvm_file **ret)
{
	_cleanup_(buffer_deinit) struct buffer path = {0};
	_cleanup_free_ struct jvm_file *jvm = calloc(1, sizeof(*jvm) + strlen(jvm_id) + 1);

	expand(stage->pattern, MAX(pid, 0), start_ns == UNKNOWN ? clock_wall_ns() : start_ns,
	       &path);
	if (!jvm || make_unique(stage, &path))
		return -ENOMEM;
	memcpy(jvm->jvm_id, jvm_id, strlen(jvm_id) + 1);
	HASH_ADD_STR(stage->jvms, jvm_id, jvm);
	if (!table_added(jvm))
		return -ENOMEM;

	int error = check_owners_right(stage, path.data) ?: open_file(stage, path.data, &jvm->file);

	stage->error = stage->error ?: error;
	*ret = take_ptr(jvm);
	return 0;
}

static int path_take(struct forward_sink *forward, const struct jvmsnoop_value *values)
{
	struct path_sink *sink = container_of(forward, struct path_sink, forward);
	struct path_stage *stage = path_stage_of(forward->stage);
	const char *jvm_id = value_as_string(value_at(values, sink->jvm_id));
	struct jvm_file *jvm;

	if (stage->single) {
		output_file_add(stage->single, forward->type, sink->class, values);
		return 0;
	}
	if (!jvm_id) {
		if (event_scope(forward->type, values) == GAP_OF_UNWATCHED)
			return 0;
		for (jvm = stage->jvms; jvm; jvm = jvm->hh.next)
			if (jvm->file)
				output_file_add(jvm->file, forward->type, sink->class, values);
		return 0;
	}
	HASH_FIND_STR(stage->jvms, jvm_id, jvm);
	if (!jvm && add_jvm(stage, jvm_id, value_as_integer(value_at(values, sink->pid)),
			    value_as_integer(value_at(values, sink->start_time)), &jvm))
		return -ENOMEM;
	if (jvm->file)
		output_file_add(jvm->file, forward->type, sink->class, values);
	return 0;
}

static int path_open(struct jvmsnoop_stage *base, const struct jvmsnoop_type *type,
		     struct jvmsnoop_sink **ret)
{
	struct path_stage *stage = path_stage_of(base);
	const struct jfr_schema_class *class = NULL;
	int error =
		stage->options.schema ? jfr_schema_declare(stage->options.schema, type, &class) : 0;

	if (error) {
		stage->error = log_error(error, "cannot store events of type %s in %s: %s",
					 type->name, stage->pattern, strerror(-error));
		return jvmsnoop_open(base->next, type, ret);
	}
	error = forward_sink_open(base, type, path_take, sizeof(struct path_sink), ret);
	if (error)
		return error;

	struct path_sink *sink = container_of(*ret, struct path_sink, forward.sink);

	sink->class = class;
	sink->jvm_id = event_field_index(type, "jvmId");
	sink->pid = event_field_index(type, "pid");
	sink->start_time = event_field_index(type, "processStartTime");
	return 0;
}

static int path_idle(struct jvmsnoop_stage *base)
{
	struct path_stage *stage = path_stage_of(base);

	if (stage->single)
		output_file_flush(stage->single);
	for (struct jvm_file *jvm = stage->jvms; jvm; jvm = jvm->hh.next)
		if (jvm->file)
			output_file_flush(jvm->file);
	return 0;
}

static void finish(struct path_stage *stage, struct output_file **file)
{
	int error = *file ? output_file_finish(*file) : 0;

	stage->error = stage->error ?: error;
	output_file_free(take_ptr(*file));
}

static int path_end_jvm(struct jvmsnoop_stage *base, const char *jvm_id)
{
	struct path_stage *stage = path_stage_of(base);
	struct jvm_file *jvm;

	HASH_FIND_STR(stage->jvms, jvm_id, jvm);
	if (jvm) {
		finish(stage, &jvm->file);
		HASH_DEL(stage->jvms, jvm);
		free(jvm);
	}
	return 0;
}

static int path_flush(struct jvmsnoop_stage *base)
{
	struct path_stage *stage = path_stage_of(base);

	if (!stage->single && !stage->used_paths.used)
		log_message("no JVM was seen, so no file was written for %s", stage->pattern);
	finish(stage, &stage->single);
	for (struct jvm_file *jvm = stage->jvms; jvm; jvm = jvm->hh.next)
		finish(stage, &jvm->file);
	return stage->error;
}

static void path_free(struct jvmsnoop_stage *base)
{
	struct path_stage *stage = path_stage_of(base);
	struct jvm_file *jvm = stage->jvms;

	key_counts_deinit(&stage->used_paths);
	HASH_CLEAR(hh, stage->jvms);
	while (jvm) {
		output_file_free(jvm->file);
		free(take_value(jvm, jvm->hh.next));
	}
	output_file_free(stage->single);
	jfr_schema_free(stage->options.schema);
	closep(&stage->options.directory_fd);
	free(stage);
}

static int prepare(struct path_stage *stage)
{
	_cleanup_(buffer_deinit) struct buffer path = {0};
	bool is_per_jvm = expand(stage->pattern, 0, 0, &path);
	struct reason reason;
	int fd = staged_file_open_directory(stage->pattern, stage->options.owner, &reason);

	if (fd < 0)
		return log_error(fd, "cannot write %s: %s", stage->pattern, reason.text);
	stage->options.directory_fd = fd;
	if (!buffer_string(&path) ||
	    (text_ends_with(stage->pattern, ".jfr") && jfr_schema_new(&stage->options.schema)))
		return log_error(-ENOMEM, "out of memory");

	/* For a file per JVM, this one only shows that the directory will do. */
	int error = open_file(stage, is_per_jvm ? stage->pattern : path.data, &stage->single);

	if (is_per_jvm)
		output_file_free(take_ptr(stage->single));
	return error;
}

int output_path_stage_add(struct chain *chain, const char *path, uid_t owner, gid_t group)
{
	struct path_stage initial = {
		.stage = {.open = path_open,
			  .idle = path_idle,
			  .end_jvm = path_end_jvm,
			  .flush = path_flush,
			  .free = path_free,
			  .flags = JVMSNOOP_STAGE_ORDERED},
		.pattern = path,
		.options = {.directory_fd = -1, .owner = owner, .group = group},
	};
	struct path_stage *stage = chain_add(chain, initial);

	return stage ? prepare(stage) : -ENOMEM;
}
