"""Applying rules to a file."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from rewriter.errors import RuleError
from rewriter.instruction import Flow, Instruction
from rewriter.report import LeftOut
from rewriter.rewrite import Rewrite
from rewriter.rules.calls import Calls
from rewriter.rules.matches import parse_match
from rewriter.rules.patches import Call, Patch, parse_patch
from rewriter.rules.subject import Subject
from rewriter.x86.assembly import Code, assemble

# None of these instructions changes the flags.
_PRINT = """
    lea rsp, [rsp - 128]
    push rax; push rcx; push rdx; push rsi; push rdi; push r11
    lea rsi, [rip + $text]
    movzx edx, byte ptr [rsi]
    lea rsi, [rsi + 1]
    mov edi, 2
    mov eax, 1
    syscall
    pop r11; pop rdi; pop rsi; pop rdx; pop rcx; pop rax
    lea rsp, [rsp + 128]
"""
_NEVER_FALL_THROUGH = (Flow.JUMP, Flow.JUMP_INDIRECT, Flow.RETURN, Flow.STOP)


@dataclass(frozen=True)
class Tally:
    matched: int
    """Instructions, each counted once."""
    left_out: tuple[LeftOut, ...]
    """One entry for each of them that lacks a patch."""

    @property
    def patched(self) -> int:
        return self.matched - len(self.left_out)

    def __str__(self) -> str:
        return f"{self.matched} matched, {self.patched} patched"


def apply_rules(
    binary: str | PathLike[str],
    output: str | PathLike[str],
    rules: Sequence[tuple[str | Sequence[str], str | Sequence[str]]],
    *,
    syntax: Literal["att", "intel"] = "att",
) -> Tally:
    """Writes a patched copy. A rule is a match and a patch, as for `envfuzz-rewrite`.

    Either may be a list: all of the matches have to hold, and each of the patches is applied.
    """
    if os.path.realpath(output) == os.path.realpath(binary):
        raise RuleError(f"the output would replace {binary}")
    subject = Subject(Rewrite(binary), syntax == "intel")
    parsed = [
        (
            [parse_match(subject, each) for each in _as_list(matches)],
            [parse_patch(subject, each) for each in _as_list(patches)],
        )
        for matches, patches in rules
    ]
    with tempfile.TemporaryDirectory(prefix="rewriter-") as scratch:
        patcher = _Patcher(subject, Calls(subject.rewrite, Path(scratch)))
        makers = [[patcher.maker(each) for each in patches] for _, patches in parsed]
    for (matches, patches), own_makers in zip(parsed, makers, strict=True):
        sites = subject.instructions
        for match in matches:
            sites = list(filter(match, sites))
        for patch, make in zip(patches, own_makers, strict=True):
            patcher.attach(patch, make, sites)
    return patcher.write(Path(output))


def _as_list(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


class _Patcher:
    def __init__(self, subject: Subject, calls: Calls) -> None:
        self._subject, self._rewrite, self._calls = subject, subject.rewrite, calls
        self._matched: dict[int, Instruction] = {}
        self._replaced: set[int] = set()
        self._reasons: dict[int, str] = {}

    def maker(self, patch: Patch) -> Callable[[Instruction], Code]:
        action = patch.action
        if isinstance(action, Call):
            function = self._calls.function(action)
            return lambda site: self._calls.code(action, function, site)
        if isinstance(action, int):
            return lambda site: assemble(f"mov edi, {action}; mov eax, 231; syscall")
        if action == "break":
            return lambda site: assemble("jmp $end", end=site.address + site.size)
        if action == "print":
            return self._print
        return lambda site: assemble("int3" if action == "trap" else "")

    def _print(self, site: Instruction) -> Code:
        line = f"{self._subject.text(site)}\n".encode()
        return assemble(_PRINT, text=self._rewrite.constant(bytes([len(line)]) + line))

    def attach(
        self, patch: Patch, make: Callable[[Instruction], Code], sites: list[Instruction]
    ) -> None:
        attach = getattr(self._rewrite, patch.position)
        for site in sites:
            self._matched[site.address] = site
            if patch.position == "instead" and site.address in self._replaced:
                raise RuleError(f"two patches replace the instruction at {site.address:#x}")
            if patch.position == "instead":
                self._replaced.add(site.address)
            if patch.position == "after" and site.flow in _NEVER_FALL_THROUGH:
                self._reasons[site.address] = "nothing runs after it"
            elif patch.breaks and not self._rewrite._add_landing(site.address + site.size):
                self._reasons[site.address] = "no instruction follows it, for `break` to go to"
            else:
                attach(site, make(site))

    def write(self, output: Path) -> Tally:
        report = self._rewrite.write(output, needed=self._calls.finish())
        for each in report.left_out:
            # The hooks of an endbr64 are on the next instruction.
            addresses = (each.address, each.address - 4)
            sites = [self._matched[at] for at in addresses if at in self._matched]
            self._reasons |= {
                site.address: each.reason
                for site in sites
                if site.address == each.address or site.flow == Flow.ENDBR
            }
        left_out = tuple(LeftOut(*each) for each in sorted(self._reasons.items()))
        return Tally(len(self._matched), left_out)
