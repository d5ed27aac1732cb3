/* A JVM's one time axis, with ticks at round times of the local clock. */
#include "output/html_parts.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/format.h"

#define MAX_TICKS 6
/* A label nearer to an end than this percentage would stick out. */
#define MARGIN 4
#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

struct html_axis html_axis_of(const struct jvm_summary *jvm)
{
	int64_t first_ns = MAX(jvm->first_ns == UNKNOWN ? jvm->last_ns : jvm->first_ns, 0);
	struct html_axis axis = {first_ns, MAX(jvm->last_ns, first_ns + 1)};

	/* What came before the recording is shown as long as it takes at most half the width. */
	list_for_each(mark, jvm->marks)
		if (mark->kind != MARK_GAP && first_ns - mark->start_ns <= axis.end_ns - first_ns)
			axis.start_ns = MIN(axis.start_ns, mark->start_ns);
	return axis;
}

double html_axis_percent(const struct html_axis *axis, int64_t time_ns)
{
	int64_t within_ns = MIN(MAX(time_ns, axis->start_ns), axis->end_ns);

	return 100.0 * (double)(within_ns - axis->start_ns) /
	       (double)(axis->end_ns - axis->start_ns);
}

static int64_t choose_step(int64_t span_ns)
{
	static const int seconds[] = {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800};
	static const int hours[] = {1, 2, 3, 6, 12};
	int64_t least_ns = span_ns / MAX_TICKS;

	for (int64_t decade_ns = NS_PER_MS; decade_ns < NS_PER_S; decade_ns *= 10)
		for (size_t i = 0; i < 3; i++)
			if (seconds[i] * decade_ns > least_ns)
				return seconds[i] * decade_ns;
	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
		if (seconds[i] * NS_PER_S > least_ns)
			return seconds[i] * NS_PER_S;
	for (size_t i = 0; i < ARRAY_SIZE(hours); i++)
		if (hours[i] * HOUR_NS > least_ns)
			return hours[i] * HOUR_NS;
	return (least_ns / DAY_NS + 1) * DAY_NS;
}

static void append_tick(struct buffer *out, const struct html_axis *axis, int64_t time_ns,
			int64_t step_ns)
{
	struct formatted time = format_time(time_ns);
	/* The part of "2026-12-25 04:00:00.123" that tells the ticks apart. */
	size_t from = step_ns >= 6 * HOUR_NS ? 5 : 11;
	size_t to = step_ns >= MINUTE_NS ? 16 : step_ns >= NS_PER_S ? 19 : 23;

	if (strlen(time.text) >= to)
		buffer_printf(out, "<span style=\"left:%.2f%%\">%.*s</span>",
			      html_axis_percent(axis, time_ns), (int)(to - from), time.text + from);
}

void html_append_axis(struct buffer *out, const struct html_axis *axis)
{
	int64_t step_ns = choose_step(axis->end_ns - axis->start_ns);
	struct tm parts = {0};
	bool has_tick = false;

	localtime_r(&(time_t){axis->start_ns / NS_PER_S}, &parts);
	buffer_append_string(out, "<div class=\"axis\">");
	for (int64_t at = axis->start_ns - (axis->start_ns + parts.tm_gmtoff * NS_PER_S) % step_ns;
	     at < axis->end_ns; at += step_ns) {
		double percent = html_axis_percent(axis, at);

		if (percent < MARGIN || percent > 100 - MARGIN)
			continue;
		append_tick(out, axis, at, step_ns);
		has_tick = true;
	}
	if (!has_tick)
		append_tick(out, axis, axis->start_ns + (axis->end_ns - axis->start_ns) / 2, 0);
	buffer_append_string(out, "</div>");
}
