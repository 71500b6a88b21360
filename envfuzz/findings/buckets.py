"""Deduplication: deciding whether two stacks show the same fault."""

import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from envfuzz.debug.inspection import Inspection
from envfuzz.debug.instructions import calls_stub, never_returns
from envfuzz.debug.places import Place
from envfuzz.debug.unwinding import Frame
from rewriter.elf.symbols import readable

# The innermost frames count by line or instruction, and one more by function.
_EXACT_FRAMES = 2
# raise and its helpers, in a static program that has no symbols.
_FRAMES_BEFORE_ABORT = 4
_LEAST_RECURSIONS = 8
_STACK_SIZE_LIMIT = 256 << 20
# What compiled code calls by itself, with no call in its source.
_ENTRIES = ("__asan_", "__ubsan_", "__msan_", "__tsan_", "_gfortran", "caml")
_RUNTIME_FILE = re.compile(r"lib(\w{1,2}san\.so|clang_rt|gfortran\.so|std-\w+\.so|go\.so|gnat-)")
_RUNTIME = re.compile(
    r"(runtime|syscall|internal/[\w/]+|runtime/internal/\w+)\.|gosave_systemstack|_?_?rust_"
    r"|_gfortrani?_|caml_|camlStdlib"
)
_RUST_HASH = re.compile(r"17h[0-9a-f]{16}E")
_RUST_RUNTIME = re.compile(r"<?&?(std|core|alloc|__rustc|panic_\w+)::|<[^:]+ as (std|core|alloc)::")
_STATIC_C_LIBRARY = re.compile(
    r"_[^Z]|_ZN?K?(St|10__cxxabiv1|9__gnu_cxx)|(abort|raise|pthread_kill|bcopy|bzero"
    r"|(raw|w)?mem(r?chr|cmp|p?cpy|mem|move|set)|(m|c|re)alloc|c?free|malloc_\w+|\w+_chunk"
    r"|(str|stp|wcs)(n?(case)?cmp|[nl]?cat|r?chr(nul)?|[nl]?cpy|c?spn|n?dup|n?len|pbrk|str)"
    r"|v?(f|d|s|sn|as)?printf|printf_core|f?puts|fwrite|fread|fgets)(\.|$)"
)


@dataclass(frozen=True)
class Signature:
    sort: str
    sites: tuple[str, ...]
    smashed: str | None = None
    """The function whose return address was overwritten. `sites` then ends there, or is empty
    if the fault came only as it returned."""

    @property
    def id(self) -> str:
        text = ascii((self.sort, self.sites, self.smashed))
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    @property
    def vagueness(self) -> int:
        """A smashed stack is best shown at the write that smashes it, and worst at the return."""
        return 2 if not self.sites else 1 if self.smashed is None else 0

    def joins(self, bucket: Sequence["Signature"]) -> bool:
        """A fault at a return does not join two different writes into one bucket."""
        telling = [each for each in bucket if each.sites]
        return any(map(self._matches, telling if self.sites and telling else bucket))

    def _matches(self, other: "Signature") -> bool:
        short, long = sorted((self, other), key=lambda s: (len(s.sites), s.smashed is None))
        if short.smashed is None or short.sort != long.sort:
            return short == long
        if not short.sites:
            return short.smashed == long.smashed
        return long.sites[: len(short.sites)] == short.sites


def _is_runtimes(name: str) -> bool:
    """Of the runtime of a language other than C and C++."""
    if name.startswith("_R") or _RUST_HASH.search(name):
        return bool(_RUST_RUNTIME.match(readable(name)))
    return bool(_RUNTIME.match(name))


def is_library(place: Place | None) -> bool:
    """Whether it is in libc, a runtime or a checker, where a fault seldom has its cause."""
    if not place or place.module.is_c_library or _RUNTIME_FILE.match(place.module.name):
        return True
    symbol = place.module.symbols.at(place.address)
    is_static_c = place.module.is_static and symbol and _STATIC_C_LIBRARY.match(symbol.name)
    return bool(is_static_c) or _is_linked_in_runtime(place)


