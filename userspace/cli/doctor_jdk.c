/* What a JDK on disk, or a running JVM, lets us see. */
#include <fcntl.h>

#include "binary/architecture.h"
#include "cli/doctor.h"
#include "host/grant.h"
#include "host/helper.h"
#include "host/jdks.h"
#include "hotspot/analysis.h"
#include "hotspot/finder.h"
#include "hotspot/flags.h"
#include "util/file.h"
#include "util/parse.h"

#define ADD_SYMBOLS "install the JDK's debug symbols"
#define EVERY_PART (ANALYSIS_PROBES | ANALYSIS_MALLOC)

/* What helpers find out about a running JVM. They print nothing. */
struct doctor_jvm {
	struct process process;
	struct maps maps;
	const struct mapping *mapping;
	int maps_error, libjvm_error, memory_error;
	struct reason reason;
	struct libjvm_analysis libjvm;
	struct inspection *inspection;
	bool may_be_checkpointed;
};

/* After an error the JVM is left to the helper, which may still use it. */
static int call_helper(struct doctor_subject *subject, void (*function)(void *))
{
	int error = helper_call(function, subject->jvm, &subject->jvm->process.dir_fd, 1);

	if (error)
		subject->jvm = NULL;
	return error;
}

static void find_mapping(void *argument)
{
	_cleanup_(finder_deinit) struct finder finder = {0};
	struct doctor_jvm *jvm = argument;

	jvm->maps_error = maps_read(&jvm->process, &jvm->maps);
	if (!jvm->maps_error)
		jvm->mapping = finder_find(&finder, &jvm->process, &jvm->maps);
}

static int find_jvm(struct doctor_subject *subject, pid_t pid)
{
	struct doctor_jvm *jvm = subject->jvm = malloc(sizeof(*jvm));

	if (!jvm)
		return log_error(-ENOMEM, "out of memory");
	*jvm = (struct doctor_jvm){PROCESS_NONE};

	int error = process_open(pid, &jvm->process);

	if (error)
		return finder_log_not_found(pid, error);
	error = call_helper(subject, find_mapping);
	if (error)
		return log_error(error, "cannot look at process %d: %s", pid,
				 helper_describe_error(error));
	return jvm->mapping ? 0 : finder_log_not_found(pid, jvm->maps_error);
}

struct jdk_search {
	const char *home; /* NULL for the installed ones */
	struct path_list libjvms;
	int error;
};

static void search_jdks(void *argument)
{
	struct jdk_search *search = argument;

	search->error = search->home ? jdks_add_home(&search->libjvms, search->home)
				     : jdks_add_installed(&search->libjvms);
}

static int find_jdks(struct doctor_subject *subject, const char *home)
{
	/* It outlasts us, as an abandoned helper may. */
	static struct jdk_search search;

	search = (struct jdk_search){home};

	int error = helper_call(search_jdks, &search, NULL, 0);

	if (error)
		return error;
	subject->libjvms = take_value(search.libjvms, (struct path_list){0});
	return search.error;
}

int doctor_subject_find(struct doctor_subject *subject, const char *argument)
{
	uint64_t pid;

	if (argument && parse_unsigned(argument, INT32_MAX, &pid) == 0)
		return find_jvm(subject, pid);

	int error = find_jdks(subject, argument);

	if (error == -ENOENT)
		return log_error(error,
				 "there is no libjvm.so in '%s'; give a JDK's top folder, or a pid",
				 argument);
	return error ? log_error(error, "cannot look for JDKs: %s", helper_describe_error(error))
		     : 0;
}

void doctor_subject_deinit(struct doctor_subject *subject)
{
	struct doctor_jvm *jvm = subject->jvm;

	path_list_deinit(&subject->libjvms);
	if (!jvm)
		return;
	process_deinit(&jvm->process);
	maps_deinit(&jvm->maps);
	libjvm_analysis_deinit(&jvm->libjvm);
	inspection_free(jvm->inspection);
	free(jvm);
}

static void check_probes(struct doctor *doctor, const struct libjvm_analysis *libjvm)
{
	struct reason note;

	reason_format(&note, "%s; %s", libjvm->probes_problem.text,
		      libjvm->symbols ? "use a JDK from 8 to 28" : ADD_SYMBOLS);
	doctor_check(doctor, !libjvm->probes_problem.text[0], HEALTH_MISSING, "watching agents",
		     note.text);
	array_for_each(blind_spot, &libjvm->probes.blind_spots)
		doctor_report(doctor, HEALTH_LIMITED, *blind_spot,
			      libjvm->symbols
				      ? "not seen in this build; use another build of this JDK"
				      : "not seen without symbols; " ADD_SYMBOLS);
}

static void check_libjvm(struct doctor *doctor, const struct libjvm_analysis *libjvm)
{
	struct reason note;

	doctor_report(doctor, HEALTH_OK, "HotSpot", libjvm->facts.short_version);
	if (release_is_too_new(libjvm->facts.major))
		doctor_report(
			doctor, HEALTH_LIMITED, "its version",
			"it is newer than any JDK that this jvmsnoop knows; upgrade jvmsnoop");
	doctor_check(doctor, libjvm->symbols, HEALTH_LIMITED, "symbols",
		     "it is stripped, and has no debug file; " ADD_SYMBOLS);
	check_probes(doctor, libjvm);
	reason_format(&note, "%s; " ADD_SYMBOLS, libjvm->malloc_problem.text);
	doctor_check(doctor, !libjvm->malloc_problem.text[0], HEALTH_LIMITED,
		     "native memory by tag", note.text);
	doctor_check(doctor, libjvm->nmt.snapshot, HEALTH_LIMITED, "NMT's counters",
		     "they cannot be located; " ADD_SYMBOLS);
	if (libjvm->facts.supports_checkpoint)
		doctor_report(doctor, HEALTH_LIMITED, "start-up agents",
			      "it has CRaC, and probes would prevent a checkpoint, so its "
			      "JVMs are watched only after their flags are read; use a "
			      "JDK without CRaC to see their start");
}

