/* Which Java package each of the JDK's own native libraries works for. */
#pragma once

#define PACKAGE_OF_JAVA_AGENTS "java.lang.instrument"

/* NULL unless `path` is such a library of the JDK that has `libjvm_path`, or is zlib. */
const char *jdk_library_package(const char *path, const char *libjvm_path);
