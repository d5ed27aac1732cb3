#include "support/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "event/emitter.h"
#include "output/outputs.h"
#include "util/cleanup.h"
#include "util/clock.h"

#define NOW (1798171200 * NS_PER_S)
#define NOBODY 65534

struct run {
	struct output_options options;
	struct chain chain;
	struct emitter emitter;
};

static bool lacks_tmpfile;

/* Stands in for libc's, to play a file system such as NFS. */
int openat(int directory_fd, const char *path, int flags, ...)
{
	if (lacks_tmpfile && (flags & O_TMPFILE) == O_TMPFILE) {
		errno = EOPNOTSUPP;
		return -1;
	}

	va_list arguments;

	va_start(arguments, flags);
	int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
	va_end(arguments);
	return syscall(SYS_openat, directory_fd, path, flags, mode);
}

static void prepare(struct run *run, const char *first, const char *second)
{
	struct reason reason;

	*run = (struct run){.options = {.text_fd = open("/dev/null", O_WRONLY), .owner = -1}};
	if (first)
		assert_ok(output_options_add(&run->options, first, &reason));
	if (second)
		assert_ok(output_options_add(&run->options, second, &reason));
}

static int start(struct run *run)
{
	int error = outputs_open(&run->options, &run->chain);

	emitter_init(&run->emitter, run->chain.first);
	return error;
}

static void abandon(struct run *run)
{
	emitter_deinit(&run->emitter);
	chain_deinit(&run->chain);
	array_deinit(&run->options.paths);
	close(run->options.text_fd);
}

static int finish(struct run *run)
{
	int error = chain_flush(&run->chain);

	abandon(run);
	return error;
}

static int try_path(const char *path)
{
	struct run run;

	prepare(&run, path, NULL);

	int error = start(&run);

	abandon(&run);
	return error;
}

static void send_jvm(struct run *run, int pid, const char *id, const char *arguments)
{
	assert_ok(emit(&run->emitter, jvm_process, .startTime = value_time(NOW),
		       .pid = value_integer(pid), .jvmId = value_string(id),
		       .processStartTime = value_time(NOW)));
	assert_ok(emit(&run->emitter, jvm_information, .startTime = value_time(NOW),
		       .pid = value_integer(pid), .jvmId = value_string(id),
		       .jvmArguments = value_string(arguments)));
}

static void wrong_names_are_refused_with_the_reason(void **state)
{
	static const char *const cases[][2] = {
		{"x.txt", ".jfr or .jsonl"}, {"%q.jfr", "placeholder"}, {"x%.jfr", "placeholder"},
		{"%p/x.jfr", "directory"},   {"x.jfr", "twice"},
	};
	struct reason reason;
	struct run run;

	prepare(&run, "x.jfr", "50%/100%%.jsonl");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(output_options_add(&run.options, cases[i][0], &reason), -EINVAL);
		assert_contains(reason.text, cases[i][1]);
	}
	assert_false(output_options_use_stdout(&run.options));
	abandon(&run);
}

static void both_formats_hold_the_same_redacted_events(void **state)
{
	struct stat status;
	struct run run;

	prepare(&run, "x.jfr", "x.jsonl");
	close(take_value(run.options.text_fd, open("text", O_WRONLY | O_CREAT, 0600)));
	assert_ok(start(&run));
	send_jvm(&run, 7, "a", "-Dtoken=FAKE123");
	assert_ok(chain_idle(&run.chain));
	assert_string_equal(folder_list(), "text");
	assert_ok(finish(&run));

	_cleanup_free_ char *lines = strdup(folder_read("x.jsonl"));

	assert_contains(lines, "-Dtoken=***");
	assert_string_equal(folder_read_jfr("x.jfr", NULL), lines);
	assert_contains(folder_read("text"), "-Dtoken=***");
	assert_contains(folder_read("text"), "JVM 7: still running\n  No agents\n");
	assert_ok(stat("x.jfr", &status));
	assert_int_equal(status.st_mode & 0777, 0600);
}

