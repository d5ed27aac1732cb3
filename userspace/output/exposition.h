/* A page in Prometheus's text format. Samples come in any order. A zeroed one is empty. */
#pragma once

#include "util/array.h"
#include "util/buffer.h"

/* One whose name ends in _total is a counter, and any other a gauge. */
struct metric {
	const char *name, *help;
};

struct metric_samples {
	const struct metric *metric;
	struct buffer lines;
};

struct exposition {
	ARRAY(struct metric_samples) metrics;
	bool failed;
};

/* Labels are pairs of a name and a value of any bytes. One whose value is NULL is left out. */
#define exposition_add(page, metric, value, ...)   \
	exposition_add_sample(page, metric, value, \
			      (const char *const[]){"", NULL, ##__VA_ARGS__, NULL})
/* `labels` ends with a NULL name. `metric` must outlast the page. */
void exposition_add_sample(struct exposition *page, const struct metric *metric, double value,
			   const char *const *labels);
/* Fails with -ENOMEM if any sample was lost. */
int exposition_write(const struct exposition *page, int fd);
void exposition_deinit(struct exposition *page);
