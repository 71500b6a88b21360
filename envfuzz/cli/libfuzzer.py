"""`libfuzzer`."""

import re
from pathlib import Path

import click
from click.core import ParameterSource

from envfuzz.caller import Caller
from envfuzz.cli.console import WORD, command, cpu_option

_PARTS = {"archive": "libenvfuzz-driver.a", "source": "driver.c", "bazel": ""}


class _WithLibFuzzerFlags(click.Command):
    """click would take -only_ascii=1 for -o, so it gets to parse our own options only."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            name: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for name in option.opts
        }
        ours, theirs, rest = [], [], iter(args)
        for argument in rest:
            if argument == "-ignore_remaining_args=1":
                theirs += [argument, *rest]
            elif re.sub(r"^(--.*?)=.*", r"\1", argument) not in takes_value:
                theirs.append(argument)
            elif takes_value.get(argument) and (value := next(rest, None)) is not None:
                ours += [argument, value]
            else:
                ours.append(argument)
        return super().parse_args(ctx, [*ours, "--", *theirs] if theirs else ours)


def _with_libfuzzer_flags(plain: click.Command) -> click.Command:
    return _WithLibFuzzerFlags(
        plain.name, plain.context_settings, plain.callback, plain.params, plain.help
    )


@_with_libfuzzer_flags
@command()
@click.option(
    "--print",
    "part",
    type=click.Choice(list(_PARTS)),
    help="Print the path of the driver's archive, its source or its Bazel module.",
)
@cpu_option
@click.argument("arguments", nargs=-1, type=WORD, metavar="HARNESS [-flag=value...] [CORPUS...]")
def libfuzzer(caller: Caller, out: Path, part: str | None, arguments: tuple[str, ...]) -> int:
    """Fuzz LLVMFuzzerTestOneInput, with libFuzzer's conventions.

    HARNESS is a shared object, or an executable linked with libFuzzer or with our driver.
    -help=1 lists the flags. The recording is temporary unless --out is given.

    \b
    Example:
      cc -O2 harness.c $(env-fuzz libfuzzer --print archive) -o harness
      env-fuzz libfuzzer ./harness -max_total_time=60 corpus/
    """
    from envfuzz.engine import NATIVE
    from envfuzz.integrations.libfuzzer.flags import describe_flags, parse

    context = click.get_current_context()
    try:
        line = parse(arguments)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if part:
        print(NATIVE / "driver" / _PARTS[part])
        return 0
    if line.flags.help:
        click.echo("\n".join([context.get_usage(), "", *describe_flags()]), err=True)
        return 0
    if not line.paths:
        raise click.UsageError("Missing argument 'HARNESS'.")
    from envfuzz.integrations.libfuzzer.modes import run_command_line

    is_kept = context.get_parameter_source("out") != ParameterSource.DEFAULT
    return run_command_line(caller, line, out if is_kept else None)