def _is_linked_in_runtime(place: Place) -> bool:
    if not (symbol := place.module.symbols.at(place.address)):
        return False
    return symbol.extent.start in place.module.sanitizer_functions or _is_runtimes(symbol.name)


def _is_checker(place: Place) -> bool:
    is_loaded = place.module.is_heap_checker or _RUNTIME_FILE.match(place.module.name)
    return bool(is_loaded) or _is_linked_in_runtime(place)


def without_checker(frames: Sequence[Frame]) -> Sequence[Frame]:
    """From the function that the program called, or from the program's own load or store."""
    inner = itertools.takewhile(is_library, (frame.place for frame in frames))
    for depth, place in reversed(list(enumerate(inner))):
        if place and _is_checker(place):
            symbol = place.module.exports.at(place.address)
            was_called = symbol and not symbol.name.startswith(_ENTRIES)
            return frames[depth + (not was_called) :] or frames
    return frames


def own_places(places: Sequence[Place | None]) -> list[Place]:
    first, caller, *_ = *places, None, None
    # Without symbols: all that a static program calls through a stub is mem* and str*.
    if (
        first
        and caller
        and caller.module.is_static
        and calls_stub(caller.module, caller.address + 1)
    ):
        places = places[1:]
    library = {place: is_library(place) for place in set(places)}
    return [place for place in places if place and not library[place]]


def _without_recursion(places: Sequence[Place]) -> list[Place]:
    """A function's innermost frame, and then the caller of its outermost."""
    starts = {place: place.function_start for place in set(places)}
    outermost = {starts[place]: depth for depth, place in enumerate(places)}
    kept, depth = [], 0
    while depth < len(places):
        kept.append(places[depth])
        depth = outermost[starts[places[depth]]] + 1
    return kept


def signature_of(
    sort: str, places: Sequence[Place | None], was_raised: bool = False, is_broken: bool = False
) -> Signature:
    own = _without_recursion(own_places(places))
    if not own:
        known = [str(place.function_start) for place in places if place]
        return Signature(sort, tuple(known[-_EXACT_FRAMES - 1 :]) or ("nowhere",))
    exact = _EXACT_FRAMES + (_messengers(own) if was_raised else 0)
    sites = [place.site for place in own[:exact]]
    if is_broken and len(own) <= exact + 1:
        return Signature(sort, tuple(sites), str(own[-1].function_start))
    return Signature(sort, (*sites, *(str(p.function_start) for p in own[exact : exact + 1])))


def _messengers(own: Sequence[Place]) -> int:
    """How many frames only report the error, as die() does. They are compared in addition."""
    start = 0
    if own[0].module.is_static and not own[0].module.symbols.at(own[0].address):
        ends = [never_returns(place.function_start) for place in own[:_FRAMES_BEFORE_ABORT]]
        start = ends.index(True) if any(ends) else 0
    elif len(own) > 1 and own[0].module is own[1].module and ".so" in own[0].module.name:
        # GLib's abort wrapper can return, for tests, but its caller cannot.
        start = not never_returns(own[0].function_start) and never_returns(own[1].function_start)
    depth = start
    while depth < len(own) and never_returns(own[depth].function_start):
        depth += 1
    return depth


def smashed_at_return(place: Place | None) -> Signature:
    return Signature("fault", (), str(place.function_start) if place else "unknown")


def overflow_signature(frames: Sequence[Frame], inspection: Inspection) -> Signature | None:
    """By the function through which the recursion was entered. None if there is no recursion."""
    counts = Counter((frame.pc, frame.place) for frame in frames)
    recurring = [each for each, count in counts.items() if count >= _LEAST_RECURSIONS]
    own = [(pc, place) for pc, place in recurring if not is_library(place)] or recurring
    if not own:
        return None
    memory = inspection.read(frames[-1].sp - 8, _STACK_SIZE_LIMIT)
    order = {place: depth for depth, (_, place, *_) in enumerate(frames)}
    _, place = max(
        own, key=lambda each: (memory.rfind(each[0].to_bytes(8, "little")), order[each[1]])
    )
    return Signature("stack-overflow", (str(place.function_start) if place else "nowhere",))
