/*
 * Serves /metrics and /healthz from the unprivileged child. It knows nothing itself: it puts a
 * question to the collector, at most one of a kind in a second, and passes on the answer.
 */
#pragma once

#include <stdbool.h>

/* A question is one byte. */
enum http_question {
	QUESTION_HEALTH,
	QUESTION_METRICS,
	QUESTION_COUNT,
};

/* A good answer about metrics comes with a file that holds the page. */
struct http_answer {
	bool is_good;
	char text[255];
};

/* Returns 0 once the collector has closed the channel. Logs its errors. */
int http_serve(int listening_fd, int channel);
