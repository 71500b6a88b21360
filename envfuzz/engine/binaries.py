"""The ELF objects of a recording: their headers, and their overlays in a plan."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.engine.cache import cache_folder
from envfuzz.engine.plan import Plan
from envfuzz.messages import log
from rewriter.elf.image import PT_INTERP, PT_LOAD, ForeignFileError, Image
from rewriter.elf.linking import exported_values
from rewriter.errors import RewriteError
from rewriter.overlay import Overlay, RegionKind, cached_overlays

_C_LIBRARY = re.compile(
    r"(ld-linux.*|ld-musl.*|(ld|lib(c|m|mvec|dl|rt|pthread|util|anl|resolv|nsl|nss_\w+|gcc_s"
    r"|stdc\+\+|c\+\+|c\+\+abi|[almt]san|ubsan|envfuzz(-\w+)?))(-[\d.]+)?\.so.*)"
)
SYSTEM_LIBRARIES = ("/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/")
# Of the system's libraries, this much code gets coverage by default. Rewriting and scanning the
# hundred libraries of a desktop program would cost more than it finds.
_SYSTEM_CODE_BUDGET = 6 << 20
# Counters of different objects never share a block of the coverage scan.
_COUNTER_ALIGNMENT = 128
_MACHINES = {3: "x86", 8: "MIPS", 20: "PowerPC", 21: "PowerPC", 22: "S/390", 40: "ARM"}
_MACHINES |= {62: "x32", 183: "ARM", 243: "RISC-V", 258: "LoongArch"}


class NotAProgramError(Exception):
    """`str()` says what the file is instead."""


def read_elf(path: Path) -> Image:
    """Checks only what the kernel needs to load it."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                raise NotAProgramError(
                    "it is neither an ELF program nor a script that starts with #!"
                )
            image = Image.mapped(path, file)
        image.require_segments(PT_LOAD, PT_INTERP)
    except ForeignFileError as error:
        raise NotAProgramError(
            f"it is a {error.bits}-bit {_MACHINES.get(error.machine, 'foreign')} program, "
            "and env-fuzz runs x86-64 programs only"
        ) from None
    except RewriteError as error:
        raise NotAProgramError(error.cause) from None
    return image


def is_c_library(path: str) -> bool:
    """Whether it belongs to the C or C++ runtime, where a fault shows but seldom has its cause."""
    return bool(_C_LIBRARY.fullmatch(Path(path).name)) or "/gconv/" in path


def usually_covered(locations: Mapping[str, Path], programs: Collection[str]) -> list[str]:
    """The programs, their own libraries, and the system's in the order of loading, which is nearest
    first. The C library is left out: every input takes new paths through it."""
    covered, budget = [], _SYSTEM_CODE_BUDGET
    for path, location in locations.items():
        elf = read_elf(location)
        if path in programs:
            covered.append(path)
        elif is_c_library(path) or not elf.code_size or ".so" not in Path(path).name:
            continue
        elif not path.startswith(SYSTEM_LIBRARIES):
            covered.append(path)
        elif elf.code_size <= budget:
            covered.append(path)
            budget -= elf.code_size
    return covered


@dataclass(frozen=True)
class Wanted:
    path: str
    syscalls: bool
    edges: bool
    fd: int = -1
    location: Path | None = None
    """Where to read it, if not at `path`."""
    accesses: bool = False
    marks: bool = False
    interposed: tuple[tuple[str, int], ...] = ()
    """The functions that are to lead to the runtime, each with its kind."""
    label: str = ""
    """Its name in a schedule, if there can be one."""

    @property
    def has_counters(self) -> bool:
        """Checks always come with counters, so that one rewrite serves campaign and replay."""
        return self.edges or self.accesses

    @property
    def file(self) -> Path:
        return self.location or Path(self.path)


