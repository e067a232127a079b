#!/bin/bash
# An ordinary user's first steps: at Linux's default level of paranoia, and at Debian's, which
# forbids everything and must say what would help.
set -euo pipefail

# shellcheck source=tests/guest/guest.sh
source "$(dirname "$0")/guest.sh"

[[ -f $HWPMU_BUILD_DIR/python/interpreter ]] || skip "configure with -DHWPMU_BUILD_PYTHON=ON"

python=$(realpath "$(<"$HWPMU_BUILD_DIR/python/interpreter")")
paranoid=/proc/sys/kernel/perf_event_paranoid

# The build may lie where another user can't reach it.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 777 "$folder"
cd "$folder"
cp -rL "$HWPMU_BUILD_DIR/python/hwpmu" "$HWPMU_BUILD_DIR/libhwpmu/libhwpmu.so.1" .
export PYTHONPATH=$folder LD_LIBRARY_PATH=$folder HOME=$folder

# first_block LANGUAGE PAGE
first_block() {
	sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`\$/q;/^\`/!p}" "$HWPMU_SOURCE_DIR/$2"
}

# The emulated CPU needs far less work to fill a profile.
first_block python README.md | sed 's/3_000_000/300_000/' >readme.py
first_block c README.md | sed 's/100000000/10000000/' >readme.c
first_block c doc/counters.md >counters.c
for program in readme counters; do
	cc -I"$HWPMU_SOURCE_DIR/include" $program.c libhwpmu.so.1 -Wl,--allow-shlib-undefined -o $program
done
cp /bin/true setuid
chmod u+s setuid

as_user() {
	setpriv --reuid=65534 --regid=65534 --clear-groups "$@" 2>&1
}

# try STEP
try() {
	case $1 in
	stat) as_user "$python" -S -m hwpmu stat true ;;
	profile) as_user "$python" -S -m hwpmu profile -e page-faults -c 1 true ;;
	python) as_user "$python" -S readme.py ;;
	*) as_user "./$1" ;;
	esac
}

declare -A success=(
	[stat]='^page-faults +[1-9].*exact'
	[profile]='samples'
	[python]=' squares +readme.py'
	[readme]='^$'
	[counters]='^[1-9][0-9]* ns'
)

echo 3 >$paranoid
for step in "${!success[@]}"; do
	refusal=$(try "$step") || (($? < 128)) || fail "$step crashes at level 3: $refusal"
	expect_text "$step at level 3" "$refusal" 'perf_event_paranoid is 3'
	remedy=$(grep -oE 'sysctl kernel.perf_event_paranoid=-?[0-9]' <<<"$refusal" | head -n 1) ||
		fail "$step has no remedy: $refusal"
	expect_equal "the least that mends $step" "${remedy#*=}" 2

	echo "${remedy#*=}" >$paranoid
	output=$(try "$step") || fail "$step fails after its remedy: $output"
	expect_text "$step at level 2" "$output" "${success[$step]}"
	echo 3 >$paranoid
done
[[ -s work.svg ]] || fail "the README's program saved no flame graph"

echo 2 >$paranoid
output=$(as_user "$python" -S -m hwpmu stat ./setuid)
expect_text "a refused event" "$output" '^context-switches .*not measured'
expect_text "its remedy" "$output" 'context-switches.*perf_event_paranoid=1'
expect_text "a setuid command" "$output" '^task-clock .*partial'

echo 1 >$paranoid
output=$(try stat)
expect_text "that event after its remedy" "$output" '^context-switches .*exact'
