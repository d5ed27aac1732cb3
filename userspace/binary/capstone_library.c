#include "binary/capstone_library.h"

#ifdef JVMSNOOP_STATIC

const struct capstone *capstone_library(void)
{
#define LINKED_FUNCTION(name) name,
	static const struct capstone linked = {CAPSTONE_FUNCTIONS(LINKED_FUNCTION)};

	return &linked;
}

#else

#include <dlfcn.h>
#include <pthread.h>

#include "util/log.h"

#define SONAME_OF(major) "libcapstone.so." #major
#define SONAME(major) SONAME_OF(major)

static struct capstone loaded;
static bool is_loaded;

static void load(void)
{
	void *library = dlopen(SONAME(CS_API_MAJOR), RTLD_LAZY | RTLD_LOCAL);

#define AND_FIND_FUNCTION(name) &&(loaded.name = dlsym(library, #name))
	is_loaded = library CAPSTONE_FUNCTIONS(AND_FIND_FUNCTION);
	if (!is_loaded)
		log_message("no code can be decoded: %s; install capstone", dlerror());
}

const struct capstone *capstone_library(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return is_loaded ? &loaded : NULL;
}

#endif
