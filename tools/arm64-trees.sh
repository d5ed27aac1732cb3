#!/bin/bash
# tools/arm64-trees.sh NAME...
# Unpacks Debian's packages for arm64 into the cache, unless they are there already. A NAME is sysroot,
# emulator, libjvm-SUITE-MAJOR, or guest-MAJOR: a root and a kernel for tools/test-arm64.sh.
set -euo pipefail

tools=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop/arm64

# What the tests run. Debian 12's libraries are those that the .deb depends on, and Debian 13's
# serve the tests' own programs.
guest_packages=(base-files bash binutils busybox-static coreutils dash gdb grep jattach libjemalloc2
	mount procps python3-pytest python3-pytest-xdist sed util-linux)
libraries_13=(libbpf1 libdw1t64 libevent-extra-2.1-7t64 libinih1 libjansson4 liblz4-1
	libminizip1t64)
libraries_12=(libbpf1 libcap2 libcapstone4 libdw1 libevent-extra-2.1-7 libinih1 libjansson4 libmd0
	libminizip1)

# unpack NAME SUITE ARGUMENT... Fails if it was there already.
unpack() {
	local tree=$cache/$1

	shift
	! grep -qsxF "$*" "$tree/unpacked" || return 1
	echo "arm64: fetching $tree" >&2
	rm -rf "$tree"
	"$tools/debian-tree.sh" "$tree" "$1" "${architecture:-arm64}" "${@:2}" || exit
	echo "$*" >"$tree/unpacked"
}

# guest MAJOR SUITE KERNEL PACKAGE...
guest() {
	local root=$cache/guest-$1 kernel=$cache/kernel-$1

	unpack "guest-$1" "$2" "${guest_packages[@]}" "openjdk-$1-jdk-headless" "${@:3}" || return 0
	mv "$root/unpacked" "$root/unfinished"
	"$tools/guest-kernel.sh" "$root" "$kernel" virtio_pci 9pnet_virtio 9p overlay
	rm -rf "${root:?}"/{boot,lib/modules,usr/lib/modules}
	# Installing would have compiled Python's modules.
	PYTHONDONTWRITEBYTECODE="" qemu-aarch64 -L "$root" "$root/usr/bin/python3" -c 'import pytest, xdist.plugin'
	mv "$root/unfinished" "$root/unpacked"
}

for name; do
	case $name in
	sysroot)
		# With libfuse3 and C++, for the tests' fixtures.
		mapfile -t packages < <("$tools/setup.sh" cross list | tr ' ' '\n' | grep -e '-dev$')
		unpack sysroot bookworm "${packages[@]}" libcmocka-dev libfuse3-dev libstdc++-12-dev || true
		;;
	# Installing it would register it for the whole machine.
	emulator) architecture=amd64 unpack emulator bookworm --no-deps qemu-user-static || true ;;
	libjvm-*-*)
		IFS=- read -r _ suite major <<<"$name"
		unpack "$name" "$suite" --no-deps "openjdk-$major-jre-headless" || true
		;;
	guest-17) guest 17 bookworm linux-image-arm64 "${libraries_12[@]}" libcmocka0 ;;
	# It has pages of 16 KiB, and its code has branch protection.
	guest-25) guest 25 trixie linux-image-arm64-16k "${libraries_13[@]}" ;;
	*)
		echo "arm64: there is no $name" >&2
		exit 1
		;;
	esac
done
