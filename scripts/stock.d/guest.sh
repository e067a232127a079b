# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/stock and the platform set the variables
# Packs a guest's files, boots it and judges what it printed.

# add_libraries PROGRAM: its loader, and the shared libraries that it needs.
add_libraries() {
	local name folder loader
	loader=$(readelf -l "$1" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
	for name in ${loader##*/} $(readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)]/\1/p'); do
		[[ ! -e $root/lib/$name ]] || continue
		for folder in "$programs_dir/libhwpmu" "$programs_dir" "${library_folders[@]}" ''; do
			[[ ! -e $folder/$name ]] || break
		done
		[[ $folder ]] || die "found no $name, which ${1##*/} needs"
		"$strip" --strip-debug -o "$root/lib/$name" "$folder/$name"
		add_libraries "$folder/$name"
	done
	if [[ $loader && ! -e $root$loader ]]; then
		mkdir -p "$root${loader%/*}"
		ln -sr "$root/lib/${loader##*/}" "$root$loader"
	fi
}

# add_file PATH...: into /opt, which is on the guest's PATH.
add_file() {
	local file
	for file in "$@"; do
		cp "$file" "$root/opt"
		! readelf -h "$file" &>/dev/null || add_libraries "$file"
	done
}

programs_of_tests() {
	local name word
	[[ ! $command ]] || echo hwpmu-selftest doctor
	for word in $(tr -cs '[:alnum:]_./-' ' ' <<<"$command"); do
		[[ $word != hwpmu && $word != python3 && ! -f tests/stock/programs/$word.c ]] || echo "$word"
	done
	for name in "${tests[@]}"; do
		header_words "$name" Programs
	done
}

libraries_of_tests() {
	local name
	for name in "${tests[@]}"; do
		header_words "$name" Libraries
	done
}

# The manual, and as a program named PAGE-N the Nth block of C of each page under "Examples:".
add_manual() {
	local name page source
	install -D -m 644 -t "$root/manual/doc" doc/*.md
	install -D -t "$root/manual/scripts" scripts/manual-block
	for name in "${tests[@]}"; do
		for page in $(header_words "$name" Examples); do
			awk -v stem="$run_dir/$page-" '/^```/ { file = $0 == "```c" ? stem (++count) ".c" : ""; next }
				file { print >file }' "doc/$page.md"
			for source in "$run_dir/$page"-*.c; do
				cc -O1 -g -Iinclude "-fdebug-prefix-map=$run_dir=/src" "$source" -o "${source%.c}" \
					-L"$programs_dir/libhwpmu" -lhwpmu
				add_file "${source%.c}"
			done
		done
	done
}

add_programs() {
	local name targets=() paths=() workloads=() has_python=false
	for name in "${tests[@]%%:*}"; do
		targets+=("stock_test_$name") paths+=("tests/stock/test_$name")
	done
	for name in $(programs_of_tests); do
		if [[ $name == hwpmu || $name == python3 ]]; then
			has_python=true
		elif [[ -f tests/stock/programs/$name.c ]]; then
			targets+=("stock_program_$name") workloads+=("$name")
		elif [[ $name == hwpmu-selftest ]]; then
			targets+=("$name") paths+=("tools/$name")
		elif [[ -f examples/$name.c ]]; then
			targets+=("example_$name") paths+=("examples/$name")
		else
			paths+=("$(PATH=$PATH:/usr/sbin command -v "$name")") || die "$name is missing"
		fi
	done
	platform_programs "${targets[@]}"
	for name in "${paths[@]}"; do
		[[ $name == /* ]] || name=$programs_dir/$name
		"$strip" --strip-debug -o "$root/opt/${name##*/}" "$name"
		add_libraries "$name"
	done
	for name in $(libraries_of_tests); do
		add_binary "${library_folders[0]}/$name" "$root/lib/$name"
	done
	for name in "${workloads[@]}"; do
		add_file "$programs_dir/tests/stock/programs/$name"
		install -D -t "$root/src" "tests/stock/programs/$name.c"
	done
	! $has_python || add_python
}

write_job() {
	local name
	printf 'export STOCK_TAGS="%s"\n' "$tags"
	printf '%s\n' "$command"
	for name in "${tests[@]}"; do
		echo "run_test test_${name/:/ }"
	done
}

write_initramfs() {
	root=$run_dir/root
	mkdir -p "$root"/{bin,dev,etc,lib,opt,proc,sys,tmp}
	add_programs
	add_manual
	add_file "${files[@]}"
	install "$busybox" "$root/bin/busybox"
	install scripts/stock.d/init "$root"
	platform_populate "$root"
	variant_populate "$root"
	write_job >"$root/job"
	chmod -R a+rX "$root"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$run_dir/initramfs.cpio"
	rm -r "$root"
}

# The kernel would find the emulator's interrupts slow, and lower its sampling limit.
boot() {
	timeout --foreground "$time_limit" "${qemu[@]}" -accel tcg,thread=single -m 1G \
		-nodefaults -nic none -display none -no-reboot -serial stdio "${qemu_options[@]}" \
		-kernel "$kernel_image" -initrd "$run_dir/initramfs.cpio" \
		-append "loglevel=1 panic=-1 oops=panic mitigations=off nowatchdog cryptomgr.notests \
rcupdate.rcu_cpu_stall_suppress=1 sysctl.kernel.perf_cpu_time_max_percent=0 $kernel_options" \
		</dev/null 2>"$run_dir/qemu.log"
}

# Boot logs some warnings of its own, so there only the grave count. Later, all but the harmless do.
kernel_warnings() {
	local log=$run_dir/kernel.log
	{
		sed '/stock: job starts/,$d' "$log" | grep -E 'WARNING:|BUG|Oops|unchecked MSR' || true
		sed '1,/stock: job starts/d' "$log" | grep -E '^<[0-4]>' || true
	} | grep -vEf scripts/vm.d/harmless-messages -f scripts/stock.d/harmless-messages || true
}

# The console is shared, so other text may come before a result on its line, or after it.
results_on_console() {
	grep -aoE 'test_[[:alnum:]_]+: [0-9]+ passed, [0-9]+ failed, [0-9]+ skipped' \
		"$run_dir/console.log" || true
}

# without_result RESULTS: the programs that crashed, or whose result other text has split.
without_result() {
	local name unclaimed=$1
	for name in "${tests[@]%%:*}"; do
		[[ $unclaimed == *"test_$name: "* ]] || echo "test_$name"
		unclaimed=${unclaimed/"test_$name: "/}
	done
}

# Adds this guest's line to the totals. A skip is a failure, and so is whatever else went wrong.
judge() {
	local console=$run_dir/console.log results name passed failed warnings status trouble=0
	grep -aE '^<[0-9]+>' "$console" >"$run_dir/kernel.log" || true
	warnings=$(kernel_warnings)
	status=$(LC_ALL=C sed -n 's/.*stock: job ended with \([0-9]*\).*/\1/p' "$console")
	if [[ $warnings ]]; then
		printf '%s the kernel logged warnings; see %s\n%s\n' "$label" "$run_dir/kernel.log" \
			"$(head -n 60 <<<"$warnings")"
		trouble=1
	elif [[ ! $status ]]; then
		tail -n 20 "$run_dir/qemu.log"
		echo "$label the guest stopped early, or ran over $time_limit s"
		trouble=1
	fi
	results=$(results_on_console)
	# A guest that stopped early is one failure, however many programs it had left.
	for name in ${status:+$(without_result "$results")}; do
		echo "$label $name gave no result; see $console"
		((++trouble))
	done
	read -r passed failed < <(awk '{ passed += $2; failed += $4 + $6 }
		END { print passed + 0, failed + 0 }' <<<"$results")
	((failed += trouble, failed)) || [[ $status == 0 ]] || failed=1
	echo "$passed $failed" >>"$totals"
	((failed == 0))
}

prepare_guest() {
	label="[$machine $series${variant:+ $variant}]"
	run_dir=$HWPMU_BUILD_DIR/stock/$machine-$series${variant:+-$variant}
	rm -rf "$run_dir"
	write_initramfs
	platform_qemu
}

run_guest() {
	local chatter='^(<[0-9]+>|stock: job |reboot: Restarting|Running suite|[0-9]+%: Checks|$)'
	boot | sed -u 's/\r//g' | tee "$run_dir/console.log" |
		sed -uE "/:[FE]:| passed, /!{/$chatter/d}; s/^/$label /" || true
	rm "$run_dir/initramfs.cpio"
	judge
}
