"""Words and numbers for the user. Messages go through `logging`, so a caller can route them."""

import itertools
import logging

log = logging.getLogger("envfuzz")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def printable(text: str) -> str:
    """Escapes what a terminal would act on, since paths and arguments are the subject's."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def duration(seconds: float) -> str:
    """In its two largest units."""
    whole = int(seconds)
    for (large, size), (small, part) in itertools.pairwise(_UNITS):
        if whole >= size:
            return f"{whole // size} {large} {whole % size // part:02} {small}"
    return f"{whole} s"


def amount(number: float) -> str:
    """Exact below a million."""
    for suffix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if number >= size:
            return f"{number / size:.1f} {suffix}"
    return f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("sh") else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def share(part: float, whole: float) -> str:
    """Never 0% of something that did happen."""
    percent = 100 * part / whole if whole else 0
    return "<1%" if 0 < percent < 1 else f"{percent:.0f}%"
