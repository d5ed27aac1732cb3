# shellcheck shell=sh
# What the init scripts of the QEMU guests share. Busybox runs it, with the tests' root at /guest.

mount_kernel_places() {
	for place in proc:proc sysfs:sys devtmpfs:dev tmpfs:tmp tmpfs:run cgroup2:sys/fs/cgroup; do
		mount -t "${place%:*}" none "/guest/${place#*:}"
	done
	echo +memory >/guest/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p /guest/dev/pts /guest/tmp/build
	mount -t devpts none /guest/dev/pts
	ln -s /proc/self/fd /guest/dev/fd
}

# QEMU's own status says nothing of the job, so the host reads this line from the console.
run_job_and_power_off() {
	cp /job /guest/tmp/job
	ip link set lo up
	cd /guest && mount --move . / && chroot . /bin/sh /tmp/job
	echo "status of the tests: $?"
	poweroff -f
}
