/* What happened in a JVM and when: a lane for each agent, and for attaches, Full GCs and gaps. */
#include <inttypes.h>

#include "output/html_parts.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/format.h"
#include "util/text.h"

static const struct {
	const char *class, *name;
	const char *lane; /* NULL if it is drawn in an agent's */
} mark_kinds[MARK_KIND_COUNT] = {
	[MARK_STARTUP] = {"startup", "startup"},
	[MARK_COMMAND] = {"command", "command"},
	[MARK_FAILURE] = {"failure", "failed startup"},
	[MARK_INIT] = {"init", "VMInit callback"},
	[MARK_ENV] = {"env", "holds a JVMTI env"},
	[MARK_UNLOAD] = {"unload", "unload"},
	[MARK_ATTACH] = {"attach", "attach", "Attaches"},
	[MARK_FULL_GC] = {"full-gc", "Full GC", "Full GCs"},
	[MARK_GAP] = {"gap", "not recorded in full", "Gaps"},
};

struct timeline {
	const struct jvm_summary *jvm;
	struct html_axis axis;
	struct buffer lanes;
	unsigned kinds_drawn;
	int64_t earlier;
};

/* The marks of one agent, of one holder of envs, or else of one kind. */
struct lane {
	const char *name;
	const struct agent *agent;
	const struct env_holder *holder;
	enum mark_kind kind;
};

static void draw_mark(struct timeline *timeline, const struct mark *mark)
{
	bool is_open = mark->end_ns == UNKNOWN;
	int64_t end_ns =
		MAX(is_open && mark->kind == MARK_ENV ? timeline->axis.end_ns : mark->end_ns,
		    mark->start_ns);
	double left = html_axis_percent(&timeline->axis, mark->start_ns);
	struct buffer *out = &timeline->lanes;

	timeline->kinds_drawn |= 1U << mark->kind;
	buffer_printf(out, "<i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%\" title=\"%s at %s",
		      mark_kinds[mark->kind].class, left,
		      html_axis_percent(&timeline->axis, end_ns) - left,
		      mark_kinds[mark->kind].name, format_time_of_day(mark->start_ns).text);
	if (!is_open)
		buffer_printf(out, " for %s", format_span(end_ns - mark->start_ns).text);
	if (mark->text) {
		buffer_append_string(out, ": ");
		html_append_text(out, mark->text);
	}
	buffer_append_string(out, "\"></i>");
}

static bool is_in_lane(const struct mark *mark, const struct lane *lane)
{
	if (lane->agent || lane->holder)
		return mark->agent == lane->agent && mark->holder == lane->holder;
	return mark->kind == lane->kind;
}

/* That a JVM ran before it was watched is no hole in the recording. Its first reading takes time.
 */
static bool is_gap_before_recording(const struct jvm_summary *jvm, const struct mark *mark)
{
	bool is_late_start = text_equals(mark->text ?: "", gap_reason_name(GAP_LATE_START));

	return mark->kind == MARK_GAP && mark->end_ns != UNKNOWN &&
	       mark->start_ns < jvm->first_ns &&
	       mark->end_ns <= jvm->first_ns + (is_late_start ? NS_PER_S : 0);
}

static void draw_lane(struct timeline *timeline, const struct lane *lane)
{
	struct buffer *out = &timeline->lanes;
	bool is_started = false;

	list_for_each(mark, timeline->jvm->marks) {
		if (!is_in_lane(mark, lane))
			continue;
		if (mark->start_ns < timeline->axis.start_ns && mark->kind != MARK_GAP) {
			timeline->earlier++;
			continue;
		}
		if (is_gap_before_recording(timeline->jvm, mark))
			continue;
		if (!take_value(is_started, true)) {
			buffer_append_string(out, "<div class=\"row lane\"><span>");
			html_append_text(out, lane->name);
			buffer_append_string(out, "</span><div class=\"track\">");
		}
		draw_mark(timeline, mark);
	}
	if (is_started)
		buffer_append_string(out, "</div></div>\n");
}

static void append_key(struct buffer *out, const struct timeline *timeline)
{
	int64_t left_out = timeline->jvm->marks_left_out;

	buffer_append_string(out, "<p class=\"key\">");
	if (timeline->earlier > 0)
		buffer_printf(out, "%" PRId64 " earlier not drawn. ", timeline->earlier);
	if (left_out > 0)
		buffer_printf(out, "%" PRId64 " more not drawn. ", left_out);
	for (int kind = 0; kind < MARK_KIND_COUNT; kind++)
		if (timeline->kinds_drawn & 1U << kind)
			buffer_printf(out, "<span><i class=\"%s\"></i>%s</span> ",
				      mark_kinds[kind].class, mark_kinds[kind].name);
	buffer_append_string(out, "</p>\n");
}

void html_append_timeline(struct buffer *out, const struct jvm_summary *jvm, const char *heading)
{
	if (jvm->last_ns == UNKNOWN)
		return;

	struct timeline timeline = {jvm, html_axis_of(jvm)};

	list_for_each(agent, jvm->agents)
		draw_lane(&timeline, &(struct lane){agent->label, .agent = agent});
	list_for_each(holder, jvm->holders)
		draw_lane(&timeline, &(struct lane){text_basename(holder->path ?: "unknown code"),
						    .holder = holder});
	for (int kind = 0; kind < MARK_KIND_COUNT; kind++)
		if (mark_kinds[kind].lane)
			draw_lane(&timeline, &(struct lane){mark_kinds[kind].lane, .kind = kind});
	if (timeline.lanes.size > 0) {
		buffer_append_string(out, heading);
		buffer_append(out, timeline.lanes.data, timeline.lanes.size);
		buffer_append_string(out, "<div class=\"row\">");
		html_append_axis(out, &timeline.axis);
		buffer_append_string(out, "</div>\n");
	}
	if (timeline.lanes.size > 0 || jvm->marks_left_out > 0)
		append_key(out, &timeline);
	out->failed |= timeline.lanes.failed;
	buffer_deinit(&timeline.lanes);
}
