#!/bin/bash
# The examples on the module's pages give what the pages say.
set -euo pipefail
# shellcheck source=tests/guest/guest.sh
source "$(dirname "$0")/guest.sh"

# follow PAGE TEXT [EDIT]: runs the page's block that has this text, as that sed script changes it.
follow() {
	local block
	block=$("$HWPMU_SOURCE_DIR/scripts/manual-block" "$1" "$2") || exit
	bash -ec "$(sed -E "${3:-}" <<<"$block")" 2>&1 </dev/null
}

# The words of `./dev vm` stand for this guest, with the simulator as they load it.
vm() {
	sim_load "$4"
	"$HWPMU_BUILD_DIR/${5#build/}" "${@:6}"
}
eval "words=($("$HWPMU_SOURCE_DIR/scripts/manual-block" doc/module.md 'examples/doctor'))"
# shellcheck disable=SC2154 # eval sets it
expect_text "a Zen 4's LBR" "$("${words[@]:1}")" '^lbr +yes .*simulated'

sim_load stock_names=1

answer=$(follow doc/module.md 'cat error' '1i set +e')
expect_equal "a bad script" "${answer##*$'\n'}" \
	"$(grep -A 1 '^# cat error' "$HWPMU_SOURCE_DIR/doc/module.md" | tail -n 1)"

counts=$(follow doc/module-cqm.md 'echo fill' 's|^\./dev vm ||')
expect_text occupancy "$counts" '^ *64,?000 Bytes +hwpmu_cqm/llc_occupancy/'

# A service that keeps loading the same lines.
mkdir /sys/fs/cgroup/db.slice
busybox taskset -c 0 busybox sh -c "while usleep 100000; do
	echo fill 1 128000 >$sim_dir/cqm/control; echo 0 >$pmu_dir/hwpmu_cqm/refresh; done" &
service=$!
trap 'kill $service' EXIT
echo $service >/sys/fs/cgroup/db.slice/cgroup.procs
counts=$(follow doc/module-cqm.md '-p 1234' "s/1234/$service/")
expect_text "a process" "$counts" ' 128,?000 Bytes +hwpmu_cqm/llc_occupancy/'
counts=$(follow doc/module-cqm.md '-G db.slice')
expect_text "a cgroup" "$counts" ' 128,?000 Bytes +hwpmu_cqm/llc_occupancy/ +db.slice'
trap - EXIT
kill $service
wait $service || true
until rmdir /sys/fs/cgroup/db.slice 2>/dev/null; do busybox sleep 0.1; done

# The emulator's second lasts longer than one.
sim_unload
busybox rmmod hwpmu
counts=$(cd "$HWPMU_MODULE_DIR" && follow doc/module-24x7.md 'perf stat' 's/^insmod/busybox &/')
expect_text "24x7" "$counts" '^ *[0-9]{1,2},?[0-9]{3},?[0-9]{3} +hv_24x7/SIM_MEMORY_READS'

catalog=${HWPMU_TEST_DATA:-}/catalogs/power8-2015-08-rebuilt.bin
[[ -f $catalog ]] || skip "HWPMU_TEST_DATA has no catalogs"
sim 24x7 load "$catalog"
sim 24x7 rate chip 0 0x18 2000000000
programs=$HWPMU_BUILD_DIR/tests/guest
expect_text "the catalog" "$("$programs/test_manual_catalog")" '^PM_PB_CYC \(chip\): Total PowerBus'
expect_text "the bus's cycles" "$("$programs/test_manual_cycles")" '^chip 0: [0-9]{10,11} \(exact\)$'
