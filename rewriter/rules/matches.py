"""Turning a match, such as `call and target == &malloc`, into a predicate."""

import operator
import re
from collections.abc import Callable
from typing import Any

from rewriter.instruction import Instruction
from rewriter.rules.attributes import Type, Value, read_attribute
from rewriter.rules.subject import Subject
from rewriter.rules.tokens import Tokens
from rewriter.x86.operands import NIL, REGISTERS, Word

Predicate = Callable[[Instruction], bool]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WORDS = {*REGISTERS, NIL, *map(Word, ["imm", "reg", "mem", "r", "w", "rw"])}
_ONE_KIND = [{"number", "operand"}, {"word", "operand"}, {"text", "pattern"}, {"set"}]
_DEEPEST = 100


def parse_match(subject: Subject, source: str) -> Predicate:
    tokens = Tokens("match", source)
    predicate = _Parser(subject, tokens).either(0)
    tokens.finish()
    return predicate


def _constant(type: Type, value: object) -> Value:
    return Value(type, lambda site: value)


def _is_equal(left: Any, right: Any) -> bool:
    """A pattern has to match the whole of a text."""
    if isinstance(left, re.Pattern):
        left, right = right, left
    if isinstance(right, re.Pattern):
        return any(map(right.fullmatch, left))
    return not set(left).isdisjoint(right) if type(left) is tuple else bool(left == right)


def _is_in(left: Any, right: frozenset[Any]) -> bool:
    if isinstance(left, frozenset):
        return left <= right
    return any(_is_equal(left, each) for each in right) if type(left) is tuple else left in right


class _Parser:
    def __init__(self, subject: Subject, tokens: Tokens) -> None:
        self._subject, self._tokens = subject, tokens

    def either(self, depth: int) -> Predicate:
        parts = [self._both(depth)]
        while self._tokens.accept("or", "||"):
            parts.append(self._both(depth))
        return (lambda site: any(part(site) for part in parts)) if parts[1:] else parts[0]

    def _both(self, depth: int) -> Predicate:
        parts = [self._test(depth)]
        while self._tokens.accept("and", "&&"):
            parts.append(self._test(depth))
        return (lambda site: all(part(site) for part in parts)) if parts[1:] else parts[0]

    def _test(self, depth: int) -> Predicate:
        tokens = self._tokens
        if depth > _DEEPEST:
            tokens.fail(f"it is nested more than {_DEEPEST} deep")
        if tokens.accept("not", "!"):
            inner = self._test(depth + 1)
            return lambda site: not inner(site)
        if tokens.accept("("):
            inner = self.either(depth + 1)
            tokens.expect(")")
            return inner
        if tokens.accept("defined"):
            tokens.expect("(")
            get = self._value(None).get
            tokens.expect(")")
            return lambda site: get(site) is not None
        left = self._value(None)
        if sign := tokens.accept("=", "==", "!=", "in", *_ORDERS):
            return self._comparison(left, sign)
        if left.type not in ("number", "operand"):
            tokens.fail_for("a comparison")
        return lambda site: left.get(site) not in (None, 0)

    def _comparison(self, left: Value, sign: str) -> Predicate:
        tokens, compare = self._tokens, _is_equal
        right = self._value(left.type)
        if sign in ("=", "==") and tokens.peek() == ",":
            sign, right = "in", self._set(left.type, [right])
        types = {left.type, right.type}
        if sign == "in":
            is_sound, compare = right.type == "set" and left.type != "pattern", _is_in
        elif sign in _ORDERS:
            is_sound = types <= {"number", "operand"}
        else:
            is_sound = any(types <= kind for kind in _ONE_KIND) and types != {"pattern"}
        if not is_sound:
            tokens.fail(f"`{sign}` cannot compare a value of type {left.type} with a {right.type}")

        def holds(site: Instruction) -> bool:
            if (a := left.get(site)) is None or (b := right.get(site)) is None:
                return False
            if sign in _ORDERS:
                return isinstance(a, int) and isinstance(b, int) and _ORDERS[sign](a, b)
            return compare(a, b) != (sign == "!=")

        return holds

    def _set(self, wanted: Type | None, members: list[Value]) -> Value:
        while self._tokens.accept(","):
            members.append(self._value(wanted))
        has_texts = {each.type in ("text", "pattern") for each in members}
        if has_texts != {wanted == "text"} or any(each.type == "set" for each in members):
            self._tokens.fail("a set has a member of the wrong type")
        return Value("set", lambda site: frozenset(each.get(site) for each in members) - {None})

    def _value(self, wanted: Type | None) -> Value:
        """`wanted` is the type of what it is compared with."""
        tokens = self._tokens
        if tokens.accept("&"):
            return _constant("number", self._subject.named_address(tokens))
        if tokens.accept("{"):
            members = self._set(wanted, [self._value(wanted)])
            tokens.expect("}")
            return members
        if tokens.accept("-"):
            return _constant("word", Word("-"))
        match tokens.kind:
            case "number":
                return _constant("number", tokens.number())
            case "string":
                return _constant("text", (tokens.string(),))
            case "pattern":
                return _constant("pattern", tokens.pattern())
            case "address":
                return _constant("operand", tokens.address())
        name = tokens.take("name", "an attribute or a value")
        if wanted == "text" and tokens.peek() != "[":
            named = read_attribute(self._subject, tokens, name)
            return named if named and named.type == "text" else _constant("text", (name,))
        if attribute := read_attribute(self._subject, tokens, name):
            return attribute
        if (word := Word(name.removeprefix("%"))) in _WORDS:
            return _constant("word", word)
        hint = f"; the address of a symbol is &{name}" * (wanted == "number")
        tokens.fail(f"no attribute or register is named {name}{hint}")
