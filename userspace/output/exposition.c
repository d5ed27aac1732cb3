#include "output/exposition.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/text.h"

static struct buffer *obtain_lines(struct exposition *page, const struct metric *metric)
{
	array_for_each(known, &page->metrics)
		if (known->metric == metric)
			return &known->lines;

	struct metric_samples *samples = array_append(&page->metrics);

	if (!samples)
		return NULL;
	samples->metric = metric;
	buffer_printf(&samples->lines, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
		      metric->name, text_ends_with(metric->name, "_total") ? "counter" : "gauge");
	return &samples->lines;
}

/* One invalid byte would make Prometheus drop the whole page. */
static void append_label_value(struct buffer *lines, const char *value)
{
	_cleanup_(buffer_deinit) struct buffer safe = {0};

	text_append_escaped(&safe, value, strlen(value));
	lines->failed |= safe.failed;
	buffer_append_char(lines, '"');
	for (size_t i = 0; i < safe.size; i++) {
		if (safe.data[i] == '"' || safe.data[i] == '\\')
			buffer_append_char(lines, '\\');
		buffer_append_char(lines, safe.data[i]);
	}
	buffer_append_char(lines, '"');
}

void exposition_add_sample(struct exposition *page, const struct metric *metric, double value,
			   const char *const *labels)
{
	struct buffer *lines = obtain_lines(page, metric);
	bool has_labels = false;

	if (!lines) {
		page->failed = true;
		return;
	}
	buffer_append_string(lines, metric->name);
	for (; labels[0]; labels += 2) {
		if (!labels[1])
			continue;
		buffer_append_char(lines, take_value(has_labels, true) ? ',' : '{');
		buffer_append_string(lines, labels[0]);
		buffer_append_char(lines, '=');
		append_label_value(lines, labels[1]);
	}
	buffer_printf(lines, "%s %.15g\n", has_labels ? "}" : "", value);
	page->failed |= lines->failed;
}

int exposition_write(const struct exposition *page, int fd)
{
	int error = page->failed ? -ENOMEM : 0;

	array_for_each(samples, &page->metrics)
		error = error ?: file_write_all(fd, samples->lines.data, samples->lines.size);
	return error;
}

void exposition_deinit(struct exposition *page)
{
	array_for_each(samples, &page->metrics)
		buffer_deinit(&samples->lines);
	array_deinit(&page->metrics);
}
