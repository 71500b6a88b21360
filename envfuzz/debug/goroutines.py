"""Go's runtime reports errors on the thread's system stack. This finds the goroutine behind it."""

from typing import NamedTuple

from envfuzz.debug.inspection import Inspection
from envfuzz.debug.places import Place

_SWITCHES = ("runtime.systemstack", "runtime.morestack")
# In struct g, as words. Its saved context begins with the stack pointer, and has the frame pointer
# at one of two places, by the version of Go.
_LOW, _HIGH, _THREAD, _SP, _PC, _SELF, _BPS = 0, 1, 6, 7, 8, 9, (13, 12)
# The thread's goroutine is among the first words of struct m.
_THREAD_WORDS = 48


class Context(NamedTuple):
    pc: int
    sp: int
    bp: int


def switches_stacks(place: Place | None) -> bool:
    symbol = place.module.symbols.at(place.address) if place else None
    return bool(symbol and symbol.name.removesuffix(".abi0") in _SWITCHES)


def goroutine_context(inspection: Inspection, system: int) -> Context | None:
    """`system` is the struct g of the system stack, which Go keeps in r14."""

    def words(address: int, count: int) -> list[int]:
        return [inspection.word((address + 8 * i) % 2**64) or 0 for i in range(count)]

    thread = words(system, _THREAD + 1)[_THREAD]
    for candidate in words(thread, _THREAD_WORDS):
        if candidate == system or words(candidate + 8 * _THREAD, 1) != [thread]:
            continue
        g = words(candidate, max(_BPS) + 1)
        stack = range(g[_LOW], g[_HIGH])
        if g[_SELF] == candidate and g[_SP] in stack:
            return Context(g[_PC], g[_SP], next((g[at] for at in _BPS if g[at] in stack), 0))
    return None
