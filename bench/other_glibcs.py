"""Patch the libc and loader of other glibc versions, and run the syscall tests' subjects on them.

Each argument is a system root with glibc's development files, from debootstrap or from
conda-forge's sysroot_linux-64. Unwinding needs a libgcc_s.so.1 that works with that glibc: where
the machine's is too new, copy conda-forge's in beside the root's libc.so.6.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rewriter import instrument

_SUBJECTS = Path(__file__).parent.parent / "tests" / "rewriter" / "programs"
_HOOKED = ("hooked.c", "handler.S", "awkward_syscalls.S")
_LIBC, _LOADER = "libc.so.6", "ld-linux-x86-64.so.2"
_ANSWERED = re.compile(r" 4242$", re.MULTILINE)


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, timeout=120)


def build(root: Path, libraries: Path, sources: tuple[str, ...], program: Path) -> Path:
    paths = [_SUBJECTS / source for source in sources]
    search = [f"--sysroot={root}", f"-B{libraries}", f"-B{root}/usr/lib64", f"-L{libraries}"]
    output("gcc", "-O2", "-fexceptions", *search, *paths, "-pthread", "-o", program)
    return program


def check(root: Path, edges: bool, scratch: Path) -> bool:
    libraries = next(
        folder
        for folder in (root / "usr/lib/x86_64-linux-gnu", root / "lib64")
        if (folder / _LIBC).exists()
    )
    line = output(libraries / _LOADER, libraries / _LIBC).splitlines()[0].partition(", by")[0]
    is_sound = True
    for name in (_LIBC, _LOADER, "libpthread.so.0"):
        report = instrument(libraries / name, scratch / name, syscalls=True, edges=edges)
        if not edges:
            sites = output("objdump", "-d", libraries / name).count("\tsyscall")
            line += f"\n  {name}: {report.placed} of objdump's {sites} sites"
            is_sound &= report.placed == sites

    plain = (libraries / _LOADER, "--library-path", libraries)
    patched = (scratch / _LOADER, "--library-path", f"{scratch}:{libraries}")
    cancel = build(root, libraries, ("cancel.c",), scratch / "cancel")
    is_sound &= output(*patched, cancel) == output(*plain, cancel) == "cleaned up\n"

    hooked = build(root, libraries, _HOOKED, scratch / "hooked")
    instrument(hooked, scratch / "hooked.rr", syscalls=True, edges=edges)
    expected, found = output(*plain, hooked), output(*patched, scratch / "hooked.rr")
    is_sound &= len(_ANSWERED.findall(found)) == 6 and found.endswith("passed_on 2\n")
    is_sound &= expected.splitlines()[7:9] == found.splitlines()[7:9]
    print(f"{line}\n  {'with' if edges else 'without'} counters: {'ok' if is_sound else 'FAILED'}")
    return is_sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path)
    results = []
    for root in parser.parse_args().roots:
        for edges in (False, True):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(check(root.resolve(), edges, Path(scratch)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
