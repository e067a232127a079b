# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # scripts/stock and the platform share the variables
# The tests of tests/guest on the kernel of the variant "module"; `./dev vm -k kasan` runs them.

# shellcheck source=scripts/stock.d/variant-module.sh
source scripts/stock.d/variant-module.sh
variant=module

# These tests expect the machine of scripts/vm: two cores in each of two packages, and no units
# but the simulated ones. qboot lists every core for a kernel without ACPI.
platform_qemu() {
	qemu=(qemu-system-x86_64 -M pc -bios qboot.rom -cpu "EPYC-Rome,check=off"
		-smp "4,sockets=2,cores=2,threads=1")
	kernel_options="console=ttyS0 no_timer_check tsc=reliable tsc_early_khz=$HWPMU_TSC_KHZ"
	kernel_options+=" rcupdate.rcu_expedited=1 clearcpuid=cqm,ibs initcall_blacklist=start_model"
	kernel_options+=",init_hw_perf_events,amd_ibs_init,amd_iommu_pc_init,resctrl_arch_late_init"
}

# The guest does not see the host's files, so they are copied. Python is too large for that.
variant_populate() {
	local guest=$1/hwpmu data=${HWPMU_TEST_DATA:-../shared/data} file
	local examples=(doctor cqm_top ibs_misses lbr_mispredicts iommu_rates list_24x7 read_24x7)
	add_modules "$1"
	build_targets "$programs_dir" guest_tests hwpmu-selftest "${examples[@]/#/example_}"
	mkdir -p "$guest"/{tests/guest,scripts/vm.d,tools,examples,data} "$1/run"
	cp tests/guest/{run,guest.sh,test_*} "$guest/tests/guest"
	rm "$guest"/tests/guest/test_{python,ordinary_user}.sh
	cp scripts/vm.d/harmless-messages "$guest/scripts/vm.d"
	cp -r "$1"/manual/* "$guest"
	[[ ! -d $data/catalogs ]] || cp -r "$data/catalogs" "$guest/data"
	for file in "$programs_dir"/{tests/guest/test_*,tools/hwpmu-selftest} \
		"${examples[@]/#/$programs_dir/examples/}"; do
		strip --strip-debug -o "$guest/${file#"$programs_dir"/}" "$file"
		add_libraries "$file"
	done
	add_file "$BASH" "$(command -v perf)" "$(command -v grep)"
	cat >"$1/etc/guest.sh" <<-'END'
		export HWPMU_SOURCE_DIR=/hwpmu HWPMU_BUILD_DIR=/hwpmu HWPMU_TEST_DATA=/hwpmu/data
		export HWPMU_MODULE_DIR=/modules HWPMU_VM_OUT=/tmp
		mount -t debugfs debugfs /sys/kernel/debug
		ln -s /proc/self/fd /dev/fd
		echo 3 >/proc/sys/kernel/perf_event_paranoid
		echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
	END
}
