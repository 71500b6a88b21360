"""The ELF objects of a recording: who they are, and their overlays in a plan."""

import hashlib
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz import layout
from envfuzz.cache import cache_folder
from envfuzz.elf import read_elf
from envfuzz.errors import BadFileError
from envfuzz.messages import log
from envfuzz.plan import Plan
from rewriter.overlay import Overlay, RegionKind, cached_overlays

PACKED_FOLDER = "binaries"

_C_LIBRARY = re.compile(
    r"(ld-linux.*|ld-musl.*|(ld|lib(c|m|mvec|dl|rt|pthread|util|anl|resolv|nsl|nss_\w+|gcc_s"
    r"|stdc\+\+|c\+\+|c\+\+abi|[almt]san|ubsan|envfuzz(-\w+)?))(-[\d.]+)?\.so.*)"
)
# Counters of different objects never share a block of the coverage scan.
_COUNTER_ALIGNMENT = 128


@dataclass(frozen=True)
class Binary:
    path: str
    sha256: str
    hooked: bool
    """Its syscall sites were patched when it was recorded."""
    packed: Path | None = None
    """The copy that `pack` made. The manifest does not store this."""

    @property
    def location(self) -> Path:
        """Where to read it on this machine. `path` is only its name in the recording."""
        return self.packed or Path(self.path)

    def place_in(self, out: Path) -> Path:
        """Where `pack` puts it. The copies mirror the recorded paths, like a sysroot."""
        return out / PACKED_FOLDER / os.path.normpath(f"/{self.path}").lstrip("/")

    def open(self) -> int:
        """A read-only descriptor of the very file that was recorded."""
        try:
            with self.location.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == self.sha256:
                    return os.dup(file.fileno())
        except OSError as error:
            raise BadFileError(f"the recording needs {self.location}: {error.strerror}") from None
        if self.packed:
            raise BadFileError(f"{self.packed} is not the file that was recorded: pack again")
        raise BadFileError(f"{self.path} has changed since it was recorded: record again")


def identify(path: str, hooked: bool) -> Binary:
    try:
        with open(path, "rb") as file:
            return Binary(path, hashlib.file_digest(file, "sha256").hexdigest(), hooked)
    except OSError as error:
        log.warning(f"replay will need {path}, which cannot be read now: {error.strerror}")
        return Binary(path, "", hooked)


def is_c_library(path: str) -> bool:
    """Whether it belongs to the C or C++ runtime, where faults show but are seldom at home."""
    return bool(_C_LIBRARY.fullmatch(Path(path).name)) or "/gconv/" in path


@dataclass(frozen=True)
class Wanted:
    path: str
    syscalls: bool
    edges: bool
    fd: int = -1
    comparisons: bytes = b""
    location: Path | None = None
    """Where to read it, if not at `path`."""
    accesses: bool = False

    @property
    def has_counters(self) -> bool:
        """Checks always come with counters, so that one rewrite serves campaign and replay."""
        return self.edges or self.accesses

    @property
    def file(self) -> Path:
        return self.location or Path(self.path)


def add_binaries(plan: Plan, wanted: Sequence[Wanted]) -> None:
    """Lists the objects in the plan with their overlays, rewriting those not yet cached."""
    rewritten = [each for each in wanted if each.syscalls or each.has_counters]
    # Patching libc is quick, and a message would mix with the program's own stderr.
    level = logging.INFO if any(each.has_counters for each in wanted) else logging.DEBUG
    results = cached_overlays(
        [(each.file, each.syscalls, each.has_counters, each.accesses) for each in rewritten],
        cache=cache_folder(),
        progress=lambda path: log.log(level, f"instrumenting {path}"),
    )
    overlays = dict(zip(rewritten, results, strict=True))
    rows, counters = [], 0
    for each in wanted:
        overlay = overlays.get(each)
        fields = {"path": plan.add_string(each.path), "fd": each.fd, "first_counter": counters}
        fields["is_c_library"] = is_c_library(each.path)
        fields["has_checks"] = each.accesses and not each.edges and not each.syscalls
        fields["comparisons"] = plan.add(each.comparisons)
        fields["comparison_count"] = len(each.comparisons) // 4
        if isinstance(overlay, Overlay):
            elf = read_elf(each.file)
            fields |= {"code_offset": elf.code_offset, "code_address": elf.code_address}
            fields |= _add_regions(plan, overlay, each.has_counters)
            sizes = (r.size for r in overlay.regions if r.kind == RegionKind.COUNTERS)
            counters += sum(sizes) if each.edges else 0
            counters += -counters % _COUNTER_ALIGNMENT
        elif overlay:
            log.warning(f"{overlay}; going on without that")
        rows.append(layout.structs["binary"].pack(**fields))
    plan.fields |= {
        "binaries": plan.add_all(rows),
        "binary_count": len(rows),
        "counter_count": counters,
    }


def _add_regions(plan: Plan, overlay: Overlay, with_counters: bool) -> dict[str, int]:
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
                layout.structs["region"].pack(
                    kind=region.kind,
                    address=region.address,
                    size=region.size,
                    offset=offset,
                    source_offset=region.source_offset,
                )
            )
    return {"regions": plan.add_all(rows), "region_count": len(rows)}
