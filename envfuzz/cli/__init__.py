"""The commands. They parse arguments and print; each imports its work only when it runs."""

import click

from envfuzz import __version__
from envfuzz.cli.console import SETTINGS
from envfuzz.cli.fuzzing import fuzz, reset, run
from envfuzz.cli.inspecting import doctor, show
from envfuzz.cli.instrumenting import instrument
from envfuzz.cli.recording import record, replay


@click.group(
    context_settings=SETTINGS, commands=[record, replay, fuzz, run, reset, instrument, show, doctor]
)
@click.version_option(__version__, "-v", "--version", prog_name="env-fuzz")
def main() -> None:
    """Fuzz any x86-64 Linux program, with no source or harness.

    \b
    Example:
      env-fuzz record -- jq . data.json
      env-fuzz fuzz --max-time 60
      env-fuzz replay out/crash/SIGSEGV_*.patch
    """


def instrument_main() -> None:
    """`envfuzz-instrument` is `env-fuzz instrument`."""
    instrument()
