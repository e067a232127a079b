# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # scripts/stock and the platform share the variables
# For platforms of another architecture, which set debian_arch and triplet: Debian's packages for
# them, unpacked in the cache, and programs built against those.

sysroot_packages=(busybox-static libbz2-1.0 libcap{2,-dev} libdw{1,-dev} libelf{1,-dev}
	liblzma{5,-dev} libzstd{1,-dev} zlib1g{,-dev})

# fill_folder FOLDER FUNCTION ARGUMENT...: the function gets a new folder as its first argument.
fill_folder() (
	[[ ! -d $1 ]] || return 0
	# shellcheck source=scripts/vm.d/kernels.sh
	source scripts/vm.d/kernels.sh
	echo "Fetching into $1" >&2
	rm -rf "$1.partial"
	mkdir -p "$1.partial"
	# A source that is down or lacks this architecture need not be the one with these packages.
	private_apt "$debian_arch" apt-get update >"$1.log" 2>&1 ||
		echo "apt-get update complained; see $1.log" >&2
	"$2" "$1.partial" "${@:3}"
	mv "$1.partial" "$1"
)

# fetch_once FOLDER FUNCTION ARGUMENT...
fetch_once() {
	[[ -d $1 ]] || locked "apt-$debian_arch" fill_folder "$@"
}

unpack_sysroot() {
	local link
	unpack "$debian_arch" "$1" "${sysroot_packages[@]}"
	# Absolute links would lead to this machine's files.
	find "$1/root" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$1/root$(readlink "$link")" "$link"
	done
}

# scripts/check-cross looks for warnings. -O1 builds fastest for what the emulator then saves.
platform_programs() {
	local hash sysroot
	hash=$(sha256sum <<<"${sysroot_packages[*]}")
	sysroot=$stock_cache/sysroot-$debian_arch-${hash:0:8}/root
	fetch_once "${sysroot%/root}" unpack_sysroot
	programs_dir=$HWPMU_BUILD_DIR/cross/stock-$debian_arch-${hash:0:8}
	library_folders=("/usr/$triplet/lib" "$sysroot"{,/usr}"/lib/$triplet")
	strip=$triplet-strip
	busybox=$(find "$sysroot" -type f -path '*/bin/busybox')
	[[ -e $programs_dir/CTestTestfile.cmake ]] ||
		configure_in "$programs_dir" -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/toolchain-debian.cmake" \
			-DHWPMU_TRIPLET="$triplet" -DHWPMU_SYSROOT="$sysroot" -DHWPMU_BUILD_TESTS=ON \
			-DCMAKE_BUILD_TYPE=Plain -DCMAKE_C_FLAGS=-O1
	build_targets "$programs_dir" "$@"
}

# unpack_python FOLDER VERSION: the version is this machine's, whose bytecode the guest runs.
unpack_python() {
	unpack "$debian_arch" "$1" "$2-minimal" "lib$2"-{minimal,stdlib,dev} libexpat1
	cp "$1/root/usr/include"/{"$triplet/",}"$2/pyconfig.h"
}

platform_python() {
	local version folder
	version=$(basename "$(realpath /usr/bin/python3)")
	folder=$stock_cache/$version-$debian_arch
	fetch_once "$folder" unpack_python "$version"
	python_prefix=$folder/root/usr
	library_folders+=("$folder/root"{,/usr}"/lib/$triplet")
	[[ -e $programs_dir/python/interpreter ]] ||
		configure_in "$programs_dir" -DHWPMU_BUILD_PYTHON=ON -DPython_EXECUTABLE=/usr/bin/python3 \
			-DPython_INCLUDE_DIR="$python_prefix/include/$version"
	build_targets "$programs_dir" hwpmu_python
}
