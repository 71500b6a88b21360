"""`envfuzz-rewrite`."""

import itertools
import sys
from collections import Counter
from typing import Literal

import click

from rewriter.errors import RewriteError, RuleError

_FAILURE = 125
# Options of e9tool's, with what to do instead.
_LACKING = {
    ("-E", "--exclude"): "data is never disassembled, and `addr` can leave out a range",
    ("-A", "--action"): "use -P",
    ("-O0", "-O1", "-O2", "-O3", "-Os"): "there is one level of optimisation",
    ("-c", "--compression"): "nothing is compressed",
    ("--format",): "the output is always an ELF file",
    ("--backend", "--option", "--static-loader", "-s", "--plt", "-X", "--CFR", "-100"): (
        "it belongs to E9Patch's own back end"
    ),
    ("--shared", "--executable"): "a library is told from a program by its headers",
    ("--trap", "--trap-all"): "use -P trap",
}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keeps the order of -M and -P, which click does not."""
        for word in itertools.takewhile("--".__ne__, args):
            for names, advice in _LACKING.items():
                if word.partition("=")[0] in names:
                    raise click.UsageError(f"e9tool's {word} is not supported: {advice}", ctx)
        given = [each.name for each in self.make_parser(ctx).parse_args(list(args))[2]]
        ctx.obj = [name for name in given if name in ("matches", "patches")]
        return super().parse_args(ctx, args)


def _pair(
    order: list[str], matches: tuple[str, ...], patches: tuple[str, ...]
) -> list[tuple[list[str], list[str]]]:
    if order[0] != "matches" or order[-1] != "patches":
        raise click.UsageError("each -M needs a -P after it, and each -P an -M before it")
    values = {"matches": iter(matches), "patches": iter(patches)}
    groups = [[next(values[name]) for name in names] for _, names in itertools.groupby(order)]
    return list(zip(groups[::2], groups[1::2], strict=True))


def _say(line: str) -> None:
    """A file's name or symbols may hold escape sequences."""
    click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), err=True)


@click.command(cls=_Command, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-M", "--match", "matches", multiple=True, required=True, metavar="MATCH",
              help="Which instructions to patch. Several in a row all have to hold.")  # fmt: skip
@click.option("-P", "--patch", "patches", multiple=True, required=True, metavar="PATCH",
              help="What to do at those of the -M before it.")  # fmt: skip
@click.option("-o", "--output", "--out", default="a.out", metavar="OUT", show_default=True)
@click.option("--syntax", type=click.Choice(["att", "intel"], case_sensitive=False), default="att",
              help="Of asm, print and the order of operands.")  # fmt: skip
@click.option("--tty", is_flag=True, hidden=True, expose_value=False)
@click.argument("binary")
@click.pass_obj
def main(
    order: list[str],
    matches: tuple[str, ...],
    patches: tuple[str, ...],
    output: str,
    syntax: Literal["att", "intel"],
    binary: str,
) -> None:
    """Patch the instructions of an x86-64 program or library that match.

    \b
    A match:  jmp  call  return  asm=/xor.*/  addr=&main  mnemonic="syscall"
              section=".text"  function="main"  op[0]=rax  mem[0].access=w
              joined by and, or, not
    A patch:  [before|after|replace]  print  empty  trap  exit(N)  break
              FUNCTION(ARGUMENT, ...)@FILE.c

    \b
    Example:
      envfuzz-rewrite -M 'call and target=&malloc' -P print /usr/bin/xz -o xz.rr
    """
    from rewriter.rules.applying import apply_rules

    try:
        tally = apply_rules(binary, output, _pair(order, matches, patches), syntax=syntax)
    except (RuleError, RewriteError) as error:
        _say(f"error: {error}")
        sys.exit(click.UsageError.exit_code if isinstance(error, RuleError) else _FAILURE)
    _say(f"{output}: {tally}")
    firsts = {each.reason: each.address for each in reversed(tally.left_out)}
    for reason, count in Counter(each.reason for each in tally.left_out).items():
        _say(f"warning: {count} not patched, the first at {firsts[reason]:#x}: {reason}")
