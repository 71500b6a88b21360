"""Building subjects, running them, and reading their counters as a fuzzer would."""

import ctypes
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import rewriter

PROGRAMS = Path(__file__).with_name("programs")
MAP_SIZE = 1 << 20
IPC_PRIVATE = IPC_RMID = 0


class Workshop:
    """What every test here does, with the builds shared across the session."""

    def __init__(self, folder):
        self.folder = folder
        self.sources = PROGRAMS
        self.build = functools.cache(self._build)
        self.instrumented = functools.cache(self._instrument)

    def need(self, name):
        """A system program, not a stand-in from a virtual environment."""
        path = shutil.which(name, path="/usr/bin:/bin") or shutil.which(name)
        if not path:
            pytest.skip(f"{name} is not installed")
        return Path(path).resolve()

    def library(self, program, soname):
        for line in self.output("ldd", program).splitlines():
            words = line.split()
            if Path(words[0]).name == soname:
                return Path(words[-2])
        pytest.skip(f"{program} does not use {soname}")

    def run(self, *command, stdin="", **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": self.folder, **variables}
        return subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.folder,
            env={name: str(value) for name, value in environment.items()},
            timeout=300,
        )

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def symbols(self, binary):
        rows = (line.split() for line in self.output("nm", binary).splitlines())
        return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}

    def bytes_at(self, binary, address, size):
        for line in self.output("readelf", "-lW", binary).splitlines():
            if line.split()[:1] == ["LOAD"]:
                offset, start, _, length = (int(word, 16) for word in line.split()[1:5])
                if start <= address < start + length:
                    return binary.read_bytes()[offset + address - start :][:size]
        raise AssertionError(f"{address:#x} is not in {binary}")

    def counters(self, *command, size=MAP_SIZE, **options):
        """Run with a shared map; return the output and the map."""
        libc = ctypes.CDLL(None)
        libc.shmat.restype = ctypes.c_void_p
        identifier = libc.shmget(IPC_PRIVATE, size, 0o600)
        assert identifier >= 0
        address = libc.shmat(identifier, None, 0)
        libc.shmctl(identifier, IPC_RMID, None)
        try:
            output = self.output(*command, **options, **{"__AFL_SHM_ID": identifier})
            return output, ctypes.string_at(address, size)
        finally:
            libc.shmdt(ctypes.c_void_p(address))

    def trace(self, program, *arguments):
        """Each address that the unmodified program executes, according to the CPU."""
        log = self.folder / "trace"
        output = self.output(self.build("single_step.c"), log, program, *arguments)
        return output, list(memoryview(log.read_bytes()).cast("Q"))

    def _new_path(self, name):
        folder = self.folder / str(len(list(self.folder.iterdir())))
        folder.mkdir()
        return folder / name

    def _build(self, sources, *flags):
        paths = [PROGRAMS / name for name in sources.split()]
        compiler = self.need("g++" if paths[0].suffix == ".cpp" else "gcc")
        output = self._new_path(f"lib{paths[0].stem}.so" if "-shared" in flags else paths[0].stem)
        common = ["-O2", "-Wall", "-Wextra", "-Werror", "-I", rewriter.INCLUDE_DIR]
        self.output(compiler, *common, *paths, *flags, "-o", output)
        return output

    def _instrument(self, binary, syscalls=True, edges=True):
        """The output is alone in its folder, under the input's name; so is a library's."""
        output = self._new_path(binary.name)
        return output, rewriter.instrument(binary, output, syscalls=syscalls, edges=edges)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("rewriter"))
