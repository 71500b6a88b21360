"""CPython's own tests of the system calls, run wholly in the model. -rP shows the counts."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from driver import env_fuzz, require, swept

pytestmark = pytest.mark.usefixtures("scratch")

MODULES = ["os", "posix", "select", "poll", "epoll", "fcntl", "mmap", "socket"]
RUNNER = Path(__file__).with_name("cpython_runner.py")
LIBRARY = Path("/usr/lib/python3.11")


def outcomes(output):
    return dict(re.findall(r"^@ (\S+) (\w+)$", output.decode(errors="replace"), re.M))


def in_the_model(command):
    """A test that ends the run gets the reason as its outcome, and a new run goes on after it."""
    env_fuzz("record", "--include", LIBRARY, "--include", RUNNER, command[0], "-c", "pass")
    found, errors, last = {}, "", []
    while "end" not in found:
        result = env_fuzz("emulate", *command, *last, status=None, timeout=600)
        errors += (result.stdout + result.stderr).decode(errors="replace")
        found |= outcomes(result.stdout)
        last = [name for name, outcome in found.items() if outcome == "started"]
        assert last or "end" in found, errors
        for name in last:
            call = re.search(rb"inconclusive: the program called (\w+)", result.stderr)
            found[name] = call[1].decode() if call else "failed"
    return found, errors


def compare(module):
    """The outcomes in the model of the tests that pass on Linux."""
    if not (LIBRARY / "test/test_os.py").exists():
        pytest.skip("libpython3.11-testsuite is not installed")
    command = [require("python3.11"), "-B", RUNNER, f"test_{module}"]
    # The tests set the host name, and would use a vsock device, which no network namespace holds.
    apart = [require("bwrap"), "--bind", "/", "/", "--dev", "/dev", "--unshare-uts"]
    done = subprocess.run([*apart, *command], input=b"", capture_output=True, timeout=300)
    native = outcomes(done.stdout)
    assert "end" in native
    found, errors = in_the_model(command)
    passing = [name for name, outcome in native.items() if outcome == "passed"]
    return {name: found.get(name, "failed") for name in passing}, errors


@pytest.mark.parametrize("module", swept(MODULES, but=["epoll"]))
def test_module(module):
    found, errors = compare(module)
    print(f"\ntest_{module}:", dict(Counter(found.values())))
    Path("model.log").write_text(errors)
    assert not [name for name, outcome in found.items() if outcome == "failed"], "see model.log"
    others = {name: outcome for name, outcome in found.items() if outcome != "passed"}
    print(others)
    assert len(others) <= 0.05 * len(found) and found, others
    assert not {"fork", "vfork", "clone", "execve", "wait4"} & set(others.values()), others
