#include "summary/describe_resident.h"

#include <inttypes.h>

#include "summary/breakdown.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/format.h"
#include "util/text.h"

#define MAX_NAMED_AREAS 4
#define MIN_NAMED_BYTES (2 << 20)

const char *describe_area(const struct resident_series *series, enum resident_area area)
{
	static const char *const names[] = {
		[AREA_HEAP] = "the Java heap",
		[AREA_DIRECT] = "direct buffers",
		[AREA_THREADS] = "thread stacks",
		[AREA_METASPACE] = "metaspace",
		[AREA_MALLOC] = "malloc memory in use",
		[AREA_OTHER] = "other anonymous mappings",
		[AREA_FILES] = "mapped files",
		[AREA_CODE] = "the code cache",
		[AREA_LIBRARIES] = "libraries and shared classes",
		[AREA_FREED] = "freed memory that malloc keeps",
		[AREA_NATIVE] = "memory outside the heap",
		[AREA_SWAPPED] = "swapped memory",
	};
	const struct resident_memory *last = &series->last;

	if (area == AREA_MALLOC && !breakdown_is_walked(last))
		return "malloc memory (in use or freed)";
	if (area == AREA_OTHER && last->rows[ROW_JAVA_HEAP] == UNKNOWN)
		return "other memory (with the Java heap)";
	if (area == AREA_OTHER && breakdown_malloc(last) == 0)
		return "other memory (with the allocator's heap)";
	return names[area];
}

/* Before JDK 11, NMT counts Unsafe.allocateMemory as Internal, and Other is something else. */
static bool is_unsafe_tag(const struct jvm_summary *jvm, const char *tag)
{
	return text_equals(tag, "Other") && (!jvm->version || strtol(jvm->version, NULL, 10) >= 11);
}

void describe_memory_owner(struct buffer *out, const struct jvm_summary *jvm,
			   const struct memory_series *series, bool begins_sentence)
{
	const struct agent *agent = jvm_summary_agent_of(jvm, series->agent_id);

	if (!series->source)
		buffer_printf(out, "%s%s", agent ? "Agent " : "",
			      agent ? agent->label : series->name);
	else if (is_unsafe_tag(jvm, series->name))
		buffer_printf(out, "%s buffers and Unsafe", begins_sentence ? "Direct" : "direct");
	else
		buffer_printf(out, "HotSpot's %s memory", series->name);
	if (series->source && !text_equals(series->source, "probes"))
		buffer_append_string(out, " (by NMT)");
}

static void describe_counts(struct buffer *out, int32_t from, int32_t to, const char *noun)
{
	if (from >= 0 && to >= 0)
		buffer_printf(out, " (%" PRId32 " to %" PRId32 " %s)", from, to, noun);
}

void describe_area_counts(struct buffer *out, enum resident_area area,
			  const struct resident_sample *from, const struct resident_sample *to)
{
	if (area == AREA_THREADS)
		describe_counts(out, from->threads, to->threads, "threads");
	else if (area == AREA_METASPACE)
		describe_counts(out, from->classes, to->classes, "classes");
	else if (area == AREA_DIRECT)
		describe_counts(out, from->direct_count, to->direct_count, "buffers");
}

bool describe_what_grew(struct buffer *out, const struct resident_series *series)
{
	const struct resident_sample *first = series->samples, *last = first + series->count - 1;
	int64_t growth[AREA_COUNT];
	int named = 0;

	for (int area = 0; area < AREA_COUNT; area++)
		growth[area] = resident_area_bytes(last, area) - resident_area_bytes(first, area);
	for (; named < MAX_NAMED_AREAS; named++) {
		int most = 0;

		for (int area = 1; area < AREA_COUNT; area++)
			most = growth[area] > growth[most] ? area : most;
		if (growth[most] < MIN_NAMED_BYTES)
			break;
		buffer_printf(out, "%s%s +%s", named ? ", " : "", describe_area(series, most),
			      format_bytes(growth[most]).text);
		describe_area_counts(out, most, first, last);
		growth[most] = 0;
	}
	if (named > 0)
		buffer_printf(out, " in %s", format_span(last->time_ns - first->time_ns).text);
	return named > 0;
}

void describe_breakdown_age(struct buffer *out, const struct jvm_summary *jvm)
{
	bool has_end = jvm->has_exited && jvm->death.time_ns != UNKNOWN;
	int64_t age_ns =
		MAX((has_end ? jvm->death.time_ns : jvm->last_ns) - jvm->resident->last_ns, 0);

	if (has_end)
		buffer_printf(out, "%s before it ended", format_span(age_ns).text);
	else if (age_ns < NS_PER_S)
		buffer_append_string(out, "at the end of the recording");
	else
		buffer_printf(out, "%s before the end of the recording", format_span(age_ns).text);
}

static void describe_oom_kill(struct buffer *out, const struct jvm_end *death)
{
	buffer_append_string(out, "The kernel killed it");
	if (death->scope == SHORTAGE_OF_HOST)
		buffer_append_string(out, " because the host ran out of memory");
	else if (death->limit != UNKNOWN)
		buffer_printf(out, " because its cgroup reached the limit of %s",
			      format_bytes(death->limit).text);
	else if (death->scope == SHORTAGE_OF_CGROUP)
		buffer_append_string(out, " because its cgroup reached its limit");
	else
		buffer_append_string(out, " for lack of memory");
	if (death->resident_bytes != UNKNOWN)
		buffer_printf(out, ", with %s resident", format_bytes(death->resident_bytes).text);
	if (death->limit != UNKNOWN && death->resident_bytes > death->limit)
		buffer_append_string(out, " (shared pages can be charged to other cgroups)");
}

bool describe_death(struct buffer *out, const struct jvm_summary *jvm)
{
	const struct jvm_end *death = &jvm->death;

	if (death->cause == END_OOM_KILL) {
		describe_oom_kill(out, death);
		return true;
	}
	if (!jvm->has_exited || death->killer_pid == UNKNOWN)
		return false;
	if (death->killer_pid == jvm->pid) {
		buffer_append_string(out, "It sent itself the signal that ended it");
		return true;
	}
	buffer_printf(out, "The signal that ended it came from pid %" PRId64, death->killer_pid);
	if (death->killer_uid != UNKNOWN)
		buffer_printf(out, ", uid %" PRId64, death->killer_uid);
	if (death->killer_command)
		buffer_printf(out, " (%s)", death->killer_command);
	return true;
}
