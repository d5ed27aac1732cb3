#!/bin/bash
# tools/emulating-arm64.sh COMMAND...
# Runs the command in a user namespace where arm64 programs run under qemu-user, in any root. That
# needs root and Linux 6.7. The machine's own binfmt_misc stays as it is.
set -euo pipefail

tools=$(dirname "$(readlink -f "$0")")
emulator=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop/arm64/emulator

"$tools/arm64-trees.sh" emulator

# Only a process outside the namespace can give it more than one user.
coproc holder { exec unshare --user --mount sh -c 'echo && read -r _'; }
read -r <&"${holder[0]}"
# shellcheck disable=SC2154 # coproc sets it
namespace=/proc/$holder_PID
echo '0 0 65536' >"$namespace/uid_map"
echo '0 0 65536' >"$namespace/gid_map"
inside=(nsenter --user="$namespace/ns/user" --mount="$namespace/ns/mnt" --wd="$PWD")

"${inside[@]}" mount -t binfmt_misc none /proc/sys/fs/binfmt_misc || {
	echo "$0: a binfmt_misc for one user namespace needs Linux 6.7" >&2
	exit 1
}
# The package's own rule, with our copy of the emulator.
sed "s|:/usr/|:$emulator/usr/|" "$emulator/usr/lib/binfmt.d/qemu-aarch64.conf" |
	"${inside[@]}" tee /proc/sys/fs/binfmt_misc/register >/dev/null
"${inside[@]}" "$@"
