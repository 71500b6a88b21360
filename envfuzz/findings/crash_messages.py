"""Crash messages on stderr: failed assertions, and the reports of heap checkers."""

import re
from dataclasses import dataclass, field

_HEAP = re.compile(r"envfuzz-heap: ([\w-]+): .*")
_HEAP_SITE = re.compile(r"envfuzz-heap: (allocated|freed) at((?: 0x[0-9a-f]+)+)")
_SANITIZER = re.compile(r"(?:ERROR|WARNING): \w+Sanitizer: (?:attempting )?(data race|[\w-]+).*")
_SANITIZER_SUMMARY = re.compile(r"SUMMARY: \w+Sanitizer: (data race|[\w-]+)")
_SANITIZER_SITE = re.compile(r"(allocated|freed) by thread .* here:\n((?: +#\d+ 0x.*\n)+)")
_SANITIZER_ACCESS = re.compile(r"^(READ|WRITE) of size \d+ at (0x[0-9a-f]+)", re.MULTILINE)
_HEAP_ACCESS = re.compile(r"\b(read|write) of \d+ bytes? at (0x[0-9a-f]+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Each is looked for in the last few lines only, since earlier output may say anything.
_LAST_LINES = 6
_KINDS = {
    "smashed-stack": r"\*\*\* stack smashing detected.*",
    "buffer-overflow": r"\*\*\* buffer overflow detected.*",
    "uncaught-exception": r"(terminate called|.*terminating (due to|with) uncaught).*(\n +what.*)?",
    "assertion": r"(?i).*assert(ion)?\b.*\bfail.*",
    "heap-corruption": r"(\w+ ?\(\): (invalid|corrupted|double|unaligned|unsorted|mismatching)"
    r"|double free or corruption|corrupted (size|double-linked)).*",
    "undefined-behavior": r"(?m)^(?!panic)\S+: runtime error: .*",
    "panic": r"thread '.*panicked at.*(\n(?!note:).+)?",
}


@dataclass(frozen=True)
class CrashMessage:
    kind: str | None = None
    text: str | None = None
    access: tuple[str, int] | None = None
    sites: dict[str, list[int]] = field(default_factory=dict)
    """The return addresses at which a block was "allocated" and "freed", innermost first."""

    @property
    def was_found_later(self) -> bool:
        return "found later" in (self.text or "") and "allocated" in self.sites


def _addresses(text: str) -> list[int]:
    return [int(each, 16) for each in text.split()]


def _access(pattern: re.Pattern[str], text: str) -> tuple[str, int] | None:
    found = pattern.search(text)
    return (found[1].lower(), int(found[2], 16)) if found else None


def read_crash_message(output: bytes, was_raised: bool) -> CrashMessage:
    """`was_raised`: the program sent itself the signal, so its last line is likely the reason."""
    text = _COLOUR.sub("", output.decode(errors="backslashreplace"))
    if reports := list(_HEAP.finditer(text)):
        line, rest = reports[-1][0].removeprefix("envfuzz-heap: "), text[reports[-1].end() :]
        sites = {what: _addresses(where) for what, where in _HEAP_SITE.findall(rest)}
        return CrashMessage(reports[-1][1], line, _access(_HEAP_ACCESS, line), sites)
    if not was_raised:
        return CrashMessage()
    if reports := list(_SANITIZER.finditer(text)):
        rest = text[reports[-1].end() :]
        # It prints the address before each return address.
        sites = {
            what: [each + 1 for each in _addresses(" ".join(re.findall(r"#\d+ (0x\w+)", where)))]
            for what, where in _SANITIZER_SITE.findall(rest)
        }
        kind = (_SANITIZER_SUMMARY.search(rest) or reports[-1])[1].replace(" ", "-")
        return CrashMessage(kind, reports[-1][0], _access(_SANITIZER_ACCESS, rest), sites)
    lines = [line[-1000:] for line in text.split("\n") if line.strip()][-_LAST_LINES:]
    matches = [
        (found.end(), kind, found[0])
        for kind, pattern in _KINDS.items()
        for found in re.finditer(pattern, "\n".join(lines))
    ]
    if matches:
        _, kind, words = max(matches, key=lambda match: match[0])
        return CrashMessage(kind, words)
    return CrashMessage(text=lines[-1] if lines else None)
