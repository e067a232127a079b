# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # scripts/stock and the machine's file share the variables
# The x86 platform: a tiny kernel with tests/stock/model inside, and this machine's own programs.

platform_series=(6.1 6.12 "$newest_series")

platform_kernel() {
	fetch_source "$1"
	locked "linux-$1" python3 scripts/stock.d/hook_x86.py "$linux_source" tests/stock/model/hooks.h
	build_linux "x86-$1${variant:+-$variant}" "$PWD/tests/stock/model" arch/x86/boot/bzImage \
		scripts/stock.d/{tiny,x86}.config "${extra_configs[@]}"
}

platform_programs() {
	programs_dir=$HWPMU_BUILD_DIR
	library_folders=(/usr/lib/x86_64-linux-gnu)
	strip="strip"
	busybox=$(command -v busybox)
	[[ -e $programs_dir/tests/stock ]] || configure_in "$programs_dir" -DHWPMU_BUILD_TESTS=ON
	build_targets "$programs_dir" "$@"
}

platform_python() {
	[[ -e $programs_dir/python/interpreter ]] ||
		configure_in "$programs_dir" -DHWPMU_BUILD_PYTHON=ON -DPython_EXECUTABLE=/usr/bin/python3
	build_targets "$programs_dir" hwpmu_python
	python_prefix=$("$(<"$programs_dir/python/interpreter")" -c 'import sys; print(sys.base_prefix)')
}

# The guest's time advances with its instructions, so a busy host changes no result.
# Without ACPI only one CPU of each socket boots.
platform_qemu() {
	qemu=(qemu-system-x86_64 -M pc -cpu "$cpu,check=off,hypervisor=off"
		-smp "${cpus:-2},sockets=${cpus:-2}" -icount "shift=2,sleep=off")
	kernel_options+=" console=ttyS0 no_timer_check tsc=reliable tsc_early_khz=1000000"
}
