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

char *launcher_jar_find(const struct process *process, uint64_t command_slot)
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
