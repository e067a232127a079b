# shellcheck shell=bash
# Fetches Debian's kernel sources into the cache, and builds tiny kernels of them with a model inside.

stock_cache=$(realpath -m "$HWPMU_CACHE_DIR/stock")
# The newest series that the hooks are known to fit. Once Debian drops it, its newest is taken.
newest_series=7.3
# Where the series are that this machine's own package sources lack.
newer_suites=(trixie-backports sid)

linux_make_options=()

# locked NAME COMMAND...: one at a time among all who share the cache.
locked() {
	local lock
	mkdir -p "$stock_cache/locks"
	exec {lock}>"$stock_cache/locks/$1"
	flock "$lock"
	"${@:2}"
	exec {lock}>&-
}

# source_apt PROGRAM ARGS...: apt with the host's sources and newer suites, and lists of its own.
source_apt() {
	local state=$stock_cache/apt
	"$1" -q -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" \
		-o "Dir::Cache=$state/cache" -o "Dir::Etc::SourceList=$state/sources.list" \
		-o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" "${@:2}"
}

debian_mirror() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
		awk -v release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
			'$1 == release && !found++ { print $2 }'
}

update_source_lists() {
	local state=$stock_cache/apt mirror suite
	mirror=$(debian_mirror)
	[[ $mirror ]] || die "apt knows no Debian mirror to take kernel sources from"
	mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
	touch "$state/status"
	{
		cat /etc/apt/sources.list 2>/dev/null || true
		for suite in "${newer_suites[@]}"; do
			echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
		done
	} >"$state/sources.list"
	# A source that is down need not be the one with kernels.
	source_apt apt-get update >"$state/update.log" 2>&1 ||
		echo "apt-get update complained; see $state/update.log" >&2
}

# download_source SERIES FOLDER
download_source() {
	local offered series=$1
	update_source_lists
	offered=$(source_apt apt-cache pkgnames linux-source- | sed 's/^linux-source-//' | sort -V)
	if ! grep -qxF "$series" <<<"$offered"; then
		[[ $series == "$newest_series" && $offered ]] ||
			die "Debian has no source of Linux $series, only of: ${offered//$'\n'/ }"
		series=${offered##*$'\n'}
		echo "Debian no longer has Linux $1; taking $series" >&2
	fi
	(cd "$2" && source_apt apt-get -q download "linux-source-$series") >&2
}

# Leaves out 1 GB that no tiny kernel compiles. Every Kconfig file must stay.
unpack_source() {
	local series=$1 folder unused=(Documentation/{devicetree,translations} tools/{testing,perf}
		'boot/dts/*' {drivers/{gpu,net,media,scsi,staging,accel,infiniband,pinctrl,iio},sound/soc}'/*.[ch]')
	[[ ! -d $linux_source ]] || return 0
	echo "Fetching the source of Linux $series into $linux_source" >&2
	folder=$linux_source.partial
	rm -rf "$folder"
	mkdir -p "$folder/tree"
	locked apt download_source "$series" "$folder"
	dpkg-deb -x "$folder"/*.deb "$folder"
	xz -T0 -dc "$folder"/usr/src/linux-source-*.tar.xz |
		tar -x -C "$folder/tree" --strip-components=1 "${unused[@]/#/--exclude=*/}"
	mv "$folder/tree" "$linux_source"
	rm -r "$folder"
}

# fetch_source SERIES: sets linux_source. All platforms and variants share the tree.
fetch_source() {
	linux_source=$stock_cache/linux-$1
	[[ -d $linux_source ]] || locked "linux-$1" unpack_source "$1"
}

# linux_make ARGUMENT...: make in $linux_objects. A platform sets linux_make_options for a cross build.
linux_make() {
	make -C "$linux_source" O="$linux_objects" -s -j"${HWPMU_JOBS:-$(nproc)}" \
		KBUILD_BUILD_{USER=hwpmu,HOST=stock,VERSION=1,TIMESTAMP=1970-01-01} \
		"${linux_make_options[@]}" "$@"
}

# configure_linux FRAGMENT...: the least kernel, plus these.
configure_linux() {
	cat "$@" >"$linux_objects/wanted.new"
	! cmp -s "$linux_objects"/wanted.{new,config} || return 0
	cat "$linux_source/kernel/configs/tiny.config" "$@" >"$linux_objects/all.config"
	linux_make KCONFIG_ALLCONFIG="$linux_objects/all.config" allnoconfig
	mv "$linux_objects"/wanted.{new,config}
}

# copy_model FOLDER: touches only what differs, so that make compiles only that.
copy_model() {
	local to=$linux_objects/hwpmu_model file
	mkdir -p "$to"
	for file in "$to"/*.[ch]; do
		[[ -e $1/${file##*/} ]] || rm -f "$file"
	done
	for file in "$1"/*.[ch]; do
		cmp -s "$file" "$to/${file##*/}" || cp "$file" "$to"
	done
}

# The model's sources lie among the objects, so that one tree serves every version of the model.
add_model_folder() {
	mkdir -p "$linux_source/hwpmu_model"
	cat >"$linux_source/hwpmu_model/Kbuild" <<-'END'
		obj-y := $(patsubst %.c,%.o,$(notdir $(wildcard $(objtree)/$(obj)/*.c)))
		ccflags-y := -Werror -Wno-declaration-after-statement
	END
	grep -q hwpmu_model "$linux_source/Kbuild" || echo 'obj-y += hwpmu_model/' >>"$linux_source/Kbuild"
}

# name_image FILE...: sets kernel_image, by all that goes into it beside Linux's own source.
name_image() {
	local hash
	hash=$(cat "$@" scripts/stock.d/hook_*.py | sha256sum)
	kernel_image=$linux_objects/images/${hash:0:16}
}

link_image() {
	local model=$1 target=$2 log=$linux_objects/build.log
	# Again, since the model may have been edited during the wait for the lock.
	name_image "$model"/*.[ch] "${@:3}"
	[[ ! -f $kernel_image ]] || return 0
	[[ -f $linux_objects/vmlinux ]] || echo "Building in $linux_objects; this takes minutes, once" >&2
	mkdir -p "$linux_objects/images"
	copy_model "$model"
	configure_linux "${@:3}" >"$log" 2>&1 || die "could not configure Linux: $(tail -n 20 "$log")"
	linux_make -k "${target##*/}" >>"$log" 2>&1 || die "could not build Linux: $(tail -n 60 "$log")"
	find "$linux_objects/images" -type f -mtime +7 -delete
	cp "$linux_objects/$target" "$kernel_image.partial"
	mv "$kernel_image.partial" "$kernel_image"
}

# build_linux NAME MODEL_FOLDER IMAGE FRAGMENT...: builds $linux_source in the cache's folder NAME.
# IMAGE is the file that make leaves. Sets linux_objects and kernel_image.
build_linux() {
	linux_objects=$stock_cache/$1
	name_image "$2"/*.[ch] "${@:4}"
	[[ -f $kernel_image ]] && return
	locked "${linux_source##*/}" add_model_folder
	locked "$1" link_image "${@:2}"
}
