# shellcheck shell=bash
# What ./dev and its scripts share: packages, Python tools and builds. They run from the root.

export HWPMU_BUILD_DIR=${HWPMU_BUILD_DIR:-$PWD/build}
export HWPMU_CACHE_DIR=${HWPMU_CACHE_DIR:-$HWPMU_BUILD_DIR/cache}

die() {
	echo "error: $*" >&2
	exit 1
}

# The packages that scripts/packages.txt lists for these purposes.
packages_for() {
	local purpose
	for purpose in "$@"; do
		awk -v purpose="$purpose:" '$1 == purpose { for (i = 2; i <= NF; i++) print $i }' \
			scripts/packages.txt
	done | sort -u
}

# Those of these packages that are not installed. One query, since each takes a while.
missing_among() {
	local installed package
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
	for package in "$@"; do
		[[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || echo "$package"
	done
}

need_packages() {
	local wanted missing as_root=()
	mapfile -t wanted < <(packages_for "$@")
	if ! command -v apt-get >/dev/null; then
		echo "This needs what Debian calls: ${wanted[*]}"
		return
	fi
	mapfile -t missing < <(missing_among "${wanted[@]}")
	((${#missing[@]})) || return 0
	echo "Installing: ${missing[*]}"
	if ((EUID)); then
		command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y \
		-o DPkg::Lock::Timeout=600 --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts a virtual environment on PATH, with scripts/requirements/PURPOSE.txt installed in it.
need_python_tools() {
	local venv=$HWPMU_CACHE_DIR/venv python=/usr/bin/python3 purpose list
	[[ -x $python ]] || python=python3
	[[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
	for purpose in "$@"; do
		list=scripts/requirements/$purpose.txt
		cmp -s "$list" "$venv/$purpose.txt" && continue
		echo "Installing into $venv: $(grep -v '^#' "$list" | xargs)"
		"$venv/bin/pip" install -q --disable-pip-version-check -r "$list"
		cp "$list" "$venv/$purpose.txt"
	done
	export PATH=$venv/bin:$PATH
}

# need_conda FOLDER PACKAGE...: an environment with these packages of conda-forge.
need_conda() {
	[[ ! -d $1/conda-meta || -e $1.partial ]] || return 0
	echo "Installing into $1, from conda-forge: ${*:2}"
	rm -rf "$1"
	mkdir -p "${1%/*}"
	touch "$1.partial"
	micromamba create -qy -p "$1" --override-channels -c conda-forge "${@:2}" >/dev/null &&
		rm "$1.partial"
}

# shellcheck disable=SC2034 # read by the scripts that include this one
python_versions=(3.10 3.11 3.12 3.13 3.14)

need_conda_python() {
	need_conda "$HWPMU_CACHE_DIR/python$1" "python=$1" pip
}

# configure_in FOLDER [CMAKE_OPTION...]
configure_in() {
	local folder=$1 generator=()
	shift
	if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then
		generator=(-G Ninja)
	fi
	cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

# build_targets FOLDER TARGET...: quiet unless it fails.
build_targets() {
	local folder=$1
	shift
	cmake --build "$folder" --parallel "$(nproc)" --target "$@" >"$folder/build.log" 2>&1 || {
		grep -v '^\[' "$folder/build.log" >&2
		return 1
	}
}

# build_in FOLDER TARGET [CMAKE_OPTION...]
build_in() {
	echo "Building in $1"
	configure_in "$1" "${@:3}"
	build_targets "$1" "$2"
}

# The library, its bindings, examples and tests. Call need_python_tools first.
configure_everything() {
	configure_in "$HWPMU_BUILD_DIR" -DHWPMU_BUILD_{TESTS,PYTHON,LUA}=ON \
		-DPython_EXECUTABLE="$(command -v python)" "$@"
}

build_everything() {
	echo "Building in $HWPMU_BUILD_DIR"
	configure_everything "$@"
	build_targets "$HWPMU_BUILD_DIR" all
}
