#include "collector/process_metrics.h"

#include <fcntl.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"

static const struct metric build = {"jvmsnoop_build_info", "The collector's version."},
			   start = {"process_start_time_seconds", "When the collector started."},
			   cpu = {"process_cpu_seconds_total",
				  "Its CPU time, without that of probes and children."},
			   resident = {"process_resident_memory_bytes", "Its resident memory."},
			   descriptors = {"process_open_fds", "Its open descriptors."};

static void expose_resident(struct exposition *page)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const char *second = file_read_at(AT_FDCWD, "/proc/self/statm", 256, &text) == 0
				     ? strchr(text.data, ' ')
				     : NULL;

	if (second)
		exposition_add(page, &resident, strtod(second, NULL) * getpagesize());
}

static void expose_descriptors(struct exposition *page)
{
	_cleanup_(closedirp) DIR *folder = opendir("/proc/self/fd");
	int count = -1; /* for that of the folder */

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	exposition_add(page, &descriptors, count);
}

void process_metrics_expose(struct exposition *page, int64_t started_ns)
{
	exposition_add(page, &build, 1, "version", JVMSNOOP_VERSION);
	exposition_add(page, &start, (double)started_ns / NS_PER_S);
	exposition_add(page, &cpu, (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_S);
	expose_resident(page);
	expose_descriptors(page);
}
