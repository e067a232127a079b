# shellcheck shell=bash
# Fetches Debian kernels into the cache and builds the modules against them.
# Shared by scripts/vm and scripts/check-module. Nothing is installed on the host.

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$(realpath -m "${HWPMU_BUILD_DIR:-$source_dir/build}")
cache_dir=$(realpath -m "${HWPMU_CACHE_DIR:-$build_dir/cache}")
# shellcheck disable=SC2034 # read by the scripts that include this one
default_series=(6.1 6.12)

# shellcheck source=scripts/vm.d/newest.sh
source "$source_dir/scripts/vm.d/newest.sh"

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# need PROGRAM PACKAGE
need() {
	command -v "$1" >/dev/null || die "$1 is missing; install Debian's $2"
}

# private_apt ARCH PROGRAM ARGS...: apt with the host's sources, but package lists of its own.
private_apt() {
	local state=$cache_dir/apt/$1 arch=$1 program=$2 sources=()
	shift 2
	if [[ ${apt_archive:-} ]]; then
		state+=-$apt_archive
		sources=(-o "Dir::Etc::SourceList=$cache_dir/apt/$apt_archive.list" -o Dir::Etc::SourceParts=-)
	fi
	mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
	touch "$state/status"
	"$program" -q -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" \
		-o "Dir::Cache=$state/cache" -o "APT::Architecture=$arch" \
		-o "APT::Architectures=$arch" -o "APT::Sandbox::User=$(id -un)" "${sources[@]}" "$@"
}

# dependencies ARCH PACKAGE PATTERN: the direct dependencies whose names match.
dependencies() {
	private_apt "$1" apt-cache depends "$2" 2>/dev/null |
		sed -n 's/^ *Depends: //p' | grep -E -- "$3" || true
}

# find_release SERIES ARCH FLAVOUR: the release that Debian's meta package points at today.
find_release() {
	local meta found
	if [[ $1 == newest ]]; then
		dependencies "$2" "linux-headers-$3/$newest_release-backports" '^linux-headers-' |
			sed 's/^linux-headers-//' | grep . || die "apt offers no kernel in $newest_release-backports"
		return
	fi
	for meta in "linux-headers-$1-$3" "linux-headers-$3"; do
		found=$(dependencies "$2" "$meta" "^linux-headers-${1//./\\.}\.")
		if [[ $found ]]; then
			echo "${found#linux-headers-}"
			return
		fi
	done
	die "apt offers no Linux $1 for $2; Debian 12 with its security updates has 6.1 and 6.12"
}

