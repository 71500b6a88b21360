"""Whatever cannot be rewritten gets one clear line, and leaves nothing behind."""

import os
import random

import pytest

from rewriter import RewriteError, instrument
from rewriter.errors import (
    AlreadyRewrittenError,
    CorruptFileError,
    FileAccessError,
    UnsupportedFileError,
)


@pytest.fixture
def program(shop):
    return shop.build("interpreter.c hosted.c")


def refusal(binary, tmp_path, **options):
    """The error, once it is checked that an earlier output is whole and has no company."""
    folder = tmp_path / "out"
    folder.mkdir(exist_ok=True)
    (folder / "output").write_text("earlier")
    with pytest.raises(RewriteError) as caught:
        instrument(binary, folder / "output", syscalls=True, edges=True, **options)
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]
    assert str(binary) in str(caught.value)
    assert "\n" not in str(caught.value)
    return caught.value


def saved(tmp_path, data):
    (tmp_path / "input").write_bytes(data)
    return tmp_path / "input"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "not an ELF file"), (b"text\n" * 99, "not an ELF file"), (b"#!/bin/sh\n", "a script")],
)
def test_other_formats(tmp_path, data, cause):
    error = refusal(saved(tmp_path, data), tmp_path)
    assert isinstance(error, UnsupportedFileError)
    assert cause in str(error)


def test_other_machines(shop, program, tmp_path):
    data = bytearray(program.read_bytes())
    data[18] = 183
    assert "64-bit ELF file for AArch64" in str(refusal(saved(tmp_path, data), tmp_path))
    old = shop.build("interpreter.c", "-m32", "-c")
    assert "32-bit ELF file for Intel 80386" in str(refusal(old, tmp_path))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (("interpreter.c", "-c"), "neither a program nor a shared library"),
        (("interpreter.c", "-shared", "-fno-pic", "-mcmodel=large"), "text relocations"),
        (("forms.S bare.S", "-nostdlib", "-static", "-Wl,-N"), "its code is writable"),
    ],
)
def test_files_that_cannot_be_patched(shop, tmp_path, build, cause):
    assert cause in str(refusal(shop.build(*build), tmp_path))


def test_a_static_program_cannot_need_a_library(shop, tmp_path):
    static = shop.build("forms.S bare.S", "-nostdlib", "-static")
    assert "statically linked" in str(refusal(static, tmp_path, needed=["libm.so.6"]))


def test_an_instrumented_file(shop, program, tmp_path):
    assert isinstance(refusal(shop.instrumented(program)[0], tmp_path), AlreadyRewrittenError)


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path in (tmp_path / "missing", tmp_path, tmp_path / "fifo"):
        assert isinstance(refusal(path, tmp_path), FileAccessError)


def test_an_output_that_cannot_be_written(program, tmp_path):
    (tmp_path / "folder").mkdir()
    for output in (tmp_path / "missing" / "output", tmp_path / "folder"):
        with pytest.raises(FileAccessError, match=str(output)):
            instrument(program, output, syscalls=True, edges=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]


def test_a_file_cut_anywhere(program, tmp_path):
    data = program.read_bytes()
    for size in (*range(4, len(data), 97), len(data) - 1):
        error = refusal(saved(tmp_path, data[:size]), tmp_path)
        assert isinstance(error, CorruptFileError)
        assert "cut short" in str(error)


@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=["PIE", "fixed address"])
def test_random_damage_raises_nothing_else(shop, tmp_path, flags):
    data = shop.build("exceptions.cpp", "-Wl,-z,noseparate-code", *flags).read_bytes()
    generator = random.Random(1)
    used = [at for at in range(len(data)) if any(data[at : at + 4])]
    refused = 0
    for _ in range(150):
        damaged = bytearray(data)
        for at in generator.sample(used, 12):
            damaged[at] = generator.randrange(256)
        try:
            instrument(saved(tmp_path, damaged), tmp_path / "output", syscalls=True, edges=True)
            (tmp_path / "output").unlink()
        except RewriteError:
            refused += 1
            assert not (tmp_path / "output").exists()
    assert 0 < refused < 150
