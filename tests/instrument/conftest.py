"""One patched lib/ for the session, hooks built once, and running programs on them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz


@pytest.fixture(scope="session")
def shared_lib(tmp_path_factory):
    lib = tmp_path_factory.mktemp("standalone") / "lib"
    env_fuzz("instrument", "--no-coverage", "--lib", lib, "libc.so.6", cwd=lib.parent)
    return lib


@pytest.fixture
def lib(scratch, shared_lib):
    """./lib, ready made, which spares `instrument` the patching of libc."""
    return Path(shutil.copytree(shared_lib, "lib"))


@pytest.fixture(scope="session")
def program(compiled):
    return lambda name, *flags: compiled(f"instrument/programs/{name}.c", *flags)


@pytest.fixture(scope="session")
def hook(compiled):
    include = env_fuzz("instrument", "--include-dir").stdout.decode().rstrip("\n")
    return lambda source, *flags: str(compiled(source, "-shared", "-fPIC", f"-I{include}", *flags))


@pytest.fixture
def run(scratch, shared_lib):
    """run(command..., ENVFUZZ_MODE="trace") on the patched libc, with the output as text."""

    def run_patched(*command, input="", status=0, **variables):
        environment = os.environ | {"LD_LIBRARY_PATH": str(shared_lib), "LC_ALL": "C"} | variables
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 60}
        result = subprocess.run(command, env=environment, input=input, **options)
        assert result.returncode == status, result.stderr[-2000:]
        return result

    return run_patched
