#!/bin/bash
# tools/test-arm64.sh BUILD MAJOR...
# Runs the core of the end-to-end tests on the cross build, in QEMU with software emulation and no
# network. JDK 17's guest is Debian 12, and runs what the .deb holds. JDK 25's is Debian 13, and
# runs the static binary. The first also runs UNIT_TESTS, which are paths in BUILD.
# They run side by side, and each needs most of a CPU, or jvmsnoop's own time limits run out.
set -euo pipefail

checkout=$(readlink -f "$(dirname "$0")/..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop/arm64
build=$(readlink -f "$1")
shift

declare -A program=([17]=deb/usr/bin/jvmsnoop [25]=static/jvmsnoop)

# Variants that add little, at a minute each.
left_out="ancestor or mmap or Parallel or Serial or Shenandoah or ZGC or Z- or c1 or Xint"
left_out+=" or interpreted-stripped"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

write_guest_scripts() {
	local root=$1 major=$2

	cat >"$root/init" <<-EOF
		#!/busybox sh
		/busybox --install -s /bin
		. /guest-init.sh
		for module in /modules/*.ko; do insmod \$module; done
		share() { mkdir -p "\$2" && mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 \$1 "\$2"; }
		share root /lower
		mkdir /changes /guest && mount -t tmpfs none /changes && mkdir /changes/upper /changes/work
		mount -t overlay -o lowerdir=/lower,upperdir=/changes/upper,workdir=/changes/work none /guest
		mount_kernel_places
		echo root:x:0:0::/tmp:/bin/sh >/guest/etc/passwd
		share checkout "/guest$checkout"
		share build /guest/build
		(cd /guest/build && cp -a ${program[$major]} fixtures fault-stacks fault_stacks.bpf.o list-plan /guest/tmp/build)
		run_job_and_power_off
	EOF
	cat >"$root/job" <<-EOF
		export PATH=/usr/sbin:/usr/bin:/sbin:/bin JVMSNOOP_BUILD=/tmp/build JDKS=$major CI=1
		export PYTHONDONTWRITEBYTECODE=1 HOME=/tmp PATIENCE_S=240 JVMSNOOP_DEBUG_HOLD_S=120
		cd "$checkout"
		/tmp/build/jvmsnoop doctor /usr/lib/jvm/java-$major-openjdk-arm64 || exit
		for test in $([[ $major != 17 ]] || echo "${UNIT_TESTS:-}"); do /build/\$test || exit; done
		python3 -m pytest -n 0 -v --color=no -m arm64_core -k "not ($left_out)" \\
		  \$(grep -l arm64_core tests/e2e/test_*.py) ${PYTEST_ARGS:-}
	EOF
	chmod +x "$root/init"
}

run_on() {
	local major=$1 root=$work/initramfs-$1 console=$work/console-$1
	local shared=security_model=none,readonly=on,multidevs=remap

	mkdir -p "$root/bin"
	cp -r "$cache/guest-$major/bin/busybox" "$cache/kernel-$major/modules" "$checkout/tools/guest-init.sh" "$root"
	write_guest_scripts "$root" "$major"
	(cd "$root" && find . | cpio --quiet -o -H newc) >"$root.cpio"
	timeout --foreground 7200 qemu-system-aarch64 -M virt -accel tcg -smp 1 -m 4G \
		-cpu max,pauth-impdef=on,sve=off -no-reboot -nic none -display none -monitor none -serial stdio \
		-kernel "$cache/kernel-$major/vmlinuz" -initrd "$root.cpio" \
		-append "console=ttyAMA0 quiet jvmsnoop.guest loglevel=2 panic=-1" \
		-virtfs "local,path=$cache/guest-$major,mount_tag=root,$shared" \
		-virtfs "local,path=$checkout,mount_tag=checkout,$shared" \
		-virtfs "local,path=$build,mount_tag=build,$shared" \
		</dev/null | sed -u 's/\r$//' | tee "$console" | sed -u "s/^/JDK $major: /"
}

# The guest has no compiler. CC is the cross compiler.
(cd "$checkout" && JVMSNOOP_BUILD=$build CXX=${CC/-gcc/-g++} /usr/bin/python3 -c \
	'import pathlib, sys; from tools.testbed import fixtures; fixtures.install(pathlib.Path(sys.argv[1]))' \
	"$work/fixtures")
for major; do
	run_on "$major" &
done
wait
for major; do
	grep -qx 'status of the tests: 0' "$work/console-$major"
done
