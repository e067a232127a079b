#!/bin/bash
# The 24x7 PMU as stock perf, the shell and the examples see it, on a POWER8's catalog.
set -euo pipefail
# shellcheck source=tests/guest/guest.sh
source "$(dirname "$0")/guest.sh"

catalog=${HWPMU_TEST_DATA:-}/catalogs/power8-2015-08-rebuilt.bin
[[ -f $catalog ]] || skip "HWPMU_TEST_DATA has no catalogs"
pmu=$pmu_dir/hv_24x7

count_files() {
	local files
	shopt -s nullglob
	files=("$1"/*)
	echo "${#files[@]}"
}

sim_load units=24x7 stock_names=1 24x7_interface=1
sim 24x7 load "$catalog"

expect_equal events "$(count_files "$pmu/events")" 337
expect_equal descriptions "$(count_files "$pmu/event_descs")" 169
expect_equal "long descriptions" "$(count_files "$pmu/event_long_descs")" 0
expect_equal version "$(<"$pmu/interface/catalog_version")" 8
expect_equal length "$(<"$pmu/interface/catalog_len")" 262144
busybox cmp "$pmu/interface/catalog" "$catalog" || fail "interface/catalog differs from the file"

compared=0
while IFS=$'\t' read -r _ name domain offset _ _ status; do
	[[ $status == ok ]] || continue
	expected="domain=?,offset=$offset,core=?,lpar=0x0"
	[[ $domain == 2 ]] || expected="domain=1,offset=$offset,chip=?,lpar=0x0"
	read -r alias <"$pmu/events/$name"
	expect_equal "$name" "$alias" "$expected"
	((++compared))
done <<<"$(<"${catalog%.bin}.events.tsv")"
expect_equal "events compared" "$compared" 337

# What was counted before perf starts must not show.
sim 24x7 set chip 1 0x18 900000
counts=$(perf stat -a -x ';' \
	-e '{hv_24x7/PM_PB_CYC,chip=0/,hv_24x7/PM_PB_CYC,chip=1/}' \
	-e hv_24x7/HPM_0THRD_NON_IDLE_CCYC,domain=2,core=5/ \
	-e hv_24x7/domain=4,offset=0xe0,vcpu=1,lpar=2/ \
	busybox sh -c "cat >$sim_dir/24x7/control" 2>&1 <<-END
		add chip 0 0x18 1111
		add chip 1 0x18 2222
		add core 5 0xe0 3333
		add home_chip 1 0xe0 4444 2
	END
)
expect_text "chip 0" "$counts" '^1111;.*chip=0'
expect_text "chip 1" "$counts" '^2222;.*chip=1'
expect_text "core 5" "$counts" '^3333;.*core=5'
expect_text "virtual CPU" "$counts" '^4444;.*vcpu=1'

examples=$HWPMU_BUILD_DIR/examples
listing=$("$examples/list_24x7")
expect_text "list_24x7" "$listing" '^catalog 8 \(simulated\): 337 usable events of 1330$'
expect_text "list_24x7" "$listing" '^PM_MCS_UP_128B_DATA_XFER_MC0 +chip +0x118 '

# A million lines of 128 bytes a second, on a bus of 2 GHz.
sim 24x7 rate chip 1 0x18 2000000000
sim 24x7 rate chip 1 0x118 1000000
table=$("$examples/read_24x7" TOTAL_MC0_READ_BW PB_Freq=2e9)
expect_text "read_24x7" "$table" 'READ_BW chip=1 +12(7999|8000)[0-9]{3} bytes/sec .*exact, simulated'
expect_text "an idle bus" "$table" 'READ_BW chip=0 .*not measured'
