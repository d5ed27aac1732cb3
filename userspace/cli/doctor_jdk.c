/* What a JDK on disk, or a running JVM, lets us see. */
#include <fcntl.h>

#include "cli/doctor.h"
#include "host/jdks.h"
#include "hotspot/analysis.h"
#include "hotspot/finder.h"
#include "hotspot/flags.h"
#include "util/file.h"
#include "util/parse.h"

#define ADD_SYMBOLS "install the JDK's debug symbols"
#define EVERY_PART (ANALYSIS_PROBES | ANALYSIS_MALLOC)

static int find_jvm(struct doctor_subject *subject, pid_t pid)
{
	_cleanup_(finder_deinit) struct finder finder = {0};
	int error = process_open(pid, &subject->process)
			    ?: maps_read(&subject->process, &subject->maps);

	if (!error)
		subject->mapping = finder_find(&finder, &subject->process, &subject->maps);
	return subject->mapping ? 0 : finder_log_not_found(pid, error);
}

int doctor_subject_find(struct doctor_subject *subject, const char *argument)
{
	uint64_t pid;

	if (argument && parse_unsigned(argument, INT32_MAX, &pid) == 0)
		return find_jvm(subject, pid);

	int error = argument ? jdks_add_home(&subject->libjvms, argument)
			     : jdks_add_installed(&subject->libjvms);

	if (error == -ENOENT)
		return log_error(error,
				 "there is no libjvm.so in '%s'; give a JDK's top folder, or a pid",
				 argument);
	return error ? log_error(error, "cannot look for JDKs: %s", strerror(-error)) : 0;
}

void doctor_subject_deinit(struct doctor_subject *subject)
{
	process_deinit(&subject->process);
	maps_deinit(&subject->maps);
	path_list_deinit(&subject->libjvms);
}

static void check_probes(struct doctor *doctor, const struct libjvm_analysis *libjvm)
{
	struct reason note;

	reason_format(&note, "%s; %s", libjvm->probes_problem.text,
		      libjvm->symbols ? "use a JDK from 8 to 25" : ADD_SYMBOLS);
	doctor_check(doctor, !libjvm->probes_problem.text[0], HEALTH_MISSING,
		     "agents, envs and unloads", note.text);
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
	doctor_check(doctor, libjvm->symbols, HEALTH_LIMITED, "symbols",
		     "it is stripped, and has no debug file; " ADD_SYMBOLS);
	check_probes(doctor, libjvm);
	reason_format(&note, "%s; " ADD_SYMBOLS, libjvm->malloc_problem.text);
	doctor_check(doctor, !libjvm->malloc_problem.text[0], HEALTH_LIMITED,
		     "native memory by tag", note.text);
	doctor_check(doctor, libjvm->nmt.snapshot, HEALTH_LIMITED, "NMT's counters",
		     "they cannot be located; " ADD_SYMBOLS);
	if (libjvm->facts.supports_checkpoint)
		doctor_report(
			doctor, HEALTH_LIMITED, "start-up agents",
			"it has CRaC, so its JVMs are probed only once their flags rule out a checkpoint; use a JDK without CRaC to see their start");
}

static void report_unusable(struct doctor *doctor, const struct reason *reason)
{
	struct reason note;

	reason_format(&note, "%s; jvmsnoop reads whole x86-64 HotSpot builds of JDK 8 and later",
		      reason->text);
	doctor_report(doctor, HEALTH_MISSING, "HotSpot", note.text);
}

static void check_file(struct doctor *doctor, const char *path)
{
	_cleanup_(libjvm_analysis_deinit) struct libjvm_analysis libjvm = {0};
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, path);
	const struct analysis_request request = {fd, path, EVERY_PART};
	struct reason reason;

	doctor_heading(doctor, "JDK", path);
	if (fd < 0)
		reason_format(&reason, "it cannot be opened: %s", strerror(-fd));
	if (fd < 0 || libjvm_analyse(&libjvm, &request, -1, &reason) != 0)
		report_unusable(doctor, &reason);
	else
		check_libjvm(doctor, &libjvm);
}

static void check_memory(struct doctor *doctor, struct doctor_subject *subject,
			 const struct libjvm_analysis *libjvm)
{
	_cleanup_(inspection_freep) struct inspection *inspection = NULL;
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	const char *feature = "reading its agents from memory";
	uint64_t load_bias = 0;
	struct reason note;
	int error = libjvm_load_bias(libjvm, subject->mapping, &load_bias);

	error = error ?: memory_open(&subject->process, &memory);
	error = error
			?: inspect_process(libjvm->inspection, &subject->process, &memory,
					   load_bias, &subject->maps, &inspection);
	if (error) {
		reason_format(&note, "%s; run it with sudo", strerror(-error));
		doctor_report(doctor, HEALTH_MISSING, feature, note.text);
		return;
	}
	doctor_check(doctor, inspection->status == INSPECTION_OK, HEALTH_LIMITED, feature,
		     inspection->reason.text);
	if (flags_checkpoint_verdict(&libjvm->facts, &memory, load_bias) == CHECKPOINT_POSSIBLE)
		doctor_report(
			doctor, HEALTH_LIMITED, "probing this JVM",
			"it may be checkpointed, so it is only read; start it without -XX:CRaCCheckpointTo");
}

static void check_jvm(struct doctor *doctor, struct doctor_subject *subject)
{
	_cleanup_(libjvm_analysis_deinit) struct libjvm_analysis libjvm = {0};
	_cleanup_close_ int root_fd = openat(subject->process.dir_fd, "root", O_PATH | O_CLOEXEC);
	struct reason reason;
	_cleanup_close_ int fd = finder_open(&subject->process, subject->mapping, &reason);
	const struct analysis_request request = {fd, subject->mapping->path, EVERY_PART, .process = &subject->process};
	char kind[32];

	snprintf(kind, sizeof(kind), "JVM %d,", subject->process.pid);
	doctor_heading(doctor, kind, subject->mapping->path);
	if (fd < 0 || libjvm_analyse(&libjvm, &request, root_fd, &reason) != 0) {
		report_unusable(doctor, &reason);
		return;
	}
	check_libjvm(doctor, &libjvm);
	check_memory(doctor, subject, &libjvm);
}

void doctor_check_subject(struct doctor *doctor, struct doctor_subject *subject)
{
	if (subject->mapping)
		check_jvm(doctor, subject);
	array_for_each(path, &subject->libjvms)
		check_file(doctor, *path);
}
