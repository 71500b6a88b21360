"""Help and shell completion."""

import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from driver import ENV_FUZZ

from envfuzz.cli import main

DOCS = "".join(path.read_text() for path in (Path(__file__).parents[2] / "docs").glob("*.md"))


@pytest.mark.parametrize("name", main.commands)
def test_help_has_an_example(name):
    shown = CliRunner().invoke(main, [name, "--help"]).output
    assert f"env-fuzz {name}" in shown.partition("Example")[2]


@pytest.mark.parametrize("name", main.commands)
def test_manual_has_every_option(name):
    for parameter in main.commands[name].params:
        spellings = [each for each in parameter.opts if each.startswith("-")]
        assert not spellings or any(each in DOCS for each in spellings), spellings


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rec", "record"),
        ("fuzz --snap", "--snapshot"),
        ("fuzz --snapshot f", "fork"),
        ("replay cr", "compopt -o default"),
        ("record ./pro", "compopt -o default"),
        ("fuzz --dict wo", "compopt -o default"),
    ],
)
def test_bash_completes(line, offered):
    script = f"""eval "$(_ENV_FUZZ_COMPLETE=bash_source env-fuzz)"
        compopt() {{ echo compopt "$@"; }}
        COMP_WORDS=(env-fuzz {line}) COMP_CWORD={len(line.split())}
        _env_fuzz_completion env-fuzz
        echo "${{COMPREPLY[@]}}" """
    environment = os.environ | {"PATH": f"{Path(ENV_FUZZ).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == offered
