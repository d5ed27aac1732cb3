#include "cli/tracing.h"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include "tracer/kernel.h"
#include "util/parse.h"
#include "util/text.h"

/* The largest record, with a JVM's arguments, must fit. */
#define SMALLEST_RING_SIZE (64 << 10)
#define LARGEST_RING_SIZE (1 << 30)

static int parse_uprobes(const char *text, enum uprobe_kind *ret)
{
	static const char *const names[] = {
		[UPROBES_AUTO] = "auto",
		[UPROBES_MULTI] = "multi",
		[UPROBES_PERF] = "perf",
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
		if (text_equals(text, names[kind])) {
			*ret = kind;
			return 0;
		}
	}
	return -EINVAL;
}

static int parse_ring_size(const char *text, uint32_t *ret)
{
	int64_t size;

	if (parse_size(text, &size) != 0 || size < SMALLEST_RING_SIZE || size > LARGEST_RING_SIZE ||
	    !powerof2(size))
		return -EINVAL;
	*ret = size;
	return 0;
}

int option_wrong_value(struct reason *reason, const char *option, const char *value,
		       const char *wanted)
{
	return reason_set(reason, -EINVAL, "%s takes %s, not '%s'", option, wanted, value);
}

int tracing_options_take(struct tracing_options *options, int option, const char *value,
			 struct reason *reason)
{
	switch (option) {
	case OPTION_TRACING_TRANSFORMS:
		options->transforms = true;
		return 0;
	case OPTION_TRACING_JDK:
		options->has_jdks = true;
		if (!text_equals(value, "none") && jdks_add_home(&options->libjvms, value) != 0)
			return option_wrong_value(reason, "--jdk", value,
						  "a JDK's folder, with a libjvm.so");
		return 0;
	case OPTION_TRACING_UPROBES:
		if (parse_uprobes(value, &options->uprobes) != 0)
			return option_wrong_value(reason, "--uprobes", value,
						  "auto, multi or perf");
		return 0;
	case OPTION_TRACING_RING_SIZE:
		if (parse_ring_size(value, &options->ring_size) != 0)
			return option_wrong_value(reason, "--ring-size", value,
						  "a power of two from 64K to 1G");
		return 0;
	default:
		return malloc_flags_take(&options->malloc, option, value, reason);
	}
}

void tracing_options_deinit(struct tracing_options *options)
{
	path_list_deinit(&options->libjvms);
	malloc_flags_deinit(&options->malloc);
}

int tracing_check_kernel(void)
{
	struct reason reason;
	int error = kernel_feature_check(FEATURE_ARCHITECTURE, &reason)
			    ?: kernel_feature_check(FEATURE_PRIVILEGES, &reason);

	return error ? log_error(error, "%s", reason.text) : 0;
}

int tracing_open_signals(sigset_t *signals)
{
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, signals, NULL);

	int fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

void tracing_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}
