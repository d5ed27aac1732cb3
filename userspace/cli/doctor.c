/* `jvmsnoop doctor`: tries each thing that tracing needs, and says how to mend what is lacking. */
#include <sys/utsname.h>
#include <sys/wait.h>

#include "cli/command.h"
#include "cli/doctor.h"
#include "host/launch.h"
#include "hotspot/unwind/unwinder.h"
#include "memory/program.h"
#include "tracer/kernel.h"

static const struct targets whole_host;

static bool check_feature(struct doctor *doctor, enum kernel_feature feature, enum health lacking)
{
	struct reason reason;
	bool works = kernel_feature_check(feature, &reason) == 0;

	return doctor_check(doctor, works, lacking, kernel_feature_name(feature), reason.text);
}

static void check_programs(struct doctor *doctor)
{
	const struct program_options options = {
		.targets = &whole_host,
		.follow_forks = true,
		.ring_size = sysconf(_SC_PAGESIZE),
		.transforms = true,
	};
	_cleanup_(programs_freep) struct programs *programs = NULL;
	struct reason reason;
	bool loads = programs_new(&options, &reason, &programs) == 0;

	doctor_check(doctor, loads, HEALTH_MISSING, "jvmsnoop's BPF programs", reason.text);
}

static void report_trial(struct doctor *doctor, int error, const char *feature, const char *remedy)
{
	struct reason reason;

	reason_format(&reason, "%s; %s", strerror(-error), remedy);
	doctor_check(doctor, !error, HEALTH_LIMITED, feature, reason.text);
}

/* It probes two functions of our own, calls them, and fails unless every call was counted. */
static int try_counting(const struct malloc_program *program)
{
	struct trap_prices prices;

	return malloc_program_calibrate(program, NULL, &prices);
}

/* The verifier sees only the code that a mode can reach, and these two cover it all. */
static void check_malloc_program(struct doctor *doctor)
{
	static const enum malloc_mode modes[] = {MALLOC_GOVERNED, MALLOC_LIVE};
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(modes); i++) {
		_cleanup_(malloc_program_deinit) struct malloc_program program = {0};

		error = malloc_program_load(&program,
					    &(struct malloc_options){modes[i], .live_blocks = 1},
					    UPROBES_AUTO);
		if (!error && modes[i] == MALLOC_GOVERNED)
			error = try_counting(&program);
	}
	if (error == -ENODATA)
		doctor_check(doctor, false, HEALTH_LIMITED, "counting native memory",
			     "a self-test missed some calls; use --malloc off");
	else
		report_trial(doctor, error, "counting native memory", "use --malloc off");
}

/* The child gets its filter, and then ends without running anything. */
static int try_hold(void)
{
	struct launch launch = LAUNCH_NONE;

	fflush(stdout);

	int error = launch_prepare(
		&(struct launch_options){.argv = (char *[]){"true", NULL}, .hold_size = UINT32_MAX},
		&launch);

	if (error)
		return error;
	error = MIN(launch.hold_channel, 0);
	launch_deinit(&launch);
	waitpid(launch.pid, NULL, 0);
	return error;
}

static int try_cgroups(void)
{
	_cleanup_(targets_deinit) struct targets targets = {0};
	struct reason ignored;

	return targets_add_cgroup(&targets, "/", false, &ignored);
}

static void check_host(struct doctor *doctor)
{
	struct utsname system = {0};
	struct reason ignored;
	bool can_trace = true;

	uname(&system);
	doctor_heading(doctor, "Linux", system.release);
	for (enum kernel_feature feature = 0; feature < FEATURE_BPF; feature++)
		can_trace &= check_feature(doctor, feature, HEALTH_MISSING);
	if (!can_trace || !check_feature(doctor, FEATURE_BPF, HEALTH_MISSING)) {
		puts("  The rest of tracing cannot be tried until that is "
		     "fixed. ps, print and report need none of it.");
		return;
	}

	bool has_perf = kernel_feature_check(FEATURE_UPROBE_PERF, &ignored) == 0;
	bool has_multi = check_feature(doctor, FEATURE_UPROBE_MULTI,
				       has_perf ? HEALTH_LIMITED : HEALTH_MISSING);

	check_feature(doctor, FEATURE_UPROBE_PERF, has_multi ? HEALTH_LIMITED : HEALTH_MISSING);
	if (has_multi || has_perf) {
		check_programs(doctor);
		check_malloc_program(doctor);
	}
	doctor_check(doctor, unwinder_has_libdw(), HEALTH_LIMITED, "stack traces",
		     "libdw.so.1 cannot be loaded; install elfutils' libdw");
	report_trial(doctor, try_hold(), "pausing a command to place probes",
		     "that needs CAP_SYS_ADMIN and no other seccomp "
		     "listener; or name the command's JDK with --jdk");
	report_trial(doctor, try_cgroups(), "--cgroup", "mount the cgroup v2 hierarchy");
}

static int run_doctor(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = {{"help", no_argument, NULL, OPTION_HELP}, {0}};
	int status = command_parse(command, argc, argv, options, NULL, NULL);
	_cleanup_(doctor_subject_deinit) struct doctor_subject subject = {0};
	struct doctor doctor = {0};

	if (status)
		return status;
	if (argc - optind > 1)
		return command_usage_error(command, "give one JDK or pid, not %d", argc - optind);
	if (doctor_subject_find(&subject, optind < argc ? argv[optind] : NULL) != 0)
		return EXIT_FAILED;
	check_host(&doctor);
	doctor_check_subject(&doctor, &subject);
	return doctor.worst == HEALTH_MISSING ? EXIT_FAILED : EXIT_DONE;
}

static const struct command doctor_command = {
	.name = "doctor",
	.summary = "check that the kernel, your privileges and a JDK allow tracing",
	.help = "Usage: jvmsnoop doctor [JAVA_HOME|PID]\n"
		"Try each feature, and say how to fix those that do not work. With no argument,\n"
		"the installed JDKs are checked. No probe is placed in a JVM.\n"
		"\n"
		"  -h, --help            show this help\n",
	.run = run_doctor,
};
REGISTER_COMMAND(doctor_command);
