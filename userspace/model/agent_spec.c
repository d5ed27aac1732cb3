/* Names an agent as its user did. The JVM knows every Java agent as the library "instrument". */
#include "model/internal.h"
#include "util/hash.h"
#include "util/text.h"

static int set_text(struct agent_spec *spec, const char *name, const char *options,
		    const char *path)
{
	if (text_replace(&spec->name, name) || text_replace(&spec->options, options))
		return -ENOMEM;
	return text_replace(&spec->path, path);
}

static const char *path_of(const struct library_ref *library)
{
	return library->statically_linked ? NULL : library->path;
}

int agent_spec_from_library(struct agent_spec *spec, const struct library_ref *library)
{
	return set_text(spec, library->name, NULL, path_of(library));
}

int agent_spec_from_request(struct agent_spec *spec, const struct startup_request *request)
{
	const char *path = path_of(&request->library);
	const char *equals;

	spec->java = library_ref_is_instrument(&request->library);
	spec->dynamic = request->entry == ENTRY_ON_ATTACH;
	if (!spec->java || !request->options)
		return set_text(spec, request->library.name, request->options, path);
	equals = strchrnul(request->options, '=');
	if (set_text(spec, NULL, *equals ? equals + 1 : NULL, path))
		return -ENOMEM;
	spec->name = strndup(request->options, equals - request->options);
	return spec->name ? 0 : -ENOMEM;
}

int agent_spec_from_recovery(struct agent_spec *spec, const struct recovered_startup *startup)
{
	spec->java = startup->jar || library_ref_is_instrument(&startup->library);
	spec->dynamic = startup->entry == ENTRY_ON_ATTACH;
	return set_text(spec, startup->jar ?: startup->library.name, startup->options,
			path_of(&startup->library));
}

int agent_spec_copy(struct agent_spec *spec, const struct agent_spec *source)
{
	spec->java = source->java;
	spec->dynamic = source->dynamic;
	return set_text(spec, source->name, source->options, source->path);
}

uint64_t agent_spec_hash(const struct agent_spec *spec)
{
	const char *name = spec->name ?: "", *options = spec->options ?: "";

	return hash_bytes(hash_bytes(HASH_SEED, name, strlen(name) + 1), options, strlen(options));
}

size_t agent_spec_text_size(const struct agent_spec *spec)
{
	return strlen(spec->name ?: "") + strlen(spec->options ?: "") + strlen(spec->path ?: "");
}

void agent_spec_deinit(struct agent_spec *spec)
{
	free(spec->name);
	free(spec->options);
	free(spec->path);
	spec->name = spec->options = spec->path = NULL;
}
