#include "source/core.h"

#include <fcntl.h>
#include <inttypes.h>

#include "hotspot/core_libjvm.h"
#include "hotspot/fork.h"
#include "memory/resident/reading.h"
#include "model/model.h"
#include "util/file.h"
#include "util/progress.h"

struct core_source {
	const char *path, *sysroot;
	struct core *core;
	int root_fd;
	struct emitter emitter;
	struct model *model;
	bool is_partial;
	int error;
};

static void source_deinit(struct core_source *source)
{
	model_free(source->model);
	emitter_deinit(&source->emitter);
	core_free(source->core);
	closep(&source->root_fd);
}

static void check(struct core_source *source, int error)
{
	source->error = source->error ?: error;
}

static void observe(struct core_source *source, struct observation observation)
{
	observation.time_ns = source->core->written_ns;
	check(source, model_observe(source->model, &observation));
}

static void observe_gap(struct core_source *source, enum gap_reason reason, const char *detail,
			bool is_recovered)
{
	observe(source, (struct observation){OBSERVED_GAP, .gap = {reason, UNKNOWN, UNKNOWN, detail,
								   is_recovered}});
}

/* Tells both the user and whoever reads the file. */
static void report_unread(struct core_source *source, const char *what, const char *why,
			  const char *advice)
{
	_cleanup_(buffer_deinit) struct buffer detail = {0};

	buffer_printf(&detail, "%s: %s", what, why);
	log_message("%s: %s: %s%s", source->path, what, why, advice);
	observe_gap(source, GAP_UNSUPPORTED, buffer_string(&detail), false);
	source->is_partial = true;
}

static struct reason describe_cut(const struct core *core)
{
	struct reason text;

	reason_format(&text, "it has %" PRIu64 " of %" PRIu64 " bytes", core->size,
		      core->whole_size);
	return text;
}

static void read_nmt(struct core_source *source, const struct nmt_layout *layout,
		     uint64_t load_bias)
{
	const struct core *core = source->core;
	struct nmt_counter counters[MALLOC_TAGS];
	int error = nmt_read(layout, &core->memory, load_bias, counters);

	if (error && error != -ENODATA)
		report_unread(source, "NMT's counters cannot be read",
			      error == -EFAULT ? "they are not in the core" : "they are damaged",
			      "");
	for (size_t tag = 0; !error && tag < layout->tag_count; tag++)
		if (counters[tag].count || counters[tag].bytes || counters[tag].mapped_bytes > 0)
			observe(source, (struct observation){OBSERVED_MALLOC_TOTALS,
							     .totals = nmt_totals(layout, counters,
										  tag, UNKNOWN)});
}

static void read_resident(struct core_source *source, const struct libjvm_analysis *libjvm,
			  uint64_t load_bias)
{
	struct resident_reading reading;

	resident_reading_init(&reading, libjvm, load_bias);
	reading.walk_limit_ns = PATIENT_WALK_LIMIT_NS;

	int error = resident_read_core(&reading, source->core);

	if (!error)
		observe(source, (struct observation){OBSERVED_RESIDENT_MEMORY,
						     .resident = &reading.memory});
	else if (error != -EAGAIN)
		report_unread(source, "its resident memory cannot be read",
			      resident_describe_error(error), "");
}

static const char *advice_on_libjvm(const struct core_source *source, int error)
{
	return error == -ENODATA ? ""
	       : source->sysroot ? "; --sysroot must hold the JVM's own file at that path"
				 : "; give --sysroot DIR with the JVM's own files";
}

/* Returns whether all that was live in the JVM has been read. */
static bool read_jvm(struct core_source *source, const struct mapping *mapping)
{
	_cleanup_(libjvm_analysis_deinit) struct libjvm_analysis libjvm = {0};
	_cleanup_(inspection_freep) struct inspection *inspection = NULL;
	struct inspection_target target = {&source->core->memory, &source->core->maps};
	struct reason reason;
	int error = core_libjvm_analyse(source->core, mapping, source->root_fd, &reason, &libjvm,
					&target.load_bias);

	if (error) {
		report_unread(source, mapping->path, reason.text, advice_on_libjvm(source, error));
		return false;
	}
	check(source, inspect(libjvm.inspection, &target, &inspection));
	if (!inspection)
		return false;
	observe(source,
		(struct observation){OBSERVED_DESCRIPTION, .description = inspection->description});
	if (fork_is_core(&libjvm.fields, source->core, target.load_bias))
		report_unread(source, "its process was not a JVM", FORK_OF_A_JVM, "");
	if (inspection->status != INSPECTION_OK)
		report_unread(source, "the agents cannot all be read", inspection->reason.text, "");
	observe(source, (struct observation){OBSERVED_RECOVERY, .recovery = inspection->state});
	if (inspection->status != INSPECTION_UNREADABLE && libjvm.nmt.tag_count)
		read_nmt(source, &libjvm.nmt, target.load_bias);
	if (inspection->status != INSPECTION_UNREADABLE &&
	    source->core->size == source->core->whole_size)
		read_resident(source, &libjvm, target.load_bias);
	return inspection->status == INSPECTION_OK;
}

/* HotSpot ends a crash with abort(), which sends the signal to its own thread. */
static enum death_cause cause_of(const struct core *core)
{
	if (!death_signal_may_be_crash(core->fatal_signal))
		return DEATH_SIGNAL;
	if (core->signal_code == UNKNOWN)
		return DEATH_UNKNOWN;
	if (core->signal_code > 0)
		return DEATH_CRASH;
	if (core->pid == UNKNOWN)
		return DEATH_UNKNOWN;
	return core->signal_sender == core->pid ? DEATH_CRASH : DEATH_SIGNAL;
}

