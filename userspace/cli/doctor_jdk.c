/* What a JDK on disk, or a running JVM, lets us see. */
#include <fcntl.h>

#include "binary/debug_file.h"
#include "cli/doctor.h"
#include "host/jdks.h"
#include "hotspot/finder.h"
#include "hotspot/flags.h"
#include "hotspot/inspect/inspect.h"
#include "hotspot/memory/nmt.h"
#include "hotspot/memory/sites.h"
#include "hotspot/plan/plan.h"
#include "util/file.h"
#include "util/parse.h"

#define ADD_SYMBOLS "install the JDK's debug symbols"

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

static void check_probes(struct doctor *doctor, struct libjvm *libjvm)
{
	_cleanup_(probe_plan_deinit) struct probe_plan plan = {0};
	bool has_symbols = elf_file_has_symbols(libjvm->elf);
	struct reason reason, note;

	if (probe_plan_init(&plan, libjvm, &reason) != 0) {
		reason_format(&note, "%s; %s", reason.text,
			      has_symbols ? "use a JDK from 8 to 25" : ADD_SYMBOLS);
		doctor_report(doctor, HEALTH_MISSING, "agents, envs and unloads", note.text);
		return;
	}
	doctor_report(doctor, HEALTH_OK, "agents, envs and unloads", NULL);
	array_for_each(blind_spot, &plan.blind_spots)
		doctor_report(doctor, HEALTH_LIMITED, *blind_spot,
			      has_symbols ? "not seen in this build; use another build of this JDK"
					  : "not seen without symbols; " ADD_SYMBOLS);
}

static void check_native_memory(struct doctor *doctor, struct libjvm *libjvm)
{
	struct malloc_sites sites = {0};
	struct nmt_layout layout;
	struct reason reason = {"the names of its tags were not found"}, note;
	int error = nmt_layout_init(&layout, libjvm->elf)
			    ?: malloc_sites_add_hotspot(&sites, libjvm, &reason);

	array_deinit(&sites);
	reason_format(&note, "%s; " ADD_SYMBOLS, reason.text);
	doctor_report(doctor, error ? HEALTH_LIMITED : HEALTH_OK, "native memory by tag",
		      error ? note.text : NULL);
	doctor_report(doctor, layout.snapshot ? HEALTH_OK : HEALTH_LIMITED, "NMT's counters",
		      layout.snapshot ? NULL : "they cannot be located; " ADD_SYMBOLS);
}

static void check_libjvm(struct doctor *doctor, struct libjvm *libjvm)
{
	bool has_symbols = elf_file_has_symbols(libjvm->elf);

	doctor_report(doctor, HEALTH_OK, "HotSpot", libjvm->facts.short_version);
	doctor_report(doctor, has_symbols ? HEALTH_OK : HEALTH_LIMITED, "symbols",
		      has_symbols ? NULL : "it is stripped, and has no debug file; " ADD_SYMBOLS);
	check_probes(doctor, libjvm);
	check_native_memory(doctor, libjvm);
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
	_cleanup_(libjvm_freep) struct libjvm *libjvm = NULL;
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, path);
	struct reason reason;

	doctor_heading(doctor, "JDK", path);
	if (fd < 0)
		reason_format(&reason, "it cannot be opened: %s", strerror(-fd));
	if (fd < 0 || libjvm_open(fd, &reason, &libjvm) != 0) {
		report_unusable(doctor, &reason);
		return;
	}
	debug_file_adopt(libjvm->elf, path, -1);
	check_libjvm(doctor, libjvm);
}

static void check_memory(struct doctor *doctor, struct doctor_subject *subject,
			 struct libjvm *libjvm)
{
	_cleanup_(inspection_plan_freep) struct inspection_plan *plan = NULL;
	_cleanup_(inspection_freep) struct inspection *inspection = NULL;
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	const char *feature = "reading its agents from memory";
	uint64_t load_bias = 0;
	struct reason note;
	int error = finder_load_bias(libjvm, subject->mapping, &load_bias);

	error = error ?: memory_open(&subject->process, &memory);
	error = error ?: inspection_plan_new(libjvm, &plan);
	error = error
			?: inspect_process(plan, &subject->process, &memory, load_bias,
					   &subject->maps, &inspection);
	if (error) {
		reason_format(&note, "%s; run it with sudo", strerror(-error));
		doctor_report(doctor, HEALTH_MISSING, feature, note.text);
		return;
	}

	bool is_whole = inspection->status == INSPECTION_OK;

	doctor_report(doctor, is_whole ? HEALTH_OK : HEALTH_LIMITED, feature,
		      is_whole ? NULL : inspection->reason.text);
	if (flags_checkpoint_verdict(&libjvm->facts, &memory, load_bias) == CHECKPOINT_POSSIBLE)
		doctor_report(
			doctor, HEALTH_LIMITED, "probing this JVM",
			"it may be checkpointed, so it is only read; start it without -XX:CRaCCheckpointTo");
}

static void check_jvm(struct doctor *doctor, struct doctor_subject *subject)
{
	_cleanup_(libjvm_freep) struct libjvm *libjvm = NULL;
	struct reason reason;
	char kind[32];

	snprintf(kind, sizeof(kind), "JVM %d,", subject->process.pid);
	doctor_heading(doctor, kind, subject->mapping->path);
	if (finder_open(&subject->process, subject->mapping, &reason, &libjvm) != 0) {
		report_unusable(doctor, &reason);
		return;
	}
	check_libjvm(doctor, libjvm);
	check_memory(doctor, subject, libjvm);
}

void doctor_check_subject(struct doctor *doctor, struct doctor_subject *subject)
{
	if (subject->mapping)
		check_jvm(doctor, subject);
	array_for_each(path, &subject->libjvms)
		check_file(doctor, *path);
}
