#!/usr/bin/env python3
"""hook_x86.py TREE HEADER: makes a Linux source tree ask the model before it asks the CPU.

The drivers stay as they are. A second run changes nothing.
"""

import re
import sys
from pathlib import Path

MARK = "/* hwpmu model */"
INCLUDE = "#include <asm/hwpmu_hooks.h>"
FLAGS = "-DHWPMU_HOOKS -Wno-declaration-after-statement"


class Tree:
    """Holds the edits back until all have found their place."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.edited: dict[str, str] = {}

    def text(self, path: str) -> str:
        if path in self.edited:
            return self.edited[path]
        file = self.root / path
        return file.read_text() if file.exists() else ""

    def replace(self, path: str, pattern: str, replacement: str) -> None:
        self.edited[path], count = re.subn(pattern, replacement, self.text(path), count=1)
        if not count:
            sys.exit(f"{self.root / path} has nothing like {pattern}; the hooks need mending")

    def append(self, path: str, line: str) -> None:
        if line not in self.text(path):
            self.edited[path] = f"{self.text(path)}{line}\n"

    def include_hooks(self, path: str) -> None:
        if INCLUDE not in self.text(path):
            self.replace(path, r"#include <(asm|linux)/.*>\n", rf"\g<0>{INCLUDE}\n")

    def enter(self, path: str, function: str, code: str) -> None:
        """Puts code at the start of a function."""
        self.include_hooks(path)
        if code not in self.text(path):
            head = rf"\b{function}\([^(){{;]*\)\n(#endif\n)?\{{\n"
            self.replace(path, head, rf"\g<0>\t{code} {MARK}\n")

    def save(self) -> None:
        for path, text in self.edited.items():
            file = self.root / path
            if not file.exists() or file.read_text() != text:
                file.write_text(text)


def hook_registers(tree: Tree) -> None:
    path = "arch/x86/include/asm/msr.h"
    whole_values = "__wrmsrq(" in tree.text(path)
    value = "val" if whole_values else "(u64)high << 32 | low"
    succeed = "*p = v, 0" if whole_values else "*err = 0, v"
    read = "{{ u64 v = 0; if (hook_{}, &v)) return {}; }}"
    tree.enter(path, "__rdmsr", read.format("read_msr(msr", "v"))
    tree.enter(path, "native_read_msr_safe", read.format("read_msr(msr", succeed))
    tree.enter(path, "native_read_pmc", read.format("rdpmc(counter", "v"))
    tree.enter(path, "__wrmsrq?", f"if (hook_write_msr(msr, {value})) return;")
    tree.enter(path, "native_write_msr_safe", f"if (hook_write_msr(msr, {value})) return 0;")


def hook_cpuid(tree: Tree) -> None:
    homes = [f"arch/x86/include/asm/{name}.h" for name in ("processor", "cpuid", "cpuid/api")]
    path = next((home for home in homes if "void native_cpuid(" in tree.text(home)), homes[-1])
    tree.enter(path, "native_cpuid", "if (hook_cpuid(eax, ebx, ecx, edx)) return;")


def yield_during_cpu_start(tree: Tree) -> None:
    """The emulator runs one CPU at a time, and never leaves one that spins without a pause."""
    path = "arch/x86/kernel/smpboot.c"
    if "cpu_initialized_mask" in tree.text(path) and MARK not in tree.text(path):
        for _ in range(2):
            tree.replace(path, r"\t\t\tschedule\(\);\n", f"\t\t\tcpu_relax(); schedule(); {MARK}\n")


def hook_traps(tree: Tree) -> None:
    tree.enter("arch/x86/kernel/traps.c", "handle_invalid_op", "if (hook_opcode(regs)) return;")
    path = "arch/x86/kernel/nmi.c"
    tree.include_hooks(path)
    if "hook_nmi_regs" not in tree.text(path):
        tree.replace(path, r"\(NMI_LOCAL, regs\)", "(NMI_LOCAL, hook_nmi_regs(regs))")


def hook_build(tree: Tree) -> None:
    # Only these, which keeps the hooks out of the boot stub and the vDSO.
    for folder in ("arch/x86/kernel", "arch/x86/events", "fs/resctrl"):
        if tree.text(f"{folder}/Makefile"):
            tree.append(f"{folder}/Makefile", f"subdir-ccflags-y += {FLAGS}")
    for name in ("msr", "msr-smp"):
        tree.append("arch/x86/lib/Makefile", f"CFLAGS_{name}.o += {FLAGS}")
    # The model stands in for the IOMMU's own driver, under its PMU driver.
    tree.append("arch/x86/events/amd/Makefile", "obj-y += iommu.o # hwpmu model")
    # /proc/PID/io without the network stack, and mediated PMUs without KVM.
    for option in ("TASK_XACCT", "TASK_IO_ACCOUNTING", "GUEST_PERF_EVENTS"):
        tree.append("arch/x86/Kconfig", f"\nconfig {option}\n\tdef_bool y")
    if "config PERF_GUEST_MEDIATED_PMU" in tree.text("init/Kconfig"):
        tree.append("arch/x86/Kconfig", "\nconfig PERF_GUEST_MEDIATED_PMU\n\tdef_bool y")


def main() -> None:
    tree = Tree(Path(sys.argv[1]))
    tree.edited["arch/x86/include/asm/hwpmu_hooks.h"] = Path(sys.argv[2]).read_text()
    for hook in (hook_registers, hook_cpuid, hook_traps, yield_during_cpu_start, hook_build):
        hook(tree)
    tree.save()


if __name__ == "__main__":
    main()
