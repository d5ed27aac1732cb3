#!/bin/bash
# tools/test-kernels.sh BUILD short|core|lockup SERIES...
# Runs end-to-end tests under Debian's kernels (6.1, 6.12), in QEMU with software emulation and no
# network. The guest sees this machine's files read-only.
# `lockup` runs tools/lockup-rounds.sh instead, and keeps the console in BUILD/lockup-SERIES.log.
set -euo pipefail

checkout=$(readlink -f "$(dirname "$0")/..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop
build=$(readlink -f "$1")
selection=$2
shift 2

declare -A meta_package=([6.1]=linux-image-amd64 [6.12]=linux-image-6.12-amd64)
declare -A marker=([short]=kernel_short [core]="kernel_short or kernel_core")

# brd is a disk in memory, to swap to.
wanted_modules=(virtio_pci 9pnet_virtio 9p overlay brd)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ $selection == lockup ]]; then
	job="bash tools/lockup-rounds.sh ${ROUNDS:-100}"
	threads=multi time_limit=0
	kernel_options="loglevel=5 softlockup_all_cpu_backtrace=1 sysctl.kernel.hung_task_all_cpu_backtrace=1"
else
	job="python3 -m pytest tests/e2e -n 0 -v --color=no -m '${marker[$selection]}' ${PYTEST_ARGS:-}"
	# With a thread per CPU, a guest can lock up: see docs/internals.md.
	threads=single time_limit=1800
	kernel_options="loglevel=2"
fi

fetch_kernel() {
	local series=$1 folder=$2 package

	package=$(apt-cache depends "${meta_package[$series]:?no such kernel series}" |
		sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
	echo "kernels: fetching $package into $folder" >&2
	mkdir -p "$work/$series"
	(cd "$work/$series" && apt-get -qq -o APT::Sandbox::User=root download "$package" &&
		dpkg-deb -x ./*.deb .)
	"$checkout/tools/guest-kernel.sh" "$work/$series" "$folder" "${wanted_modules[@]}"
}

write_guest_scripts() {
	cat >"$1/init" <<-EOF
		#!/busybox sh
		/busybox --install -s /bin
		. /guest-init.sh
		for module in /modules/*.ko; do insmod \$module \$(grep -q rd_size \$module && echo rd_size=262144); done
		mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
		mount --bind /host /guest
		mount_kernel_places
		mkdir -p "/guest$checkout"
		mount --bind "/host$checkout" "/guest$checkout"
		cp -a "/host$build/jvmsnoop" "/host$build/fixtures" /guest/tmp/build
		run_job_and_power_off
	EOF
	cat >"$1/job" <<-EOF
		export PATH=/usr/sbin:/usr/bin:/sbin:/bin JVMSNOOP_BUILD=/tmp/build JDKS=17 CI=1
		export PYTHONDONTWRITEBYTECODE=1 HOME=/tmp
		cd "$checkout"
		if ! /tmp/build/jvmsnoop doctor /usr/lib/jvm/java-17-openjdk-amd64; then
		  JVMSNOOP_DEBUG=1 /tmp/build/jvmsnoop doctor 2>&1 >/dev/null | tail -n 60
		  exit 1
		fi
		$job
	EOF
	chmod +x "$1/init"
}

run_on() {
	local series=$1 folder=$cache/linux-$1 root=$work/initramfs-$1 console=$work/console

	[[ $selection != lockup ]] || console=$build/lockup-$series.log
	grep -qsxF "${wanted_modules[*]}" "$folder/wanted" || fetch_kernel "$series" "$folder"
	mkdir -p "$root"/{bin,guest,host}
	cp -r /bin/busybox "$folder/modules" "$checkout/tools/guest-init.sh" "$root"
	write_guest_scripts "$root"
	(cd "$root" && find . | cpio --quiet -o -H newc) >"$work/initrd"
	timeout "$time_limit" qemu-system-x86_64 -accel "tcg,thread=$threads" -cpu max -smp 2 -m 3G \
		-no-reboot -nic none -display none -monitor none -serial stdio \
		-kernel "$folder/vmlinuz" -initrd "$work/initrd" \
		-append "console=ttyS0 quiet jvmsnoop.guest $kernel_options panic=-1 softlockup_panic=1 watchdog_thresh=30" \
		-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
		</dev/null | sed -u 's/\r$//' | tee "$console"
	grep -qx 'status of the tests: 0' "$console"
}

# The guest is too slow to compile them.
(cd "$checkout" && JVMSNOOP_BUILD=$build /usr/bin/python3 -c \
	'import pathlib, sys; from tools.testbed import fixtures; fixtures.install(pathlib.Path(sys.argv[1]))' \
	"$work/fixtures")
for series; do
	run_on "$series"
done
