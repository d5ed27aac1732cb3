#include "event/loader.h"

#include <dlfcn.h>

#include "util/cleanup.h"
#include "util/log.h"
#include "util/text.h"

#define BEFORE_OPTIONS ".so="

#ifdef JVMSNOOP_STATIC
static int find_extension(const char *path, const struct jvmsnoop_extension **ret)
{
	return log_error(
		-EOPNOTSUPP,
		"cannot load extension %s: this jvmsnoop is static; use one built without STATIC=1",
		path);
}
#else
static int find_extension(const char *path, const struct jvmsnoop_extension **ret)
{
	/* Given a bare name, dlopen() would search the system's libraries. */
	_cleanup_free_ char *absolute = realpath(path, NULL);

	if (!absolute)
		return log_error(-errno, "cannot load extension %s: %m", path);

	void *library = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);

	if (!library) {
		const char *message = dlerror();
		const char *cause = text_after(text_after(message, absolute) ?: "", ": ");

		return log_error(-ENOEXEC, "cannot load extension %s: %s", path, cause ?: message);
	}

	const struct jvmsnoop_extension *extension = dlsym(library, "jvmsnoop_extension");

	if (!extension)
		return log_error(-ENOEXEC,
				 "%s is not an extension: it lacks the symbol jvmsnoop_extension, "
				 "which JVMSNOOP_EXTENSION() defines",
				 path);
	if (extension->version != JVMSNOOP_EXTENSION_VERSION)
		return log_error(
			-ENOEXEC,
			"extension %s was built for interface version %u, but this jvmsnoop "
			"has version %d; rebuild it",
			path, extension->version, JVMSNOOP_EXTENSION_VERSION);
	*ret = extension;
	return 0;
}
#endif

int extension_stage_add(struct chain *chain, const char *argument)
{
	const char *ending = strstr(argument, BEFORE_OPTIONS);
	const char *options = ending ? ending + strlen(BEFORE_OPTIONS) : "";
	_cleanup_free_ char *path =
		strndup(argument, ending ? (size_t)(options - 1 - argument) : strlen(argument));
	const struct jvmsnoop_extension *extension = NULL;
	struct jvmsnoop_stage *stage = NULL;
	int error = path ? find_extension(path, &extension) : log_error(-ENOMEM, "out of memory");

	if (!extension)
		return error;
	error = extension->create ? extension->create(options, &stage) : 0;
	if (error)
		return log_error(error, "extension %s did not start: %s", path,
				 strerror(abs(error)));
	if (!stage)
		return log_error(-EINVAL, "extension %s made no stage", path);
	chain_append(chain, stage);
	return 0;
}
