#include "source/core.h"

#include <fcntl.h>
#include <inttypes.h>

#include "cli/command.h"
#include "hotspot/core_libjvm.h"
#include "model/model.h"
#include "util/file.h"

struct autopsy {
	const char *path, *sysroot;
	struct core *core;
	int root_fd;
	char jvm_id[JVM_ID_SIZE];
	struct emitter emitter;
	struct model *model;
	bool is_partial;
	int error;
};

static void autopsy_deinit(struct autopsy *autopsy)
{
	model_free(autopsy->model);
	emitter_deinit(&autopsy->emitter);
	core_free(autopsy->core);
	closep(&autopsy->root_fd);
}

static void check(struct autopsy *autopsy, int error)
{
	autopsy->error = autopsy->error ?: error;
}

static void observe(struct autopsy *autopsy, struct observation observation)
{
	observation.time_ns = autopsy->core->written_ns;
	check(autopsy, model_observe(autopsy->model, &observation));
}

static void observe_gap(struct autopsy *autopsy, enum gap_reason reason, const char *detail,
			bool is_recovered)
{
	observe(autopsy, (struct observation){OBSERVED_GAP, .gap = {reason, UNKNOWN, UNKNOWN,
								    detail, is_recovered}});
}

/* Tells both the user and whoever reads the file. */
static void report_unread(struct autopsy *autopsy, const char *what, const char *why,
			  const char *advice)
{
	_cleanup_(buffer_deinit) struct buffer detail = {0};

	buffer_printf(&detail, "%s: %s", what, why);
	log_message("%s: %s: %s%s", autopsy->path, what, why, advice);
	observe_gap(autopsy, GAP_UNSUPPORTED, buffer_string(&detail), false);
	autopsy->is_partial = true;
}

static struct reason describe_cut(const struct core *core)
{
	struct reason text;

	reason_format(&text, "it has %" PRIu64 " of %" PRIu64 " bytes", core->size,
		      core->whole_size);
	return text;
}

static void read_nmt(struct autopsy *autopsy, const struct nmt_layout *layout, uint64_t load_bias)
{
	const struct core *core = autopsy->core;
	struct nmt_counter counters[MALLOC_TAGS];
	int error = nmt_read(layout, &core->memory, load_bias, counters);

	if (error && error != -ENODATA)
		report_unread(autopsy, "NMT's counters cannot be read",
			      error == -EFAULT ? "they are not in the core" : "they are damaged",
			      "");
	for (size_t tag = 0; !error && tag < layout->tag_count; tag++)
		if (counters[tag].count || counters[tag].bytes)
			observe(autopsy,
				(struct observation){
					OBSERVED_MALLOC_TOTALS,
					.totals = nmt_totals(layout, counters, tag, UNKNOWN)});
}

/* Returns whether all that was live in the JVM has been read. */
static bool read_jvm(struct autopsy *autopsy, const struct mapping *mapping)
{
	_cleanup_(libjvm_analysis_deinit) struct libjvm_analysis libjvm = {0};
	_cleanup_(inspection_freep) struct inspection *inspection = NULL;
	struct inspection_target target = {&autopsy->core->memory, &autopsy->core->maps};
	struct reason reason;
	int error = core_libjvm_analyse(autopsy->core, mapping, autopsy->root_fd, &reason, &libjvm,
					&target.load_bias);

	if (error) {
		report_unread(autopsy, mapping->path, reason.text,
			      error == -ENODATA ? ""
			      : autopsy->sysroot
				      ? "; --sysroot must hold the JVM's own file at that path"
				      : "; give --sysroot DIR with the JVM's own files");
		return false;
	}
	check(autopsy, inspect(libjvm.inspection, &target, &inspection));
	if (!inspection)
		return false;
	observe(autopsy,
		(struct observation){OBSERVED_DESCRIPTION, .description = inspection->description});
	if (inspection->status != INSPECTION_OK)
		report_unread(autopsy, "the agents cannot all be read", inspection->reason.text,
			      "");
	observe(autopsy, (struct observation){OBSERVED_RECOVERY, .recovery = inspection->state});
	if (inspection->status != INSPECTION_UNREADABLE && libjvm.nmt.tag_count)
		read_nmt(autopsy, &libjvm.nmt, target.load_bias);
	return inspection->status == INSPECTION_OK;
}

static void tell(struct autopsy *autopsy, const struct mapping *libjvm)
{
	const struct core *core = autopsy->core;
	bool has_died = core->fatal_signal != UNKNOWN;
	/* The kernel writes the pid of the process's own namespace, and gcore that of gdb's. */
	const struct process_facts facts = {.libjvm = libjvm->path,
					    .ns_pid = has_died ? core->pid : UNKNOWN,
					    .uid = core->uid,
					    .start_time_ns = UNKNOWN};

	observe(autopsy, (struct observation){OBSERVED_PROCESS, .process = facts});
	if (core->size < core->whole_size)
		report_unread(autopsy, "the core is cut short", describe_cut(core).text, "");

	bool is_whole = read_jvm(autopsy, libjvm);

	observe_gap(autopsy, GAP_LATE_START,
		    "it is known only from a core dump, which shows nothing that had ended",
		    is_whole);
	if (has_died)
		observe(autopsy,
			(struct observation){OBSERVED_EXIT, .exit = {UNKNOWN, core->fatal_signal}});
	check(autopsy, model_finish(autopsy->model, core->written_ns));
}

static int open_inputs(struct autopsy *autopsy)
{
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, autopsy->path);
	const char *root = autopsy->sysroot ?: "/";
	struct reason reason;

	if (fd < 0)
		return log_error(fd, "cannot open %s: %s", autopsy->path,
				 fd == -EMEDIUMTYPE ? "it is no regular file" : strerror(-fd));
	autopsy->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (autopsy->root_fd < 0)
		return log_error(-EINVAL, "cannot open the sysroot %s: %m", root);

	int error = core_open(fd, &reason, &autopsy->core);

	return error ? log_error(error, "%s: %s", autopsy->path, reason.text) : 0;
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
	return EXIT_FAILED;
}

int core_source_read(const char *path, const char *sysroot, struct chain *chain)
{
	_cleanup_(autopsy_deinit) struct autopsy autopsy = {path, sysroot, .root_fd = -1};

	if (open_inputs(&autopsy) || !autopsy.core)
		return EXIT_FAILED;

	const struct mapping *libjvm = core_libjvm_find(autopsy.core, autopsy.root_fd);

	if (!libjvm)
		return refuse_without_jvm(path, autopsy.core);
	snprintf(autopsy.jvm_id, sizeof(autopsy.jvm_id), "%016" PRIx64, autopsy.core->identity);
	emitter_init(&autopsy.emitter, chain->first);
	autopsy.error =
		model_new(autopsy.core->pid, autopsy.jvm_id, &autopsy.emitter, &autopsy.model);
	if (!autopsy.error)
		tell(&autopsy, libjvm);

	int error = autopsy.error ?: chain_flush(chain);

	/* The outputs have logged any other error. */
	if (error == -ENOMEM)
		log_message("out of memory");
	return error ? EXIT_FAILED : autopsy.is_partial ? EXIT_PARTIAL : EXIT_DONE;
}
