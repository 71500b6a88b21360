"""Reading a patch, such as `after count(addr, rax)@counter.c`."""

from typing import NamedTuple

from rewriter.rules.arguments import Maker, parse_argument
from rewriter.rules.subject import Subject
from rewriter.rules.tokens import Tokens

ARGUMENT_LIMIT = 8
_BUILT_IN = ("empty", "break", "trap", "print")


class Call(NamedTuple):
    function: str
    file: str
    arguments: list[Maker]
    outcome: str
    """What a result other than 0 does: "break", "goto", or nothing."""


class Patch(NamedTuple):
    position: str
    """The name of the method of `Rewrite` that attaches it."""
    action: str | int | Call
    """A built-in patch, a status to exit with, or a call."""

    @property
    def breaks(self) -> bool:
        action = self.action
        return (action.outcome if isinstance(action, Call) else action) == "break"


def parse_patch(subject: Subject, source: str) -> Patch:
    tokens = Tokens("patch", source)
    is_position = tokens.peek(1) != "("
    position = is_position and tokens.accept("before", "after", "replace", "instead")
    position = "instead" if position == "replace" else position or "before"
    patch = Patch(position, _action(subject, tokens, position == "after"))
    tokens.finish()
    return patch


def _action(subject: Subject, tokens: Tokens, is_after: bool) -> str | int | Call:
    if tokens.peek(1) != "(" and (name := tokens.accept(*_BUILT_IN)):
        return name
    is_conditional = bool(tokens.accept("if"))
    name = tokens.take("name", "a patch")
    if name == "exit" and not tokens.peek(3).startswith("@"):
        tokens.expect("(")
        if not 0 <= (status := tokens.number()) <= 255:
            tokens.fail("an exit status is from 0 to 255")
        tokens.expect(")")
        return status
    if name in ("plugin", "signal") and not tokens.peek(3).startswith("@"):
        tokens.refuse(f"{name}(…)")
    if tokens.accept("<"):
        if (convention := tokens.take("name", "`clean`")) != "clean":
            tokens.refuse(f"the ABI <{convention}>")
        tokens.expect(">")
    if tokens.peek() != "(" and tokens.kind != "file":
        tokens.fail(f"{name} is none of {', '.join(_BUILT_IN)}, exit(N) and FUNCTION(…)@FILE")
    arguments = _arguments(subject, tokens, is_after) if tokens.accept("(") else []
    file = tokens.take("file", "@FILE")[1:].strip().strip('"')
    outcome = tokens.accept("break", "goto") if is_conditional else ""
    if is_conditional and not outcome:
        tokens.fail_for("`break` or `goto`")
    return Call(name, file, arguments, outcome)


def _arguments(subject: Subject, tokens: Tokens, is_after: bool) -> list[Maker]:
    found: list[Maker] = []
    while not tokens.accept(")"):
        if found:
            tokens.expect(",")
        found.append(parse_argument(subject, tokens, is_after))
    if len(found) > ARGUMENT_LIMIT:
        tokens.fail(f"a call has at most {ARGUMENT_LIMIT} arguments")
    return found