static void observe_all(struct core_source *source, const struct mapping *libjvm)
{
	const struct core *core = source->core;
	bool has_died = core->fatal_signal != UNKNOWN;
	const struct death_facts death = DEATH_FACTS(cause_of(core));
	/* The kernel writes the pid of the process's own namespace, and gcore that of gdb's. */
	const struct process_facts facts = {.libjvm = libjvm->path,
					    .ns_pid = has_died ? core->pid : UNKNOWN,
					    .uid = core->uid,
					    .start_time_ns = UNKNOWN};

	observe(source, (struct observation){OBSERVED_PROCESS, .process = facts});
	if (core->size < core->whole_size)
		report_unread(source, "the core is cut short", describe_cut(core).text, "");

	bool is_whole = read_jvm(source, libjvm);

	observe_gap(source, GAP_LATE_START,
		    "it is known only from a core dump, which does not show earlier events",
		    is_whole);
	if (has_died)
		observe(source,
			(struct observation){OBSERVED_EXIT,
					     .exit = {UNKNOWN, core->fatal_signal, &death}});
	check(source, model_finish(source->model, core->written_ns));
}

static int open_inputs(struct core_source *source)
{
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, source->path);
	const char *root = source->sysroot ?: "/";
	struct reason reason;

	if (fd < 0)
		return log_error(fd, "cannot open %s: %s", source->path,
				 fd == -EMEDIUMTYPE ? "it is not a regular file" : strerror(-fd));
	source->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (source->root_fd < 0)
		return log_error(-EINVAL, "cannot open the sysroot %s: %m", root);

	int error = core_open(fd, &reason, &source->core);

	return error ? log_error(error, "%s: %s", source->path, reason.text) : 0;
}

static int refuse_without_jvm(const char *path, const struct core *core)
{
	if (core->maps.count == 0 && core->size < core->whole_size)
		log_message("%s: the core is cut short before its list of files: %s", path,
			    describe_cut(core).text);
	else if (core->maps.count == 0)
		log_message("%s: the core has no readable list of the process's files", path);
	else
		log_message("%s: not a core of a HotSpot JVM: %s had no libjvm loaded", path,
			    core->name[0] ? core->name : "its process");
	return -ENOEXEC;
}

static void format_jvm_id(const struct core *core, char ret[JVM_ID_SIZE])
{
	snprintf(ret, JVM_ID_SIZE, "%016" PRIx64, core->identity);
}

int core_source_read(const char *path, const char *sysroot, struct chain *chain,
		     bool *ret_is_partial)
{
	_cleanup_(source_deinit) struct core_source source = {path, sysroot, .root_fd = -1};
	PROGRESS_STEP(progress, "reading the core dump", 0);
	int error = open_inputs(&source);

	if (error || !source.core)
		return error;

	const struct mapping *libjvm = core_libjvm_find(source.core, source.root_fd);
	char jvm_id[JVM_ID_SIZE];

	if (!libjvm)
		return refuse_without_jvm(path, source.core);
	format_jvm_id(source.core, jvm_id);
	emitter_init(&source.emitter, chain->first);
	source.error = model_new(source.core->pid, jvm_id, &source.emitter, &source.model);
	if (!source.error)
		observe_all(&source, libjvm);
	error = source.error ?: chain_flush(chain);
	/* The outputs have logged any other error. */
	if (error == -ENOMEM)
		log_message("out of memory");
	*ret_is_partial = source.is_partial;
	return error;
}

int core_source_read_resident(const char *path, const char *sysroot, bool is_quick,
			      struct resident_jvm *ret, bool *ret_is_cut_short)
{
	_cleanup_(source_deinit) struct core_source source = {path, sysroot, .root_fd = -1};
	PROGRESS_STEP(progress, "reading the core dump", 0);
	_cleanup_(libjvm_analysis_deinit) struct libjvm_analysis libjvm = {0};
	int error = open_inputs(&source);

	if (error || !source.core)
		return error ?: -EIO;

	const struct core *core = source.core;
	const struct mapping *mapping = core_libjvm_find(core, source.root_fd);
	struct resident_reading reading;
	struct reason reason;
	uint64_t load_bias = 0;

	if (!mapping)
		return refuse_without_jvm(path, core);
	*ret_is_cut_short = core->size < core->whole_size;
	if (*ret_is_cut_short)
		log_message("%s: the core is cut short: %s", path, describe_cut(core).text);
	error = core_libjvm_analyse(core, mapping, source.root_fd, &reason, &libjvm, &load_bias);
	if (error)
		return log_error(error, "%s: %s: %s%s", path, mapping->path, reason.text,
				 advice_on_libjvm(&source, error));
	if (fork_is_core(&libjvm.fields, core, load_bias))
		log_message("warning: %s: its process was not a JVM: " FORK_OF_A_JVM, path);
	resident_reading_init(&reading, &libjvm, load_bias);
	reading.walk_limit_ns = is_quick ? 0 : PATIENT_WALK_LIMIT_NS;
	error = resident_read_core(&reading, core);
	if (error)
		return log_error(
			error, "%s: its resident memory cannot be read: %s", path,
			error == -EAGAIN || error == -EFAULT
				? "the JVM was still starting, or its tables are not in the core"
				: resident_describe_error(error));
	*ret = (struct resident_jvm){
		.pid = core->pid, .wall_ns = core->written_ns, .memory = reading.memory};
	format_jvm_id(core, ret->jvm_id);
	resident_jvm_describe(ret, &reading.libjvm, &core->memory);
	return 0;
}
