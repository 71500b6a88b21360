"""The commands. They parse arguments and print; each imports its work only when it runs."""

import importlib
import pkgutil

import click

from envfuzz import __version__
from envfuzz.cli.console import SETTINGS


def _commands() -> list[click.Command]:
    """Each module here holds the command of its name. `handover` is for libenvfuzz.so alone."""
    names = (each.name for each in pkgutil.iter_modules(__path__) if not each.ispkg)
    modules = {n: importlib.import_module(f"{__name__}.{n}") for n in names if n != "handover"}
    return [getattr(module, name) for name, module in modules.items()]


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
    main.commands["instrument"]()
