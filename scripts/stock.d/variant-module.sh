# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # scripts/stock and the platform share the variables
# A kernel with KASAN and lockdep, and hwpmu's modules built so that they too ask the model.

tags+=" module"
extra_configs=(scripts/stock.d/module.config)
# Every Zen has this leaf about its caches. The emulator answers it, but does not announce it.
[[ " $tags " != *" amd "* ]] || kernel_options+=" setcpuid=topoext"

# KASAN checks the modules, and the kernel's code that handles their memory. Checking the rest
# would only slow the build and the guest.
checked_folders="kernel kernel/events kernel/time lib fs/kernfs fs/sysfs fs/debugfs drivers/base"
export KASAN_SANITIZE="\$(if \$(KBUILD_EXTMOD)\$(filter $checked_folders,\$(obj)),,n)"

# build_hooked_modules: sets module_dir.
build_hooked_modules() {
	module_dir=$HWPMU_BUILD_DIR/modules/${linux_objects##*/}
	# What a module needs of the kernel's build: its list of exports, and a linker script.
	[[ -f $linux_objects/Module.symvers && -f $linux_objects/scripts/module.lds ]] ||
		locked "${linux_objects##*/}" linux_make modules
	kernel/build-in "$module_dir" "$linux_objects" -s -j"${HWPMU_JOBS:-$(nproc)}" \
		KCFLAGS="-Werror -DHWPMU_HOOKS" HWPMU_TEST_MODULE=m ||
		die "the modules do not build for $linux_objects"
}

# add_modules ROOT
add_modules() {
	build_hooked_modules
	mkdir -p "$1/modules/test"
	cp "$module_dir"/*.ko "$1/modules"
	cp "$module_dir"/test/*.ko "$1/modules/test"
}

variant_populate() {
	add_modules "$1"
}
