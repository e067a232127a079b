# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/stock and the platform set the variables
# Puts Python, the package and the hwpmu command into a guest.

# Those parts of the standard library that may be shared objects, and need no large library.
python_extensions=(_contextvars _json _typing mmap resource termios)

add_binary() {
	"$strip" --strip-debug -o "$2" "$1"
	add_libraries "$1"
}

add_python() {
	local builder version bytecode home name file
	platform_python
	builder=$(<"$programs_dir/python/interpreter")
	version=$("$builder" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
	bytecode=$HWPMU_BUILD_DIR/stock/$version home=$root/usr/lib/$version
	"$builder" scripts/stock.d/pack_python.py bindings/python/hwpmu "$bytecode"
	mkdir -p "$root"/usr/{bin,lib}
	cp -r "$bytecode" "$home"
	mkdir "$home/lib-dynload"
	add_binary "$python_prefix/bin/$version" "$root/usr/bin/python3"
	add_binary "$programs_dir"/python/hwpmu/_native.*so "$home/hwpmu/_native.so"
	for name in "${python_extensions[@]}"; do
		for file in "$python_prefix/lib/$version/lib-dynload/$name".*.so; do
			[[ ! -e $file ]] || add_binary "$file" "$home/lib-dynload/$name.so"
		done
	done
	ln -s /usr/bin/python3 "$root/opt"
	cat >"$root/opt/hwpmu" <<-'END'
		#!/usr/bin/python3
		import sys
		from hwpmu.cli import main
		sys.exit(main())
	END
	chmod +x "$root/opt/hwpmu"
}
