"""Generates sequences of calls, runs them on Linux and in the model, and shrinks a mismatch."""

import contextlib
import itertools
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from envfuzz import api

HERE = Path(__file__).parent
ENV_FUZZ = Path(sys.executable).with_name("env-fuzz")
LENGTH = 2000  # steps in a sequence
STEP_LIMIT = 4096  # as in interpreter.h
SEED_SIZE = 7  # a step is the number of a call, and then the seed of its arguments
TIMEOUT = 20  # seconds for one run
ENDINGS = ("exit(", "stopped: ")  # how the last line of an output starts


def build(folder):
    """Returns the path of the interpreter."""
    program, sources = folder / "interpreter", sorted(HERE.glob("*.c"))
    flags = ["-O1", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-U_FORTIFY_SOURCE"]
    subprocess.run(["gcc", *flags, f"-I{HERE.parents[2]}", *sources, "-o", program], check=True)
    return program


class Linux:
    """Runs sequences natively, each in a new folder below `folder`."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        listing = subprocess.check_output([program, "--list"], text=True)
        self.calls = [line.split() for line in listing.splitlines()]

    def generate(self, seed, length=LENGTH):
        """Each seed favours some groups of calls, so that their state has time to build up."""
        generator = random.Random(seed)
        groups = {group: generator.choice([0, 1, 1, 4]) for group, _, _ in self.calls}
        groups |= {"descriptors": 1, "data": groups["data"] or 1}
        groups["names"] = groups["names"] or 0.5
        weights = [groups[group] * int(weight) for group, _, weight in self.calls]
        numbers = generator.choices(range(len(weights)), weights, k=length)
        return [bytes([number]) + generator.randbytes(SEED_SIZE) for number in numbers]

    def run(self, steps):
        """Returns a line for each step, and then one on how the run ended."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            done = subprocess.run(
                [self.program],
                input=b"".join(steps),
                cwd=folder,
                stdout=subprocess.PIPE,
                timeout=TIMEOUT,
                check=True,
            )
        return [*done.stdout.decode().splitlines(), "exit() = 0"]


class Model:
    """Records a run with no steps, and runs sequences as patches of its input."""

    def __init__(self, program, folder):
        self.out, self.patch = folder / "out", folder / "steps.patch"
        options = {"cwd": folder, "stdout": subprocess.PIPE, "check": True}
        subprocess.run([ENV_FUZZ, "record", program], input=b"x", **options)
        shown = json.loads(subprocess.run([ENV_FUZZ, "show", "--json"], **options).stdout)
        (stdin,) = (each for each in shown["sources"] if each["name"] == "stdio://stdin")
        self.message = stdin["messages"][0]

    def run(self, steps):
        data = b"".join(steps)
        head = f"PATCH id=#{self.message} len={len(data)} port=0 src=stdio://stdin data=\n"
        self.patch.write_bytes(head.encode() + data + b"\n")
        with tempfile.TemporaryFile() as output:
            try:
                with _stdout_to(output), _time_limit():
                    status = api.replay([self.patch], self.out)
                end = f"exit() = {status}"
            except api.ReplayError as error:
                end = f"stopped: {error}"
            except TimeoutError:
                end = "stopped: the run hangs"
            output.seek(0)
            return [*output.read().decode(errors="replace").splitlines(), end]


@contextlib.contextmanager
def _stdout_to(file):
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(file.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextlib.contextmanager
def _time_limit():
    def expire(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, expire)
    signal.alarm(TIMEOUT)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


class Mismatch(NamedTuple):
    steps: list  # up to the one that differs
    agreed: list  # the lines before that one
    expected: str
    actual: str

    @property
    def kind(self):
        """The call and the two results, by which mismatches are grouped."""
        pairs = itertools.zip_longest(*(line.split("; ") for line in self[2:]), fillvalue="")
        expected, actual = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
        if self.actual.startswith(ENDINGS):
            expected, actual = self.expected.split("; ")[-1], self.actual
        command = re.match(r"(?:fcntl|ioctl|getsockopt)\(\d+, (\w+)", expected)
        name = expected.partition("(")[0] + (f" {command[1]}" if command else "")
        return name, _result(expected), _result(actual)

    def __str__(self):
        lines = [f"        {line}" for line in self.agreed if line]
        lines += [
            f"Linux:  {self.expected or '(no call)'}",
            f"model:  {self.actual or '(no call)'}",
        ]
        return "\n".join([*lines, f"steps:  {b''.join(self.steps).hex()}"])


def _result(line):
    if line.startswith(ENDINGS):
        return line
    result = line.partition(" = ")[2].partition(" ")[0]
    return "success" if result.isdigit() else result


def first_difference(steps, expected, actual):
    """A Mismatch between two outputs, or None."""
    for index, pair in enumerate(itertools.zip_longest(expected, actual, fillvalue="")):
        if pair[0] != pair[1]:
            return Mismatch(steps[: index + 1], expected[:index], *pair)
    return None


def compare(linux, model, steps):
    return first_difference(steps, linux.run(steps), model.run(steps))


def shrink(linux, model, mismatch):
    """Delta debugging. Without any one of the steps that are left, this kind of mismatch goes."""
    size = max(len(mismatch.steps) // 2, 1)
    while True:
        before = end = len(mismatch.steps) - 1
        while end > 0:
            start = max(end - size, 0)
            found = compare(linux, model, mismatch.steps[:start] + mismatch.steps[end:])
            if found and found.kind == mismatch.kind:
                mismatch = found
            end = min(start, len(mismatch.steps) - 1)
        if size == 1 and len(mismatch.steps) - 1 == before:
            return mismatch
        size = max(min(size, len(mismatch.steps)) // 2, 1)


def count_calls(lines):
    """A step that would block, or whose answer depends on the kernel, makes no call."""
    return sum(line.count(" = ") for line in lines[:-1])
