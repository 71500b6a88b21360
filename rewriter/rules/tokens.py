"""Cutting a match or a patch into tokens, and reading the constants that both may hold."""

import re
from typing import NoReturn

from rewriter.errors import RuleError
from rewriter.x86.operands import NIL, REGISTERS, Address, Word

_TOKEN = re.compile(
    r"""\s*(?: (?P<address>mem(?:8|16|32|64)<[^>]*>)
      | (?P<number>-?\d\w*)
      | (?P<name>%?[A-Za-z_.][\w.$]*)
      | (?P<string>"(?:\\.|[^"\\])*")
      | (?P<pattern>/(?:\\.|[^/\\])*/)
      | (?P<file>@\s*(?:"[^"]*"|\S+))
      | (?P<sign>[=!<>]=|&&|\|\||[-+=<>!&,(){}\[\]])
      | (?P<other>\S))""",
    re.VERBOSE,
)
_ADDRESS = re.compile(
    r"mem(\d+)<(?:%(\w+):)?(-?\w+)?(?:\((?:%(\w+))?(?:,%(\w+)(?:,([1248]))?)?\))?>"
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Tokens:
    def __init__(self, what: str, source: str) -> None:
        """`what` is "match" or "patch"."""
        self._what, self._source = what, source
        found = _TOKEN.finditer(source)
        self._left = [(str(each.lastgroup), each[0].strip()) for each in found][::-1]

    @property
    def kind(self) -> str:
        """Of the next token."""
        return self._left[-1][0] if self._left else "end"

    def peek(self, ahead: int = 0) -> str:
        return self._left[-1 - ahead][1] if ahead < len(self._left) else ""

    def accept(self, *texts: str) -> str:
        """Takes the next token if it is one of these."""
        return self._left.pop()[1] if self.peek() in texts else ""

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.fail_for(f"`{text}`")

    def take(self, kind: str, wanted: str) -> str:
        if self.kind != kind:
            self.fail_for(wanted)
        return self._left.pop()[1]

    def finish(self) -> None:
        if self._left:
            self.fail_for("the end")

    def fail(self, cause: str) -> NoReturn:
        raise RuleError(f"in the {self._what} {self._source!r}: {cause}")

    def fail_for(self, wanted: str) -> NoReturn:
        self.fail(f"expected {wanted}, and found {repr(self.peek()) if self._left else 'the end'}")

    def refuse(self, form: str) -> NoReturn:
        self.fail(f"{form} is not supported")

    def number(self) -> int:
        return self._number(self.take("number", "a number"))

    def _number(self, text: str) -> int:
        if not re.fullmatch(r"-?(0[xX][0-9a-fA-F]{1,16}|[0-9]{1,19})", text):
            self.fail(f"{text} is not a number of 64 bits")
        return int(text, 16 if "x" in text.lower() else 10)

    def index(self) -> int:
        self.expect("[")
        number = self.number()
        self.expect("]")
        return number

    def string(self) -> str:
        text = self.take("string", "a string")[1:-1]
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)

    def pattern(self) -> re.Pattern[str]:
        text = self.take("pattern", "a regular expression")
        try:
            return re.compile(text[1:-1])
        except re.error as error:
            self.fail(f"{text} is not a regular expression: {error.msg}")

    def address(self) -> Address:
        text = self.take("address", "a memory operand")
        if not (found := _ADDRESS.fullmatch(text.replace(" ", ""))):
            self.fail(f"{text} is not a memory operand, such as mem64<0x8(%rsp,%rax,8)>")
        segment, base, index = (Word(name) if name else NIL for name in found.group(2, 4, 5))
        if unknown := {segment, base, index} - {NIL, *REGISTERS}:
            self.fail(f"there is no register {min(unknown).name}")
        displacement = self._number(found[3] or "0")
        return Address(int(found[1]) // 8, segment, displacement, base, index, int(found[6] or 1))
