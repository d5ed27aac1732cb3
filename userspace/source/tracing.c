#include "source/tracing.h"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include "tracer/kernel.h"

void tracing_options_deinit(struct tracing_options *options)
{
	path_list_deinit(&options->libjvms);
	array_for_each(rule, &options->malloc.allocators)
		free(rule->name);
	array_deinit(&options->malloc.allocators);
}

int tracing_add_installed_jdks(struct tracing_options *options, const struct targets *targets)
{
	if (options->has_jdks || (targets->pids.count && !targets->included.count))
		return 0;
	return jdks_add_installed(&options->libjvms);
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
