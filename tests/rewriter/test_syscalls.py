"""Every `syscall` reaches the handler, which can answer it or pass it on."""

import os

import pytest

from rewriter import instrument

HOOKED = "hooked.c handler.S awkward_syscalls.S"
ANSWERED = [
    "libc",
    "between_targets",
    "after_new_instruction",
    "after_bad_bytes",
    "keeps_state",
    "thread",
]


def results(output):
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


@pytest.mark.parametrize("soname", ["libc.so.6", "ld-linux-x86-64.so.2"])
def test_every_site_that_objdump_sees_is_patched(shop, soname):
    library = shop.library(shop.build(HOOKED), soname)
    _, report = shop.instrumented(library, True, False)
    sites = shop.output("objdump", "-d", library).count("\tsyscall")
    assert report.placed == report.wanted == sites


@pytest.mark.parametrize("edges", [False, True], ids=["syscalls", "syscalls and edges"])
@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_a_handler_answers_and_passes_on(shop, flags, edges):
    program = shop.build(HOOKED, *flags)
    libc, _ = shop.instrumented(shop.library(shop.build(HOOKED), "libc.so.6"), True, edges)
    instrumented, _ = shop.instrumented(program, True, edges)
    plain = results(shop.output(program))
    assert {plain[name] for name in ANSWERED} == {os.getpid()}
    assert plain["frames"] > 4
    assert results(shop.output(instrumented, LD_LIBRARY_PATH=libc.parent)) == {
        **plain,
        **dict.fromkeys(ANSWERED, 4242),
        "slots": 1 if flags else 2,
        "passed_on": 2,
    }


def test_a_site_after_an_instruction_that_capstone_lacks_is_found(shop):
    _, report = shop.instrumented(shop.build(HOOKED), True, False)
    assert report.placed == report.wanted == 5


def test_a_restorer_without_unwind_rules_keeps_its_bytes(shop):
    program = shop.build("bare_restorer.S bare.S", "-nostdlib", "-static")
    address = shop.symbols(program)["restorer"]
    instrumented, report = shop.instrumented(program)
    assert shop.bytes_at(instrumented, address, 9) == shop.bytes_at(program, address, 9)
    assert address + 7 in [entry.address for entry in report.left_out]


@pytest.mark.parametrize("spare", [1, 5], ids=["dynamic section moves", "dynamic section has room"])
def test_needed_libraries_are_loaded(shop, tmp_path, spare):
    library, report = shop.instrumented(shop.build("interpreter.c", "-shared", "-fPIC"))
    program = shop.build("weak_caller.c", f"-Wl,--spare-dynamic-tags={spare}")
    instrument(program, tmp_path / "out", syscalls=False, edges=True, needed=[library.name])
    assert shop.output(program) == "absent\n"
    output, counters = shop.counters(tmp_path / "out", LD_LIBRARY_PATH=library.parent)
    assert output == "4\n"
    assert any(counters[4096 : 4096 + report.counters])
    assert shop.run("readelf", "-aW", tmp_path / "out").stderr == ""
