#!/bin/bash
# The examples on the module's pages give what the pages say.
set -euo pipefail
# shellcheck source=tests/guest/guest.sh
source "$(dirname "$0")/guest.sh"

# block PAGE TEXT: the lines of the page's block that has this text
block() {
	awk -v text="$2" '
		/^```/ { if (index(lines, text)) printf "%s", lines; inside = !inside; lines = ""; next }
		inside { lines = lines $0 "\n" }' "$HWPMU_SOURCE_DIR/doc/$1"
}

sim_load stock_names=1

session=$(block module.md 'cat error')
answer=$(sed -n 's/^# //p' <<<"$session" | bash 2>/dev/null)
expect_equal "a bad script" "$answer" "${session##*$'\n'}"

counts=$(block module-cqm.md 'echo fill' | sed 's|^\./dev vm ||' | bash 2>&1)
expect_text occupancy "$counts" '^ *64,?000 Bytes +hwpmu_cqm/llc_occupancy/'

# The emulator's second lasts longer than one.
counts=$(block module-24x7.md 'perf stat' | grep -v '^insmod' | bash 2>&1)
expect_text "24x7" "$counts" '^ *[0-9]{1,2},?[0-9]{3},?[0-9]{3} +hv_24x7/SIM_MEMORY_READS'