static void each_jvm_gets_its_file_and_the_hosts_gaps(void **state)
{
	struct run run;

	prepare(&run, "%p-%t.jfr", NULL);
	assert_ok(start(&run));
	send_jvm(&run, 7, "a", "-Dfirst");
	assert_ok(chain_end_jvm(&run.chain, "a"));
	assert_string_equal(folder_list(), "7-20261225T040000Z.jfr");
	send_jvm(&run, 7, "b", "-Dsecond");
	send_jvm(&run, 8, "c", "-Dthird");
	assert_ok(emit(&run.emitter, gap, .startTime = value_time(NOW),
		       .reason = value_string("ring-overflow")));
	assert_ok(emit(&run.emitter, gap, .startTime = value_time(NOW),
		       .reason = value_string("late-start"), .scope = value_string("unwatched")));
	assert_ok(finish(&run));

	assert_contains(folder_read_jfr("7-20261225T040000Z.jfr", NULL), "-Dfirst");
	assert_lacks(folder_read_jfr("7-20261225T040000Z.jfr", NULL), "ring-overflow");
	assert_contains(folder_read_jfr("7-20261225T040000Z-2.jfr", NULL), "-Dsecond");
	assert_contains(folder_read_jfr("7-20261225T040000Z-2.jfr", NULL), "ring-overflow");
	assert_lacks(folder_read_jfr("8-20261225T040000Z.jfr", NULL), "-Dsecond");
	assert_lacks(folder_read_jfr("8-20261225T040000Z.jfr", NULL), "late-start");
	assert_contains(folder_read_jfr("8-20261225T040000Z.jfr", NULL), "ring-overflow");
}

static void an_old_file_is_replaced_only_by_a_finished_one(void **state)
{
	struct run run;

	for (int round = 0; round < 2; round++) {
		lacks_tmpfile = round == 0;
		folder_write("x.jsonl", "old");
		prepare(&run, "x.jsonl", NULL);
		assert_ok(start(&run));
		send_jvm(&run, 7, "a", "");
		assert_ok(chain_idle(&run.chain));
		assert_presence(folder_list(), ".jvmsnoop-", lacks_tmpfile);
		abandon(&run);
		assert_string_equal(folder_read("x.jsonl"), "old");

		prepare(&run, "x.jsonl", NULL);
		assert_ok(start(&run));
		assert_ok(finish(&run));
		assert_string_equal(folder_read("x.jsonl"), "");
		assert_string_equal(folder_list(), "x.jsonl");
	}
}

static void what_cannot_be_written_fails_at_once(void **state)
{
	assert_ok(mkdir("folder.jfr", 0700));
	assert_ok(mkfifo("fifo.jfr", 0600));
	assert_ok(symlink("victim", "link.jfr"));
	assert_ok(symlink("loop", "loop"));
	assert_int_equal(try_path("missing/x.jfr"), -ENOENT);
	assert_int_equal(try_path("missing/%p.jfr"), -ENOENT);
	assert_int_equal(try_path("folder.jfr"), -EEXIST);
	assert_int_equal(try_path("fifo.jfr"), -EEXIST);
	assert_int_equal(try_path("link.jfr"), -ELOOP);
	assert_int_equal(try_path("loop/x.jfr"), -ELOOP);
	assert_string_equal(folder_list(), "fifo.jfr folder.jfr link.jfr loop");
}

static void a_link_that_appears_later_is_replaced_not_followed(void **state)
{
	struct run run;

	folder_write("victim", "safe");
	prepare(&run, "x.jsonl", NULL);
	assert_ok(start(&run));
	assert_ok(symlink("victim", "x.jsonl"));
	send_jvm(&run, 7, "a", "");
	assert_ok(finish(&run));
	assert_string_equal(folder_read("victim"), "safe");
	assert_contains(folder_read("x.jsonl"), "JvmProcess");
}