# unpack ARCH FOLDER PACKAGE...
unpack() {
	local arch=$1 folder=$2 package
	shift 2
	(cd "$folder" && private_apt "$arch" apt-get -q download "$@") >&2 ||
		die "could not download $*"
	for package in "$folder"/*.deb; do
		dpkg-deb -x "$package" "$folder/root"
		rm "$package"
	done
}

# unpack_headers ARCH FOLDER RELEASE: leaves a usable kernel build tree at FOLDER/build.
unpack_headers() {
	local arch=$1 folder=$2 headers=linux-headers-$3
	unpack "$arch" "$folder" "$headers" "$(dependencies "$arch" "$headers" '-common$')"
	# The build tools run on the host, whatever the kernel's architecture.
	unpack "$(dpkg --print-architecture)" "$folder" \
		"$(dependencies "$arch" "$headers" '^linux-kbuild')"
	sed -i -E "s|([ =])/usr/src/|\1$folder/root/usr/src/|" "$folder/root/usr/src/$headers/Makefile"
	ln -s "root/usr/src/$headers" "$folder/build"
}

# extract_vmlinux BZIMAGE OUTPUT: unpacking on the host saves the emulator seconds at each boot.
extract_vmlinux() {
	local setup_sectors offset length
	setup_sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	# The payload's last four bytes are its unpacked size. zstd also reads xz and gzip.
	dd if="$1" bs=1M iflag=skip_bytes,count_bytes status=none \
		skip=$(((setup_sectors + 1) * 512 + offset)) count=$((length - 4)) | zstd -dq >"$2"
}

# unpack_image FOLDER RELEASE: keeps the kernel, and the modules that mount the host's files.
unpack_image() {
	local folder=$1 release=$2 name file parts
	# Newer images only depend on the packages that have the files.
	mapfile -t parts < <(dependencies amd64 "linux-image-$release" '^linux-(binary|modules)-')
	unpack amd64 "$folder" "linux-image-$release" "${parts[@]}"
	extract_vmlinux "$(find "$folder/root" -type f -name 'vmlinuz*' -print -quit)" "$folder/vmlinux" ||
		die "found no kernel in linux-image-$release"
	mkdir -p "$folder/modules"
	: >"$folder/order"
	for name in virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci \
		netfs fscache 9pnet 9pnet_virtio 9p overlay; do
		file=$(find "$folder/root" -path '*/lib/modules/*' -name "$name.ko*")
		[[ $file ]] || continue # built in
		zstd -dqfc "$file" >"$folder/modules/$name.ko"
		echo "$name" >>"$folder/order"
	done
	mv "$folder/order" "$folder/modules/order"
	rm -rf "$folder"/root/{boot,lib/modules,usr/lib/modules}
}

update_package_lists() {
	local arch
	for arch in $(printf '%s\n' "$1" "$(dpkg --print-architecture)" | sort -u); do
		# A source that is down or lacks this architecture need not be the one with kernels.
		private_apt "$arch" apt-get update >"$cache_dir/apt-update.log" 2>&1 ||
			echo "apt-get update complained; see $cache_dir/apt-update.log" >&2
	done
}

# fetch_kernel SERIES ARCH: sets kernel_dir, kernel_release and module_dir. Downloads only once.
fetch_kernel() {
	local series=$1 arch=$2 flavour=${2/ppc64el/powerpc64le} lock apt_archive=
	kernel_dir=$cache_dir/linux-$series-$arch
	mkdir -p "$cache_dir"
	exec {lock}>"$cache_dir/lock"
	[[ -f $kernel_dir/release ]] || flock "$lock"
	if [[ ! -f $kernel_dir/release ]]; then
		need apt-get apt
		need zstd zstd
		echo "fetching Linux $series for $arch into $kernel_dir" >&2
		rm -rf "$kernel_dir"
		mkdir "$kernel_dir"
		[[ $series != newest ]] || use_newest_archive
		update_package_lists "$arch"
		kernel_release=$(find_release "$series" "$arch" "$flavour")
		unpack_headers "$arch" "$kernel_dir" "$kernel_release"
		if [[ $series == newest ]]; then
			unpack_compiler "$kernel_dir" "$kernel_release"
		elif [[ $arch == amd64 ]]; then
			unpack_image "$kernel_dir" "$kernel_release"
		fi
		echo "$kernel_release" >"$kernel_dir/release"
	fi
	exec {lock}>&-
	kernel_release=$(<"$kernel_dir/release")
	module_dir=$build_dir/modules/$kernel_release
}

# The newest kernel is mostly only built against, so its large image waits until a guest needs it.
fetch_newest_image() {
	local lock apt_archive=
	exec {lock}>"$kernel_dir/lock"
	flock "$lock"
	if [[ ! -f $kernel_dir/modules/order ]]; then
		use_newest_archive
		update_package_lists amd64
		unpack_image "$kernel_dir" "$kernel_release"
	fi
	exec {lock}>&-
}

# run_kbuild [MAKE ARGUMENT...]
run_kbuild() {
	# shellcheck disable=SC2016 # make expands it
	local without_btf=(CONFIG_DEBUG_INFO_BTF_MODULES= 'PAHOLE_VERSION=$(CONFIG_PAHOLE_VERSION)')
	PATH=$kernel_dir/bin:$PATH "$source_dir/kernel/build-in" "$module_dir" "$kernel_dir/build" \
		-j"$(nproc)" W=1 KCFLAGS="-Werror -g0" HWPMU_TEST_MODULE=m "${without_btf[@]}" "$@"
}

# build_modules [MAKE ARGUMENT...]: builds for the kernel last fetched.
# Any warning is a failure.
# shellcheck disable=SC2120 # only cross builds have arguments
build_modules() {
	local log=$module_dir/build.log
	mkdir -p "$module_dir"
	if ! run_kbuild -s "$@" >"$log" 2>&1 || grep -qi warning "$log"; then
		cat "$log" >&2
		die "the modules do not build cleanly for $kernel_release"
	fi
}
