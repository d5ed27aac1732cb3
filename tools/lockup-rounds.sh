#!/bin/bash
# tools/lockup-rounds.sh ROUNDS
# Runs in the guest of tools/test-kernels.sh. Starts and stops `trace -p` on one JVM, ROUNDS times
# with links closed in parallel and as often in series, in turns. A lock-up makes the kernel panic.
set -euo pipefail

rounds=$1
declare -A closers=([parallel]="" [series]=1)

coproc java { exec /usr/lib/jvm/java-17-openjdk-amd64/bin/java -Xint -Xmx32m \
	-cp "$JVMSNOOP_BUILD/fixtures/classes" App serve 2>&1; }
read -r _ jvm <&"${java[0]}"
mkfifo /tmp/messages

start_and_stop() {
	local line trace

	JVMSNOOP_DEBUG_CLOSERS=$1 "$JVMSNOOP_BUILD/jvmsnoop" trace -p "$jvm" -o /tmp/round.jfr \
		>/dev/null 2>/tmp/messages &
	trace=$!
	while read -r line; do
		[[ $line != "jvmsnoop: ready"* ]] || kill -TERM "$trace"
		echo "$line"
	done </tmp/messages >/tmp/round.log
	if ! wait "$trace" || ! grep -q '^jvmsnoop: ready' /tmp/round.log; then
		cat /tmp/round.log
		return 1
	fi
}

for ((round = 1; round <= rounds; round++)); do
	for order in parallel series; do
		SECONDS=0
		echo -n "round $round, $order: "
		start_and_stop "${closers[$order]}"
		echo "$SECONDS s"
	done
done
