#!/bin/bash
# tools/demo/examples.sh FOLDER
# Builds the programs and agents that the manual's pages run.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
jdk=${JAVA_HOME:-$(dirname "$(readlink -f "$(command -v javac)")")/..}

mkdir -p "$1"
"${CC:-cc}" -shared -fPIC -I"$jdk/include" -I"$jdk/include/linux" -o "$1/libprofiler.so" "$here/profiler.c"
"$jdk/bin/javac" -d "$1" "$here"/{Shop,Reports}.java
cp /usr/share/java/byteman.jar "$1"
