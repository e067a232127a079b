# shellcheck shell=bash disable=SC2154 # part of kernels.sh
# Debian's newest kernel. It comes from a later release than the host's, so the compiler that
# built it comes too, and runs on that release's libraries.

newest_release=trixie

# use_newest_archive: until the calling function returns, private_apt reads the later release.
# The caller declares apt_archive local.
use_newest_archive() {
	local suite key=/usr/share/keyrings/debian-archive-keyring.gpg
	apt_archive=$newest_release
	mkdir -p "$cache_dir/apt"
	for suite in "$newest_release" "$newest_release-backports"; do
		echo "deb [signed-by=$key] ${HWPMU_DEBIAN_MIRROR:-http://deb.debian.org/debian} $suite main"
	done >"$cache_dir/apt/$apt_archive.list"
}

# run_on_own_libraries ROOT PROGRAM: puts a script in the program's place.
run_on_own_libraries() {
	local libraries=$1/usr/lib/x86_64-linux-gnu program=$2
	mv "$program" "$program.elf"
	cat >"$program" <<-END
		#!/bin/sh
		exec ${libraries@Q}/ld-linux-x86-64.so.2 --library-path ${libraries@Q} \\
			--argv0 ${program@Q} ${program@Q}.elf "\$@"
	END
	chmod +x "$program"
}

# unpack_compiler FOLDER RELEASE: leaves programs for the head of PATH at FOLDER/bin.
unpack_compiler() {
	local folder=$1 root=$1/root compiler packages file
	compiler=$(dependencies amd64 "linux-headers-$2" '^<?gcc-' | grep -oE 'gcc-[0-9]+') ||
		die "linux-headers-$2 names no compiler"
	mapfile -t packages < <(private_apt amd64 apt-get -s --no-install-recommends install \
		"$compiler-x86-64-linux-gnu" libelf1t64 libssl3t64 |
		awk '$1 == "Inst" && $2 !~ /san[0-9]$/ { print $2 }')
	((${#packages[@]})) || die "apt offers no $compiler in $newest_release"
	unpack amd64 "$folder" "${packages[@]}"
	# Debian's objtool looks for the real one beside /proc/self/exe, which will be the loader.
	for file in "$root"/usr/lib/linux-kbuild-*/tools/objtool/objtool.real-x86; do
		[[ ! -f $file ]] || mv "$file" "${file%.real-x86}"
	done
	find "$root"/usr/{bin,libexec,lib/linux-kbuild-*} -type f -executable ! -name '*.so*' \
		! -name '*.elf' |
		while read -r file; do
			! cmp -s -n 4 "$file" "$BASH" || run_on_own_libraries "$root" "$file"
		done
	ln -s root/usr/bin "$folder/bin"
}
