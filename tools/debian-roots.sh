#!/bin/bash
# tools/debian-roots.sh NAME...
# Makes the cached Debian roots of the tests: "12", "13", "12-arm64" and "node". This is the only step
# that uses the network. Beside each release's root is a pool, from which apt installs in the tests.
set -euo pipefail

checkout=$(dirname "$(readlink -f "$0")")/..
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop/fleet
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
declare -A suites=([12]=bookworm [13]=trixie [12-arm64]=bookworm [node]=bookworm)
node_packages=systemd,systemd-sysv,dbus,sudo,curl,iproute2,containerd,runc,containernetworking-plugins

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
: "${mirror:?apt knows no Debian mirror; run apt-get update}"

# make_root FOLDER SUITE [OPTION]...
make_root() {
	local root=$1/root suite=$2

	[[ -d $root ]] && return
	echo "roots: making $root" >&2
	mkdir -p "$1"
	rm -rf --one-file-system "$root.new"
	${emulating:+"$emulating"} unshare --mount --pid --fork --kill-child --mount-proc \
		mmdebstrap --quiet --variant=minbase --dpkgopt=force-unsafe-io "${@:3}" "$suite" "$root.new" \
		"deb [signed-by=$keyring] $mirror $suite main"
	echo 'deb [trusted=yes] file:/pool ./' >"$root.new/etc/apt/sources.list"
	mv "$root.new" "$root"
}

# fill_pool FOLDER SUITE ROOT PACKAGES: adds to FOLDER's pool what ROOT lacks of those.
fill_pool() {
	local folder=$1 root=$3 wanted=$4 architecture

	grep -qsxF "$wanted" "$folder/wanted" && return
	echo "roots: filling $folder/pool" >&2
	architecture=$(dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${Architecture}' dpkg)
	mkdir -p "$folder"/{pool,lists}/partial
	echo "deb [signed-by=$keyring] $mirror $2 main" >"$folder/sources.list"
	local apt=(apt-get -qq -o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$folder/lists" -o Dir::State::status="$root/var/lib/dpkg/status"
		-o Dir::Cache="$folder" -o Dir::Cache::archives=pool -o APT::Sandbox::User=root
		-o APT::Architecture="$architecture" -o APT::Architectures="$architecture")
	"${apt[@]}" update
	# shellcheck disable=SC2086 # a list
	"${apt[@]}" install --download-only --no-install-recommends $wanted
	(cd "$folder/pool" && apt-ftparchive packages . >Packages)
	echo "$wanted" >>"$folder/wanted"
}

# What it takes to build the .deb for that target of setup.sh, and so also to install it.
needs_of() {
	echo "make ca-certificates $("$checkout/tools/setup.sh" "$1" list)"
}

for name; do
	suite=${suites[$name]:?no such root} folder=$cache/debian-$name
	case $name in
	node) make_root "$cache/node" "$suite" --include=$node_packages ;;
	# Its pool also serves the root that cross-compiles.
	12-arm64)
		make_root "$cache/debian-12" "$suite"
		emulating=$checkout/tools/emulating-arm64.sh \
			make_root "$folder" "$suite" --architectures=arm64 --skip=check/qemu
		fill_pool "$folder" "$suite" "$cache/debian-12/root" "$(needs_of cross)"
		fill_pool "$folder" "$suite" "$folder/root" \
			"$(needs_of deb | grep -oE '\b(ca-certificates|z?lib\S+-dev)' | xargs)"
		;;
	*)
		make_root "$folder" "$suite"
		fill_pool "$folder" "$suite" "$folder/root" "$(needs_of deb)"
		;;
	esac
done
