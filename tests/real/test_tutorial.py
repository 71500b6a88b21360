"""docs/tutorial.md, typed into a shell."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, require
from findings.handmade import triage

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def follow(*titles):
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## )", TUTORIAL.read_text(), re.M | re.S))
    blocks = [b for title in titles for b in re.findall(r"```sh\n(.*?)```", sections[title], re.S)]
    assert len(blocks) == len(titles)
    environment = os.environ | {"PATH": f"{Path(ENV_FUZZ).parent}:{os.environ['PATH']}"}
    command = ["sh", "-ec", "".join(blocks)]
    result = subprocess.run(
        command, env=environment, input="", capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    assert "error: " not in result.stderr
    return result.stdout


@pytest.mark.sweep
def test_tutorial(scratch):
    require("jq")
    require("gdb")
    if "found one" in follow("Record", "Fuzz"):
        shown = follow("Verify", "Triage", "Minimise", "Debug", "Export")
        assert ".patch: confirmed" in shown
        assert "backtrace:" in shown
        assert "Program received signal" in shown
        assert re.search(r"exit status 13\d", shown)
    follow("Report")
    assert "data.json" in Path("out/report.html").read_text()


@pytest.mark.sweep
def test_server_gives_a_confirmed_finding_in_two_commands(scratch):
    require("dnsmasq")
    require("dig")
    assert follow("Server") == "192.0.2.7\nfound one\n"
    assert triage()[0]["native"] == "confirmed"
