"""Instrument the programs of /usr/bin, and compare each with the original and with objdump."""

import argparse
import re
import stat
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench.isolation import require_root, run_isolated
from rewriter import Rewrite, RewriteError, count_edges, hook_syscalls

_OPTIONS = ("--version", "--help")
_TIMEOUT = 10
_NOT_RUN = re.compile(r"kill|shutdown|reboot|halt|poweroff|systemctl|loginctl|^snice$|^wall$")
_LINE = re.compile(rb"^ *([0-9a-f]+):\t([0-9a-f ]+)\t", re.MULTILINE)
_FWAIT, _LOCK = 0x9B, 0xF0


def programs(folder: Path, largest: int) -> list[Path]:
    """Set-user-ID programs are left out, since their copies would run with other rights."""
    found = []
    for path in sorted(folder.iterdir()):
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_mode & (stat.S_ISUID | stat.S_ISGID):
            continue
        with path.open("rb") as stream:
            is_elf = stream.read(4) == b"\x7fELF"
        if is_elf and status.st_size <= largest and not _NOT_RUN.search(path.name):
            found.append(path)
    return found


def boundary_disagreements(rewrite: Rewrite) -> tuple[int, list[int]]:
    """How many instructions the rewriter knows, and those that objdump delimits otherwise."""
    command = ["objdump", "-d", "-z", "--insn-width=16", str(rewrite.path)]
    listing = subprocess.run(command, capture_output=True, check=True).stdout
    sizes = {}
    for address, data in _LINE.findall(listing):
        at, size = int(address, 16), len(data.split())
        # objdump shows `fwait` and the x87 instruction after it as one.
        if size > 1 and int(data[:2], 16) == _FWAIT:
            sizes[at] = 1
            at, size = at + 1, size - 1
        sizes[at] = size
        # glibc jumps over the `lock` prefix while it has one thread.
        if int(data[:2], 16) == _LOCK:
            sizes[at + 1] = size - 1
    ours = {instruction.address: instruction.size for instruction in rewrite.instructions()}
    return len(ours), [address for address, size in ours.items() if sizes.get(address) != size]


def compare(program: Path, instrumented: Path) -> str:
    verdict = "no repeatable output"
    for option in _OPTIONS:
        command = [str(program), option]
        expected = run_isolated(command, {}, _TIMEOUT)
        if expected.status is None:
            continue
        if run_isolated(command, {program: instrumented}, _TIMEOUT) == expected:
            verdict = "same"
        elif all(run_isolated(command, {}, _TIMEOUT) == expected for _ in range(4)):
            return "DIFFERENT"
    return verdict


def check(program: Path, scratch: Path, totals: Counter[str]) -> str:
    try:
        rewrite = Rewrite(program)
        count_edges(rewrite)
        hook_syscalls(rewrite)
        report = rewrite.write(scratch / "instrumented")
    except RewriteError as error:
        totals["refused"] += 1
        return f"refused: {error.cause}"
    count, disagreements = boundary_disagreements(rewrite)
    verdict = compare(program, scratch / "instrumented")
    totals.update({verdict: 1, "hooks wanted": report.wanted, "hooks placed": report.placed})
    totals.update({"instructions": count, "unlike objdump": len(disagreements)})
    line = f"{verdict}, {report.placed} of {report.wanted} placed"
    if disagreements:
        line += f", {len(disagreements)} unlike objdump from {disagreements[0]:#x}"
    return line


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path, help="default: all of /usr/bin")
    parser.add_argument("--largest", type=float, default=4, metavar="MB", help="default: 4")
    arguments = parser.parse_args()
    require_root()
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for program in arguments.programs or programs(Path("/usr/bin"), arguments.largest * 2**20):
            print(f"{program.name}: {check(program, Path(scratch), totals)}", flush=True)
    print(", ".join(f"{name}: {count}" for name, count in totals.items()))
    return 1 if totals["DIFFERENT"] else 0


if __name__ == "__main__":
    sys.exit(main())
