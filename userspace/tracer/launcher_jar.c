#include "tracer/launcher_jar.h"

#include "host/held_file.h"
#include "host/jar.h"
#include "host/memory.h"
#include "util/cleanup.h"

/* The command is the jar and the arguments, joined by spaces, and the jar's name may have some. */
#define SPACE_LIMIT 8

static int read_java_command(const struct process *process, uint64_t slot, struct buffer *command)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	uint64_t address = 0;
	int error = memory_open(process, &memory) ?: memory_read_pointer(&memory, slot, &address);

	return error ?: memory_read_string(&memory, address, PATH_MAX, command);
}

static char *path_if_launcher(const struct process *process, const char *typed)
{
	_cleanup_(typed_path_deinit) struct typed_path path = {0};
	_cleanup_(manifest_deinit) struct manifest manifest = {0};

	if (typed_path_init(&path, process, typed) != 0)
		return NULL;

	_cleanup_close_ int fd = process_open_file(process, path.inside);

	if (fd < 0 || jar_read_manifest(fd, &manifest) != 0 || !manifest.launcher_agent_class)
		return NULL;
	return take_ptr(path.inside);
}

/* `command_slot` is where the process keeps its pointer to the command. */
static char *find(const struct process *process, uint64_t command_slot)
{
	_cleanup_(buffer_deinit) struct buffer command = {0};
	char *found = NULL;

	if (read_java_command(process, command_slot, &command) != 0 || !buffer_string(&command))
		return NULL;
	for (size_t end = 0, tried = 0; !found && end < command.size && tried <= SPACE_LIMIT;
	     end++, tried++) {
		end += strcspn(command.data + end, " ");
		command.data[end] = '\0';
		found = path_if_launcher(process, command.data);
		command.data[end] = ' ';
	}
	return found;
}

struct launcher_job {
	struct helper_job job;
	struct jvm *jvm;
	uint64_t command_slot;
	char *path, **ret;
};

static struct launcher_job *job_of(struct helper_job *job)
{
	return container_of(job, struct launcher_job, job);
}

static void run(struct helper_job *job)
{
	job_of(job)->path = find(&job->process, job_of(job)->command_slot);
}

static void done(struct helper_job *job, int error)
{
	struct reason detail;

	if (!error) {
		*job_of(job)->ret = take_ptr(job_of(job)->path);
		return;
	}
	reason_format(&detail, "its own jar is not read: %s", helper_describe_error(error));
	jvm_report_minor_gap(job_of(job)->jvm, GAP_UNSUPPORTED, detail.text);
}

static void release(struct helper_job *job)
{
	free(job_of(job)->path);
	free(job_of(job));
}

int launcher_jar_submit(struct jvm *jvm, char **ret)
{
	struct launcher_job *job = malloc(sizeof(*job));

	if (!job)
		return -ENOMEM;
	*job = (struct launcher_job){
		.jvm = jvm,
		.command_slot = jvm->load_bias + jvm->analysis->probes.layout.java_command,
		.ret = ret,
	};
	helper_job_init(&job->job, &jvm->process, run, done, release);
	helper_submit(jvm->helpers, &jvm->reads, &job->job);
	return 0;
}
