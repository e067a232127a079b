# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # scripts/stock and the machine's file share the variables
# The arm64 platform: Debian's own kernel, unchanged, on the PMU that QEMU emulates.

debian_arch=arm64
triplet=aarch64-linux-gnu
platform_series=(6.1 6.12)
# shellcheck source=scripts/stock.d/cross.sh
source scripts/stock.d/cross.sh

# unpack_kernel FOLDER SERIES: the cloud flavour is the smallest, and the guest needs no module.
unpack_kernel() {
	unpack arm64 "$1" "linux-image-$(find_release "$2" arm64 cloud-arm64)"
	mv "$1"/root/boot/vmlinuz-* "$1/vmlinuz"
	rm -r "$1/root"
}

platform_kernel() {
	fetch_once "$stock_cache/arm64-$1" unpack_kernel "$1"
	kernel_image=$stock_cache/arm64-$1/vmlinuz
}

# QEMU counts instructions only with -icount, and exactly only with one CPU. Each takes a nanosecond.
platform_qemu() {
	qemu=(qemu-system-aarch64 -M virt -cpu "$cpu" -smp 1 -icount "shift=0,sleep=off")
	kernel_options+=" console=ttyAMA0"
}
