"""The commands. They parse arguments and print; each imports its work only when it runs."""

import importlib
import pkgutil

import click

from envfuzz import __version__
from envfuzz.cli.console import SETTINGS
from envfuzz.cli.instrumenting import instrument


def _commands() -> list[click.Command]:
    """Those of every module here that is named for an activity, such as `recording`."""
    names = (each.name for each in pkgutil.iter_modules(__path__) if each.name.endswith("ing"))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    members = (member for module in modules for member in vars(module).values())
    return [member for member in members if isinstance(member, click.Command)]


@click.group(context_settings=SETTINGS, commands=_commands())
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
