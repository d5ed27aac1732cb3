#!/bin/bash
# tools/fuzz.sh BUILD SECONDS FUZZER...
#
# Runs each libFuzzer target for SECONDS, from a new corpus. tests/fuzz/NAME_seeds.py, if there is
# one, fills that corpus. FUZZ_SEED sets the random seed. An input that fails is kept in BUILD/fuzz.
set -euo pipefail

if (($# < 3)); then
	echo "usage: tools/fuzz.sh BUILD SECONDS FUZZER..." >&2
	exit 2
fi
results=$1/fuzz
seconds=$2
shift 2
status=0

for fuzzer; do
	name=${fuzzer##*/}
	corpus=$results/$name.corpus
	log=$results/$name.log
	seeder=$(dirname "$0")/../tests/fuzz/${name}_seeds.py

	rm -rf "$corpus"
	mkdir -p "$corpus"
	if [[ -f $seeder ]]; then
		"${PYTHON:-/usr/bin/python3}" "$seeder" "$corpus"
	fi
	# The targets' own messages about bad input are shut off; the sanitizers' are not.
	if "$fuzzer" -seed="${FUZZ_SEED:-1}" -max_total_time="$seconds" -timeout=20 -close_fd_mask=2 \
		-entropic_scale_per_exec_time=1 -artifact_prefix="$results/$name-" "$corpus" >"$log" 2>&1; then
		echo "$name: $(tail -n 1 "$log")"
	else
		tail -n 60 "$log" >&2
		echo "$name: FAILED; give the input named above to $fuzzer to see it again" >&2
		status=1
	fi
done
exit $status
