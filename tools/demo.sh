#!/bin/bash
# tools/demo.sh BUILD
# Traces a JVM whose profiler is started and stopped five times, and then one with a native leak.
set -euo pipefail

build=$(readlink -f "${1:-build}")
tools=$(dirname "$(readlink -f "$0")")
fixtures=$tools/../tests/fixtures
jdk=${JAVA_HOME:-$(dirname "$(readlink -f "$(command -v javac)")")/..}
as_root=()
((EUID == 0)) || as_root=(sudo)
search_limit_s=120

rm -rf "$build/demo"
mkdir -p "$build/demo"
cd "$build/demo"
"${CC:-cc}" -D_GNU_SOURCE -shared -fPIC -pthread -I"$jdk/include" -I"$jdk/include/linux" \
	-o libprofiler.so "$fixtures/agents/scripted.c"
"$jdk/bin/javac" -d . "$fixtures/app/App.java" "$tools/demo/Uploads.java"
ln -s /usr/share/java/byteman.jar .
mkfifo input output

trace() {
	"${as_root[@]}" env AGENT_LOG=profiler.log "$build/jvmsnoop" trace --brief --user "$(id -un)" "$@"
}

# App prints its pid, and runs until its input ends.
command_the_profiler() {
	local pid action

	read -r _ pid || return 0
	for action in start stop start stop start stop start stop start stop; do
		jattach "$pid" load ./libprofiler.so true "$action,env-once" >/dev/null
	done
}

echo "1. What is in this JVM? It has a Java agent, and a profiler is started and stopped five times."
echo
echo "\$ sudo jvmsnoop trace -o agents.jfr -- java -javaagent:byteman.jar App"
command_the_profiler >input <output &
trace -o agents.jfr -- "$jdk/bin/java" -javaagent:byteman.jar App serve 2>&1 <input >output
wait $!

# Before 21 a JVM cannot list its agents, but at its exit it calls Agent_OnUnload once for each.
theirs=$(grep -c '"what":"unload"' profiler.log)
ours=$("$jdk/bin/jfr" print --events jdk.NativeAgent agents.jfr | grep -c '^jdk.NativeAgent')
echo
echo "Native agents, as the JVM counts them: $theirs (its Agent_OnUnload calls, which the profiler logged)"
echo "Native agents, as jvmsnoop counts them: $ours (the JDK's jfr tool finds that many in agents.jfr)"

# Uploads runs until its input ends too.
await_the_source() {
	local end=$((SECONDS + search_limit_s))

	until grep -q 'The likely source is \|^JVM \|^jvmsnoop: cannot' leak.txt || ((SECONDS > end)); do
		sleep 0.2
	done
}

echo
echo "2. Why does its memory grow? This one leaks outside the Java heap. Wait about 15 seconds."
echo "   The search may cost it 5% of its CPU time here; the default of 0.5% gives the same answer later."
echo
echo "\$ sudo jvmsnoop trace --malloc-budget 5% -o leak.jfr -- java Uploads"
touch leak.txt
await_the_source |
	trace --malloc-budget 5% -o leak.jfr -- "$jdk/bin/java" Uploads 2>&1 | tee leak.txt

line=$(sed -n 's/.*The likely source is Uploads\.[a-z]*:\([0-9]*\).*/\1/p' leak.txt | tail -1)
echo
if [[ -z $line ]]; then
	echo "The search named no line of Uploads.java within $search_limit_s seconds." >&2
	exit 1
fi
echo "Line $line of Uploads.java: $(sed -n "${line}s/^ *//p" "$tools/demo/Uploads.java")"
echo "The recordings are in $PWD"
