#!/bin/bash
# tools/demo.sh BUILD
# Traces a JVM that has a Java agent, and a profiler that is started and stopped five times.
set -euo pipefail

build=$(readlink -f "${1:-build}")
fixtures=$(dirname "$(readlink -f "$0")")/../tests/fixtures
jdk=${JAVA_HOME:-$(dirname "$(readlink -f "$(command -v javac)")")/..}
as_root=()
((EUID == 0)) || as_root=(sudo)

rm -rf "$build/demo"
mkdir -p "$build/demo"
cd "$build/demo"
"${CC:-cc}" -D_GNU_SOURCE -shared -fPIC -pthread -I"$jdk/include" -I"$jdk/include/linux" \
	-o libprofiler.so "$fixtures/agents/scripted.c"
"$jdk/bin/javac" -d . "$fixtures/app/App.java"
ln -s /usr/share/java/byteman.jar .
mkfifo input output

# App prints its pid, and runs until its input ends.
command_the_profiler() {
	local pid action

	read -r _ pid || return 0
	for action in start stop start stop start stop start stop start stop; do
		jattach "$pid" load ./libprofiler.so true "$action,env-once" >/dev/null
	done
}
command_the_profiler >input <output &

echo "\$ sudo jvmsnoop trace -o agents.jfr -- java -javaagent:byteman.jar App"
"${as_root[@]}" env AGENT_LOG=profiler.log "$build/jvmsnoop" trace --user "$(id -un)" -o agents.jfr -- \
	"$jdk/bin/java" -javaagent:byteman.jar App serve <input >output
wait $!

echo
echo "\$ jfr print --events jdk.JavaAgent,jdk.NativeAgent agents.jfr"
"$jdk/bin/jfr" print --events jdk.JavaAgent,jdk.NativeAgent agents.jfr | tee agents.txt

# Before 21 a JVM cannot list its agents, but at its exit it calls Agent_OnUnload once for each.
theirs=$(grep -c '"what":"unload"' profiler.log)
ours=$(grep -c '^jdk.NativeAgent' agents.txt)
echo "Native agents, as the JVM counts them: $theirs (its Agent_OnUnload calls, which the profiler logged)"
echo "Native agents, as jvmsnoop counts them: $ours (the other attaches were commands to it)"
echo "The recording is $PWD/agents.jfr"
