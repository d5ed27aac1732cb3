/* Finds JDKs on disk, before any runs. */
#pragma once

#include "util/path_list.h"

/* Each appends the real paths of libjvm.so files. */

/* Those of the JDK or JRE at `home`, which may also be a libjvm itself. -ENOENT if none. */
int jdks_add_home(struct path_list *list, const char *home);
/* Those in the usual places, in JAVA_HOME and behind `java` on the PATH. */
int jdks_add_installed(struct path_list *list);
/* That of the JDK whose tool `program` is, if it is one. It is looked up on the PATH. */
int jdks_add_program(struct path_list *list, const char *program);