static void only_the_owners_links_are_followed(void **state)
{
	struct stat status;
	struct run run;

	if (geteuid() != 0) {
		print_message("needs root, to give files away\n");
		skip();
	}
	assert_ok(mkdir("real", 0700));
	assert_ok(symlink("real", "theirs"));
	assert_ok(symlink("theirs", "ours"));
	assert_ok(lchown("theirs", NOBODY, NOBODY));
	assert_int_equal(try_path("theirs/x.jfr"), -ELOOP);
	assert_int_equal(try_path("ours/x.jfr"), -ELOOP);

	assert_ok(chmod(".", 0755));
	assert_ok(chown("real", NOBODY, NOBODY));
	prepare(&run, "ours/x.jfr", NULL);
	run.options.owner = run.options.group = NOBODY;
	assert_ok(start(&run));
	assert_ok(finish(&run));
	assert_ok(stat("real/x.jfr", &status));
	assert_int_equal(status.st_uid, NOBODY);
	assert_int_equal(status.st_gid, NOBODY);
}

static void a_file_that_fills_keeps_its_start_and_spares_the_others(void **state)
{
	_cleanup_(buffer_deinit) struct buffer large = {0};
	struct rlimit before;
	struct run run;

	buffer_printf(&large, "%100000s", "-Dlost");
	prepare(&run, "%p.jfr", "%p.jsonl");
	assert_ok(start(&run));
	send_jvm(&run, 7, "a", "-Dkept");
	assert_ok(chain_idle(&run.chain));
	assert_ok(getrlimit(RLIMIT_FSIZE, &before));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){90000, before.rlim_max}));
	send_jvm(&run, 7, "a", buffer_string(&large));
	send_jvm(&run, 8, "b", "-Dother");

	int error = finish(&run);

	assert_ok(setrlimit(RLIMIT_FSIZE, &before));
	assert_int_equal(error, -EFBIG);
	assert_contains(folder_read_jfr("7.jfr", NULL), "-Dkept");
	assert_contains(folder_read_jfr("7.jfr", NULL), "\"reason\":\"disk-full\"");
	assert_contains(folder_read("7.jsonl"), "}\n{\"type\":\"jvmsnoop.Gap\"");
	assert_lacks(folder_read("7.jsonl"), "     ");
	assert_contains(folder_read_jfr("8.jfr", NULL), "-Dother");
}

static void a_closed_pipe_stops_the_run_only_if_there_is_no_file(void **state)
{
	for (int has_file = 0; has_file < 2; has_file++) {
		struct run run;
		int fds[2];

		prepare(&run, has_file ? "x.jsonl" : NULL, NULL);
		assert_ok(pipe(fds));
		close(fds[0]);
		close(take_value(run.options.text_fd, fds[1]));
		assert_ok(start(&run));
		send_jvm(&run, 7, "a", "");
		assert_int_equal(chain_idle(&run.chain), has_file ? 0 : -EPIPE);
		send_jvm(&run, 8, "b", "-Dlater");
		assert_int_equal(finish(&run), has_file ? 0 : -EPIPE);
	}
	assert_contains(folder_read("x.jsonl"), "-Dlater");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrong_names_are_refused_with_the_reason),
		folder_test(both_formats_hold_the_same_redacted_events),
		folder_test(each_jvm_gets_its_file_and_the_hosts_gaps),
		folder_test(an_old_file_is_replaced_only_by_a_finished_one),
		folder_test(what_cannot_be_written_fails_at_once),
		folder_test(a_link_that_appears_later_is_replaced_not_followed),
		folder_test(only_the_owners_links_are_followed),
		folder_test(a_file_that_fills_keeps_its_start_and_spares_the_others),
		folder_test(a_closed_pipe_stops_the_run_only_if_there_is_no_file),
	};

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
