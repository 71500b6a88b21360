"""Exceptions, cancellation and debuggers see through trampolines."""

import re

import pytest

from rewriter import Flow, Rewrite, assemble

EMBEDDED = ("-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-Wl,-Bsymbolic")
EXCEPTIONS = ("exceptions.cpp", "-fnon-call-exceptions", "-pthread", "-s")


def backtrace(shop, program, **variables):
    command = [shop.need("gdb"), "-nx", "-batch", "-ex", "run", "-ex", "backtrace", program]
    output = shop.output(*command, **variables)
    return [line for line in output.splitlines() if line.startswith("#")]


def functions(frames):
    names = (re.match(r"#\d+ +(?:0x\w+ in )?(\S+)", frame)[1] for frame in frames)
    return [name for name in names if name != "??"]


@pytest.mark.parametrize(
    "flags", [(), ("-no-pie", "-fno-pie"), ("-static",), ("-static-pie",)], ids=" ".join
)
def test_exceptions_in_a_stripped_program(shop, flags):
    program = shop.build(*EXCEPTIONS, *flags)
    expected = shop.output(program)
    assert "unwound -1\ncaught signal 11\nunwound -2\n" in expected
    assert shop.output(shop.instrumented(program)[0]) == expected


@pytest.mark.sweep
def test_exceptions_with_the_runtime_libraries_instrumented(shop):
    program = shop.build(*EXCEPTIONS)
    sonames = ("libstdc++.so.6", "libgcc_s.so.1", "libc.so.6")
    libraries = [shop.instrumented(shop.library(program, soname))[0] for soname in sonames]
    path = ":".join(str(library.parent) for library in libraries)
    assert all(str(it) in shop.output("ldd", program, LD_LIBRARY_PATH=path) for it in libraries)
    assert shop.output(shop.instrumented(program)[0], LD_LIBRARY_PATH=path) == shop.output(program)


@pytest.mark.parametrize("edges", [False, True], ids=["syscalls", "syscalls and edges"])
def test_a_thread_blocked_in_the_patched_libc_is_cancelled(shop, edges):
    program = shop.build("cancel.c", "-fexceptions", "-pthread")
    libc, _ = shop.instrumented(shop.library(program, "libc.so.6"), True, edges)
    assert shop.output(program, LD_LIBRARY_PATH=libc.parent) == "cleaned up\n"


def test_exceptions_pass_calls_that_return_into_trampolines(shop, tmp_path):
    program = shop.build(*EXCEPTIONS)
    rewrite = Rewrite(program)
    for call in rewrite.instructions(Flow.CALL, Flow.CALL_INDIRECT):
        rewrite.after(call, assemble("nop"))
    rewrite.write(tmp_path / "hooked")
    assert shop.output(tmp_path / "hooked") == shop.output(program)


def test_gdb_shows_the_faulting_line_and_its_callers(shop):
    source = (shop.sources / "crash.c").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "the fault" in text)
    frames = backtrace(shop, shop.instrumented(shop.build("crash.c", "-g"))[0])
    assert functions(frames) == ["innermost", "middle", "main"]
    assert re.search(rf"innermost \(value=(value@entry=)?7\) at .*crash.c:{line}$", frames[1])


def test_gdb_hears_of_libraries_from_an_instrumented_loader(shop):
    loader, _ = shop.instrumented(shop.library(shop.build("crash.c"), "ld-linux-x86-64.so.2"))
    program = shop.build("crash.c", f"-Wl,--dynamic-linker={loader}")
    output = shop.output(
        shop.need("gdb"), "-nx", "-batch", "-ex", "run", "-ex", "i shared", program
    )
    assert re.search(r" Yes .*/libc.so.6", output)


def test_gdb_catches_a_throw_in_an_instrumented_libstdcxx(shop):
    program = shop.build(*EXCEPTIONS)
    library, _ = shop.instrumented(shop.library(program, "libstdc++.so.6"))
    script = [f"set env LD_LIBRARY_PATH={library.parent}", "catch throw", "run", "backtrace"]
    options = [word for command in script for word in ("-ex", command)]
    output = shop.output(shop.need("gdb"), "-nx", "-batch", *options, program)
    assert re.search(rf"#0 .* in __cxa_throw \(\) from {re.escape(str(library))}", output)


def test_gdb_unwinds_out_of_a_c_hook(shop, tmp_path):
    program = shop.build("crash.c", "-g")
    rewrite = Rewrite(program)
    crash = rewrite.embed(shop.build("clobber.c", *EMBEDDED))["crash"]
    rewrite.before(shop.symbols(program)["innermost"], rewrite.call(crash))
    rewrite.write(tmp_path / "hooked")
    frames = backtrace(shop, tmp_path / "hooked")
    assert functions(frames) == ["innermost", "middle", "main"]
    assert len(frames) == 6


def test_gdb_unwinds_through_the_patched_signal_restorer(shop):
    program = shop.build("hooked.c handler.S awkward_syscalls.S", "-static")
    script = ["-ex", "handle SIGUSR1 nostop", "-ex", "break backtrace", "-ex", "run", "-ex", "bt"]
    instrumented, _ = shop.instrumented(program, True, False)
    output = shop.output(shop.need("gdb"), "-nx", "-batch", *script, instrumented)
    assert re.search(r"on_signal.*<signal handler called>.* in main ", output, re.DOTALL)
