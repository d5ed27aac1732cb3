#!/bin/bash
# tools/setup.sh demo|test|jdks|kernels|cross|sites|arm64|kubernetes|fleet|bench|fuzz|lint|deb [all|list]
# Installs what that make target needs and a Debian 12 system lacks. "all" also fetches the JDKs
# and the S3 server and DuckDB, which Debian lacks. "list" only names the packages.
set -euo pipefail

checkout=$(dirname "$(readlink -f "$0")")/..
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop

# The package of each pkg-config name in the Makefile's LIBRARIES.
declare -A library_package=(
	[capstone]=libcapstone-dev [libbpf]=libbpf-dev [libelf]=libelf-dev [libdw]=libdw-dev
	[liblz4]=liblz4-dev [liblzma]=liblzma-dev [libmd]=libmd-dev [minizip]=libminizip-dev
	[zlib]=zlib1g-dev [inih]=libinih-dev [libcap]=libcap-dev
	[libevent_core]=libevent-dev [libevent_extra]=libevent-dev [jansson]=libjansson-dev
)
# libcurl is loaded only when it is needed, so the build takes just its headers.
compilers=(bpftool clang gcc libc6-dev libcurl4-openssl-dev libzstd-dev pkgconf uthash-dev
	libbz2-dev libiberty-dev)
# With libfuse3 and C++, all that the fixtures need.
java=(g++ jattach libfuse3-dev openjdk-17-jdk-headless)
declare -A target_packages=(
	[demo]="${java[*]} curl jq libbyteman-java scdoc"
	[test]="${java[*]} chromium gdb libbyte-buddy-java libbyteman-java libcmocka-dev libjacoco-java
		dpkg-dev e2fsprogs git mount openssl procps prometheus python3-pytest python3-pytest-xdist
		scdoc systemd libh2-java libjemalloc2 libtcmalloc-minimal4 tomcat10-common
		musl-tools libnetty-java libzstd-jni-java iproute2 sudo zookeeper
		btrfs-progs containerd podman runc curl jq"
	[kernels]="busybox-static cpio kmod qemu-system-x86 xz-utils"
	[cross]="debian-archive-keyring dpkg-dev gcc-aarch64-linux-gnu scdoc"
	[sites]="llvm python3-pytest python3-pytest-xdist"
	[arm64]="${java[*]} cpio g++-aarch64-linux-gnu kmod qemu-system-arm qemu-user xz-utils"
	[kubernetes]="iproute2 openssl"
	[fleet]="${java[*]} apt-utils catatonit debian-archive-keyring dpkg-dev mmdebstrap openssl podman
		python3-pytest python3-pytest-xdist runc scdoc systemd-container"
	[jdks]="debian-archive-keyring patchelf"
	[deb]="dpkg-dev scdoc"
	[bench]="${java[*]} bpftrace libh2-java python3 time"
	[fuzz]="${java[*]} libclang-rt-dev"
	[lint]="clang-format clang-tidy libcmocka-dev libfuse3-dev mypy openjdk-17-jdk-headless shellcheck"
)

say() {
	echo "setup: $*" >&2
}

die() {
	say "$@"
	exit 1
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

install_packages() {
	local package missing=() unit=/etc/systemd/system/prometheus.service

	if ! command -v dpkg-query >/dev/null; then
		say "this is not Debian, so nothing is installed; you need the equivalents of: $*"
		return
	fi
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || command -v sudo >/dev/null ||
		die "there is no sudo; as root, run: apt-get install ${missing[*]}"
	say "installing ${missing[*]}"
	as_root apt-get -qq update
	# Debian would start Prometheus on every address, now and at each boot. Tests start their own.
	if [[ " ${missing[*]} " == *" prometheus "* && -d ${unit%/*} && ! -e $unit ]]; then
		say "masking prometheus.service; 'systemctl unmask prometheus' undoes that"
		as_root ln -s /dev/null "$unit"
	fi
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -y --no-install-recommends install "${missing[@]}" >/dev/null
}

# fetch FOLDER SPEC PROGRAM [LIBRARY]... Other dependencies are left out, as they are large and serve
# only the JDKs' desktop modules; the system has the rest (libstdc++ and zlib).
fetch() {
	local folder=$cache/$1 spec=$2 program=$3

	[[ -x $folder/bin/$program ]] && return
	command -v micromamba >/dev/null ||
		die "$spec comes from conda-forge, so put micromamba on the PATH"
	say "fetching $spec into $folder"
	rm -rf "$folder"
	micromamba create -q -y -p "$folder" --override-channels -c conda-forge --no-deps \
		"$spec" "${@:4}" || {
		rm -rf "$folder"
		die "could not fetch $spec"
	}
}

target=${1:-}
[[ $target && ${target_packages[$target]:-} ]] ||
	die "usage: tools/setup.sh demo|test|jdks|kernels|cross|sites|arm64|kubernetes|fleet|bench|fuzz|lint|deb [all|list]"

read -ra libraries < <(sed -e ':join; /\\$/ { N; s/\\\n//; b join }' "$checkout/Makefile" |
	sed -n 's/^LIBRARIES := //p')
read -ra packages <<<"${compilers[*]} ${target_packages[$target]//$'\n'/ }"
for library in "${libraries[@]}"; do
	packages+=("${library_package[$library]:?add its package to tools/setup.sh}")
done
if [[ ${2:-} == list ]]; then
	echo "${packages[*]}"
	exit
fi
install_packages "${packages[@]}"

if [[ $target == cross ]]; then
	"$checkout/tools/arm64-trees.sh" sysroot
fi
if [[ $target == lint ]]; then
	fetch ruff ruff=0.16 ruff
fi
if [[ $target == kubernetes || $target == fleet ]]; then
	fetch etcd etcd=3 etcd
	fetch kubernetes-server kubernetes-server=1.34 kube-apiserver
	fetch kubernetes-client kubernetes-client=1.34 kubectl
fi
if [[ $target == fleet ]]; then
	fetch kubernetes-node kubernetes-node=1.34 kubelet
	# Debian's is built without Kubernetes discovery.
	fetch prometheus prometheus=2 prometheus
fi
if [[ ${2:-} == all ]]; then
	for major in 8 11 21 25; do
		fetch "jdk-$major" "openjdk=$major" java
	done
	[[ $target != test ]] || fetch seaweedfs seaweedfs=4.18 weed
	[[ $target != test ]] ||
		fetch duckdb duckdb-cli=1.5.1 duckdb libduckdb=1.5.1 icu=78 libstdcxx libgcc
fi
