#include "tracer/jvm.h"

#include <stdarg.h>

#include "tracer/debugger.h"
#include "util/clock.h"
#include "util/text.h"

#define BLIND_PREFACE "in this libjvm, jvmsnoop cannot see "

void reporter_check(struct reporter *reporter, int error)
{
	if (!reporter->error && error == -ENOMEM)
		log_message("out of memory; tracing stops here");
	reporter->error = reporter->error ?: error;
}

void reporter_gap(struct reporter *reporter, enum gap_reason reason, int64_t count,
		  const char *detail)
{
	const struct observation gap = {
		OBSERVED_GAP, clock_wall_ns(),
		.gap = {reason, UNKNOWN, count, detail, .scope = GAP_OF_UNWATCHED}};

	reporter_check(reporter, reporter->listener->observe(reporter->listener, NULL, &gap));
}

void jvm_observe(struct jvm *jvm, const struct observation *observation)
{
	struct tracer_listener *listener = jvm->reporter->listener;

	reporter_check(jvm->reporter, listener->observe(listener, &jvm->identity, observation));
}

void jvm_report_unsupported(struct jvm *jvm, const char *format, ...)
{
	char detail[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	jvm->reporter->is_partial = true;
	jvm_observe(jvm, &(struct observation){OBSERVED_GAP, clock_wall_ns(),
					       .gap = {GAP_UNSUPPORTED, UNKNOWN, UNKNOWN, detail}});
}

void jvm_report_minor_gap(struct jvm *jvm, enum gap_reason reason, const char *detail)
{
	const struct gap gap = {reason, UNKNOWN, UNKNOWN, detail, .spares_agents = true};

	jvm_observe(jvm, &(struct observation){OBSERVED_GAP, clock_wall_ns(), .gap = gap});
}

static bool hides_agents(const char *blind_spot)
{
	static const char *const harmless[] = {BLIND_TO_COLLECTIONS, BLIND_TO_REFUSED_LOADS,
					       BLIND_TO_TRANSFORMS, BLIND_TO_OUT_OF_MEMORY};

	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (text_equals(blind_spot, harmless[i]))
			return false;
	return true;
}

static void report_blind_spots(struct jvm *jvm)
{
	const struct libjvm_analysis *libjvm = jvm->analysis;
	struct reason detail;

	array_for_each(blind_spot, &libjvm->probes.blind_spots) {
		reason_format(&detail, BLIND_PREFACE "%s%s", *blind_spot,
			      libjvm->symbols ? ""
					      : ": it has no symbols; install its debug package");
		if (hides_agents(*blind_spot))
			jvm_report_unsupported(jvm, "%s", detail.text);
		else
			jvm_report_minor_gap(jvm, GAP_UNSUPPORTED, detail.text);
	}
	if (release_is_too_new(libjvm->facts.major))
		jvm_report_unsupported(
			jvm, "JDK %d is newer than this jvmsnoop, and is read as if it were JDK %d",
			libjvm->facts.major, RELEASE_NEWEST);
}

void jvm_announce(struct jvm *jvm, int64_t time_ns, int64_t ns_pid, int64_t uid)
{
	const struct container_names *names = &jvm->names.container;
	bool is_open = jvm->process.dir_fd >= 0;
	struct utsname system;

	if (take_value(jvm->is_announced, true))
		return;
	debugger_warn_at_start(&jvm->process);

	const struct process_facts facts = {
		.host = host_name(&system),
		.libjvm = jvm->libjvm_path,
		.cgroup = jvm->cgroup.path,
		.container_id = name_or_null(jvm->cgroup.container.id),
		.pod_uid = name_or_null(jvm->cgroup.container.pod_uid),
		.pod_name = name_or_null(names->pod),
		.pod_namespace = name_or_null(names->pod_namespace),
		.container_name = name_or_null(names->container),
		.image = name_or_null(names->image),
		.service = name_or_null(jvm->names.service.text),
		.service_source = jvm->names.service.source,
		.ns_pid = ns_pid == UNKNOWN && is_open ? jvm->process.ns_pid : ns_pid,
		.uid = uid == UNKNOWN && is_open ? jvm->process.uid : uid,
		.start_time_ns = process_start_wall_ns(jvm->key.start_ticks),
	};

	jvm_observe(jvm, &(struct observation){OBSERVED_PROCESS, time_ns, .process = facts});
	if (jvm->analysis)
		report_blind_spots(jvm);
}

void jvm_describe(struct jvm *jvm, int64_t time_ns, struct jvm_description description)
{
	if (!jvm->analysis || take_value(jvm->is_described, true))
		return;
	description.name = jvm->analysis->facts.name;
	description.version = jvm->analysis->facts.version;
	jvm_observe(jvm, &(struct observation){OBSERVED_DESCRIPTION, time_ns,
					       .description = description});
}