static void report_unusable(struct doctor *doctor, const struct reason *reason)
{
	struct reason note;

	reason_format(&note, "%s; jvmsnoop needs intact %s HotSpot builds of JDK 8 and later",
		      reason->text, NATIVE_ARCHITECTURE->name);
	doctor_report(doctor, HEALTH_MISSING, "HotSpot", note.text);
}

static void report_unread(struct doctor *doctor, int error)
{
	struct reason note;

	reason_format(&note, "%s; check the mounts that hold its JDK and agents",
		      helper_describe_error(error));
	doctor_report(doctor, HEALTH_MISSING, "reading its files", note.text);
}

struct doctor_file {
	int error;
	struct reason reason;
	struct libjvm_analysis libjvm;
	char path[];
};

static void read_file(void *argument)
{
	struct doctor_file *file = argument;
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, file->path);
	const struct analysis_request request = {fd, file->path, EVERY_PART};

	file->error =
		fd < 0 ? reason_set(&file->reason, fd, "it cannot be opened: %s", strerror(-fd))
		       : libjvm_analyse(&file->libjvm, &request, -1, &file->reason);
}

static void check_file(struct doctor *doctor, const char *path)
{
	struct doctor_file *file = calloc(1, sizeof(*file) + strlen(path) + 1);

	doctor_heading(doctor, "JDK", path);
	if (file)
		strcpy(file->path, path);

	int error = file ? helper_call(read_file, file, NULL, 0) : -ENOMEM;

	/* The file is left to the helper, which may still use it. */
	if (error) {
		report_unread(doctor, error);
		return;
	}
	if (file->error)
		report_unusable(doctor, &file->reason);
	else
		check_libjvm(doctor, &file->libjvm);
	libjvm_analysis_deinit(&file->libjvm);
	free(file);
}

static int read_memory(struct doctor_jvm *jvm)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	uint64_t load_bias = 0;
	int error = libjvm_load_bias(&jvm->libjvm, jvm->mapping, &load_bias)
			    ?: memory_open(&jvm->process, &memory);

	if (error)
		return error;
	jvm->may_be_checkpointed = flags_checkpoint_verdict(&jvm->libjvm.facts, &memory,
							    load_bias) == CHECKPOINT_POSSIBLE;
	return inspect_process(jvm->libjvm.inspection, &jvm->process, &memory, load_bias,
			       &jvm->maps, false, &jvm->inspection);
}

static void read_jvm(void *argument)
{
	struct doctor_jvm *jvm = argument;
	_cleanup_close_ int root_fd = openat(jvm->process.dir_fd, "root", O_PATH | O_CLOEXEC);
	_cleanup_close_ int fd = finder_open(&jvm->process, jvm->mapping, &jvm->reason);
	const struct analysis_request request = {fd, jvm->mapping->path, EVERY_PART,
						 .process = &jvm->process};

	jvm->libjvm_error =
		fd < 0 ? fd : libjvm_analyse(&jvm->libjvm, &request, root_fd, &jvm->reason);
	if (!jvm->libjvm_error)
		jvm->memory_error = read_memory(jvm);
}

static void check_memory(struct doctor *doctor, const struct doctor_jvm *jvm)
{
	const char *feature = "reading its agents from memory";
	struct reason note;

	if (jvm->memory_error) {
		reason_format(&note, "%s; %s", strerror(-jvm->memory_error),
			      grant_advice("SYS_PTRACE").text);
		doctor_report(doctor, HEALTH_MISSING, feature, note.text);
		return;
	}
	doctor_check(doctor, jvm->inspection->status == INSPECTION_OK, HEALTH_LIMITED, feature,
		     jvm->inspection->reason.text);
	if (jvm->may_be_checkpointed)
		doctor_report(
			doctor, HEALTH_LIMITED, "probing this JVM",
			"it may be checkpointed, so it is only read; start it without -XX:CRaCCheckpointTo");
}

static void check_jvm(struct doctor *doctor, struct doctor_subject *subject)
{
	const struct doctor_jvm *jvm = subject->jvm;
	char kind[32];

	snprintf(kind, sizeof(kind), "JVM %d,", jvm->process.pid);
	doctor_heading(doctor, kind, jvm->mapping->path);

	int error = call_helper(subject, read_jvm);

	if (error) {
		report_unread(doctor, error);
	} else if (jvm->libjvm_error) {
		report_unusable(doctor, &jvm->reason);
	} else {
		check_libjvm(doctor, &jvm->libjvm);
		check_memory(doctor, jvm);
	}
}

void doctor_check_subject(struct doctor *doctor, struct doctor_subject *subject)
{
	if (subject->jvm)
		check_jvm(doctor, subject);
	array_for_each(path, &subject->libjvms)
		check_file(doctor, *path);
}
