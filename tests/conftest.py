"""Fixtures for all tests: a scratch folder, the commands, and C programs built once."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from driver import ENV_FUZZ, FORKED

from bench.isolation import enter_loopback_network
from envfuzz.engine import lifeline

TESTS = Path(__file__).parent


def pytest_configure(config):
    """No subject can reach beyond this machine. Parallel workers inherit the namespace."""
    if not hasattr(config, "workerinput"):
        enter_loopback_network()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that the tests use, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("ENVFUZZ_REQUIRE_ALL"):
        report.outcome = "failed"
        report.longrepr = f"skipped, but ENVFUZZ_REQUIRE_ALL is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Parallel workers share it, so that each library is rewritten once."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A background job ignores SIGINT, and under nohup SIGHUP. The commands would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The working directory of the test."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """compiled("runtime/fuzz/chain.c", "-static") is the path of that program."""
    folder, built = tmp_path_factory.mktemp("programs"), {}

    def compile_once(source, *flags):
        if (source, flags) not in built:
            output = Path(tempfile.mkdtemp(dir=folder), Path(source).stem)
            common = ["-O1", "-g", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread"]
            common += ["-U_FORTIFY_SOURCE", f"-I{TESTS}", f"-I{TESTS.parent}/runtime"]
            subprocess.run(["gcc", *common, TESTS / source, "-o", output, *flags], check=True)
            built[source, flags] = output
        return built[source, flags]

    return compile_once


@pytest.fixture(scope="session", autouse=True)
def fork_server(compiled, tmp_path_factory, interruptible):
    path = str(tmp_path_factory.mktemp("server") / "socket")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(path)
        listener.listen()
        command = [sys.executable, "-P", TESTS / "forkserver/server.py", str(listener.fileno())]
        streams = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with lifeline.started(command, pass_fds=[listener.fileno()], **streams):
            # If the server dies, a client then fails at once instead of waiting.
            listener.close()
            FORKED[:] = compiled("forkserver/client.c"), path
            yield


@pytest.fixture
def start():
    """Starts env-fuzz, and ends it with the test if it is still there."""
    started = []

    def start_one(*arguments, **options):
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
        started.append(subprocess.Popen([ENV_FUZZ, *map(str, arguments)], **options))
        return started[-1]

    yield start_one
    for process in started:
        with process:
            process.kill()
