"""The code that has been attached to instructions, by listing offset."""

from dataclasses import dataclass, field

from rewriter.report import LeftOut
from rewriter.x86.assembly import Code

Attached = dict[int, list[Code]]


@dataclass
class Hooks:
    before: Attached = field(default_factory=dict)
    instead: Attached = field(default_factory=dict)
    after: Attached = field(default_factory=dict)
    taken: Attached = field(default_factory=dict)
    chained: list[tuple[int, int]] = field(default_factory=list)
    may_trap: set[int] = field(default_factory=set)
    declined: list[LeftOut] = field(default_factory=list)

    def tables(self) -> tuple[Attached, ...]:
        return self.before, self.instead, self.after, self.taken

    def count(self, at: int) -> int:
        return sum(len(table.get(at, ())) for table in self.tables())
