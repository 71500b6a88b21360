"""What a rule can ask about the file, and about the place of an instruction in it."""

import bisect
from functools import cached_property
from typing import NamedTuple

from rewriter.elf.symbols import readable
from rewriter.instruction import Flow, Instruction
from rewriter.rewrite import Rewrite
from rewriter.rules.tokens import Tokens
from rewriter.x86.operands import Address, Operand, Word, att_text, details

RIP = Word("rip")


class Span(NamedTuple):
    """A section, a function or a basic block."""

    address: int
    size: int
    names: tuple[str, ...] = ()


def _span_at(spans: list[Span], address: int) -> Span | None:
    index = bisect.bisect(spans, (address + 1,)) - 1
    return spans[index] if index >= 0 and address < sum(spans[index][:2]) else None


class Subject:
    def __init__(self, rewrite: Rewrite, is_intel: bool) -> None:
        self.rewrite, self._is_intel = rewrite, is_intel

    @cached_property
    def instructions(self) -> list[Instruction]:
        return list(self.rewrite.instructions())

    @cached_property
    def _starts(self) -> list[int]:
        return [each.address for each in self.instructions]

    @cached_property
    def _sections(self) -> list[Span]:
        sections = (each for each in self.rewrite.sections() if each.name != ".tbss")
        return sorted(Span(address, size, (name,)) for name, address, size in sections)

    @cached_property
    def _functions(self) -> list[Span]:
        aliases: dict[int, list[str]] = {}
        for name, address, _, kind in self.rewrite.symbols():
            if kind == "function":
                aliases.setdefault(address, []).extend([name, readable(name)])
        return [
            Span(address, size, (*filter(None, [name]), *aliases.get(address, [])))
            for name, address, size in self.rewrite.functions()
            if size
        ]

    @cached_property
    def _blocks(self) -> list[Span]:
        return [Span(each.address, each.end - each.address) for each in self.rewrite.blocks()]

    @cached_property
    def _imported(self) -> dict[int, int]:
        """What stands for each import as a target, by its word in the GOT."""
        return {got: plt or got for _, got, plt in self.rewrite.imports() if got}

    def section(self, site: Instruction) -> Span | None:
        return _span_at(self._sections, site.address)

    def function(self, site: Instruction) -> Span | None:
        return _span_at(self._functions, site.address)

    def block(self, site: Instruction) -> Span | None:
        return _span_at(self._blocks, site.address)

    def count(self, span: Span) -> int:
        """Of its instructions."""
        start, end = span.address, span.address + span.size
        return bisect.bisect_left(self._starts, end) - bisect.bisect_left(self._starts, start)

    def neighbour(self, site: Instruction, distance: int) -> Instruction | None:
        index = bisect.bisect_left(self._starts, site.address) + distance
        return self.instructions[index] if 0 <= index < len(self._starts) else None

    def text(self, site: Instruction) -> str:
        if self._is_intel:
            return f"{site.mnemonic} {site.operands}".strip()
        return att_text(site.data, site.address)

    def operands(self, site: Instruction) -> tuple[Operand, ...]:
        found = details(site.data).operands
        if site.target is not None and found:
            return (found[0]._replace(value=site.target),)
        return found[::-1] if self._is_intel else found

    def target(self, site: Instruction) -> int | None:
        """Also of a call or jump straight through the GOT, as with -fno-plt."""
        if site.flow not in (Flow.CALL_INDIRECT, Flow.JUMP_INDIRECT):
            return site.target
        value = self.operands(site)[0].value
        if isinstance(value, Address) and value.base == RIP:
            return self._imported.get(site.address + site.size + value.disp)
        return None

    def named_address(self, tokens: Tokens) -> int:
        """Reads a name and an optional offset. A function's stub in the PLT is the last choice."""
        name = tokens.string() if tokens.kind == "string" else tokens.take("name", "a name")
        rewrite = self.rewrite
        found = (
            {each.address for each in rewrite.symbols() if each.name == name}
            or {each.address for each in rewrite.sections() if each.name == name}
            or {each.address for each in self._functions if name in each.names}
            or {self._imported[got] for own, got, _ in rewrite.imports() if own == name and got}
        )
        if not found:
            tokens.fail(f"{rewrite.path} has no symbol, section or import named {name}")
        if len(found) > 1:
            places = ", ".join(map(hex, sorted(found)))
            tokens.fail(f"{rewrite.path} has several symbols named {name}, at {places}")
        if sign := tokens.accept("+", "-"):
            return found.pop() + int(f"{sign}1") * tokens.number()
        return found.pop() + (tokens.number() if tokens.peek().startswith("-") else 0)
