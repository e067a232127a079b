# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # scripts/stock and the machine's file share the variables
# The POWER platform: a tiny kernel whose hv-24x7 driver calls tests/stock/model/power.

debian_arch=ppc64el
triplet=powerpc64le-linux-gnu
platform_series=("$newest_series")
# shellcheck source=scripts/stock.d/cross.sh
source scripts/stock.d/cross.sh

platform_kernel() {
	local hooks="-Dplpar_hcall_norets=model_hcall -Dpapr_sysparm_get=model_sysparm"
	linux_make_options+=(ARCH=powerpc "CROSS_COMPILE=$triplet-" CFLAGS_hv-{24x7,common}".o=$hooks")
	fetch_source "$1"
	build_linux "power-$1${variant:+-$variant}" "$PWD/tests/stock/model/power" vmlinux \
		scripts/stock.d/{tiny,power}.config "${extra_configs[@]}"
}

# The guest's time advances with its instructions, so a busy host changes no result.
platform_qemu() {
	qemu=(qemu-system-ppc64 -M "pseries,x-vof=on" -cpu "$cpu" -smp 1 -vga none
		-icount "shift=4,sleep=off")
	kernel_options+=" console=hvc0"
}