def add_binaries(
    caller: Caller, plan: Plan, wanted: Sequence[Wanted]
) -> dict[str, tuple[int, bytes]]:
    """Lists the objects in the plan with their overlays, rewriting those not yet cached.

    Returns, for each with marks, where they start and what they stand for.
    """
    rewritten = [each for each in wanted if each.syscalls or each.has_counters or each.marks]
    # Patching libc is quick, and a message would mix with the program's own stderr.
    level = (
        logging.INFO if any(each.has_counters or each.marks for each in wanted) else logging.DEBUG
    )
    results = cached_overlays(
        [
            (each.file, each.syscalls, each.has_counters, each.accesses, each.marks)
            for each in rewritten
        ],
        cache=cache_folder(caller),
        progress=lambda path: log.log(level, f"instrumenting {path}"),
    )
    overlays = dict(zip(rewritten, results, strict=True))
    rows, counters, marks, mark_count = [], 0, {}, 0
    for each in wanted:
        overlay = overlays.get(each)
        fields: layout.BinaryFields = {
            "path": plan.add_string(each.path),
            "fd": each.fd,
            "first_counter": counters,
        }
        fields["is_c_library"] = is_c_library(each.path)
        fields["has_checks"] = each.accesses and not each.edges and not each.syscalls
        if kinds := dict(each.interposed):
            symbols = [
                layout.Interposed.pack(place=place, value=value, kind=kinds[name])
                for name, place, value in exported_values(read_elf(each.file), kinds)
            ]
            fields |= {"interposed": plan.add_all(symbols), "interposed_count": len(symbols)}
        for code in (
            read_elf(each.file).code[:1]
            if kinds or each.label or isinstance(overlay, Overlay)
            else ()
        ):
            fields |= {"code_offset": code.offset, "code_address": code.address}
        if each.label:
            fields["label"] = plan.add_string(each.label)
        if isinstance(overlay, Overlay):
            # What the loader does is over before a schedule begins, or differs from run to run.
            if each.label and not Path(each.path).name.startswith("ld-linux"):
                sites = overlay.preemption_sites
                fields["preemption_sites"] = plan.add(sites)
                fields["preemption_site_count"] = len(sites) // layout.PreemptionSite.size
            comparisons = overlay.comparisons if each.edges else b""
            fields["comparisons"] = plan.add(comparisons)
            fields["copies"] = plan.add(overlay.copies if each.edges else b"")
            fields["comparison_count"] = len(comparisons) // 4
            fields |= _add_regions(plan, overlay, each.has_counters or bool(overlay.marks))
            if overlay.marks:
                fields |= {"has_marks": True, "first_counter": mark_count}
                marks[each.path] = mark_count, overlay.marks
                mark_count += len(overlay.marks) + -len(overlay.marks) % layout.PAGE
            sizes = (r.size for r in overlay.regions if r.kind == RegionKind.COUNTERS)
            counters += sum(sizes) if each.edges else 0
            counters += -counters % _COUNTER_ALIGNMENT
        elif overlay:
            log.warning(f"{overlay}; going on without that")
        rows.append(layout.Binary.pack(**fields))
    plan.fields |= {
        "binaries": plan.add_all(rows),
        "binary_count": len(rows),
        "counter_count": counters,
    }
    return marks


def _add_regions(plan: Plan, overlay: Overlay, with_counters: bool) -> layout.BinaryFields:
    content = overlay.path.read_bytes()
    rows = []
    for region in sorted(overlay.regions, key=lambda region: region.kind):
        offset = 0
        if region.kind in (RegionKind.TEXT, RegionKind.CODE, RegionKind.TRAPS):
            pages = content[region.offset : region.offset + region.size]
            offset = plan.add(pages + bytes(-len(pages) % layout.PAGE), layout.PAGE)
            offset -= layout.PLAN_ADDRESS
        if with_counters or region.kind != RegionKind.COUNTERS:
            rows.append(
                layout.Region.pack(
                    kind=region.kind,
                    address=region.address,
                    size=region.size,
                    offset=offset,
                    source_offset=region.source_offset,
                )
            )
    return {"regions": plan.add_all(rows), "region_count": len(rows)}
