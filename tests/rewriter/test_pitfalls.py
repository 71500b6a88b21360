"""The ways in which other rewriters have broken programs."""

import re
import signal

import pytest

from rewriter import Flow, Rewrite, assemble

BARE = ("-nostdlib", "-static", "-fno-stack-protector")
EMBEDDED = ("-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-Wl,-Bsymbolic")
CET = ("-fcf-protection", "-Wl,-z,ibt,-z,shstk")
ENDBR64 = bytes.fromhex("f30f1efa")
ARGUMENT = "abcdefgfe"


def hook_everything(program, output):
    rewrite = Rewrite(program)
    for instruction in rewrite.instructions():
        rewrite.before(instruction, assemble("nop"))
    return rewrite.write(output)


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symbols", "stripped"])
def test_tables_in_code_stay_unchanged(shop, tmp_path, flags):
    program = shop.build("data_in_code.S bare.S", *BARE, *flags)
    symbols = shop.symbols(shop.build("data_in_code.S bare.S", *BARE))
    hook_everything(program, tmp_path / "hooked")
    for output in (tmp_path / "hooked", shop.instrumented(program)[0]):
        assert shop.output(output) == shop.output(program)
        for name in ("inside", "between", "after_exit", "pointed_to", "reads_itself"):
            table = shop.bytes_at(program, symbols[name], 8)
            assert shop.bytes_at(output, symbols[name], 8) == table
    assert shop.instrumented(program, True, False)[1].placed == 3


def test_code_that_the_program_copies_stays_unchanged(shop):
    program = shop.build("hosted.c copied_code.S")
    assert shop.output(shop.instrumented(program)[0]) == shop.output(program) == f"{42:016x}"


def test_a_one_byte_return_that_ends_a_section(shop, tmp_path):
    program = shop.build("last_return.S bare.S", *BARE)
    symbols = shop.symbols(program)
    rewrite = Rewrite(program)
    rewrite.before(symbols["last"], assemble("inc qword ptr [rip + $flag]", flag=symbols["flag"]))
    assert not rewrite.write(tmp_path / "hooked").left_out
    assert (int(shop.output(program)), int(shop.output(tmp_path / "hooked"))) == (0, 1)


def test_endbr64_stays_first_and_the_notes_stay(shop):
    program = shop.build("interpreter.c hosted.c", *CET)
    output, _ = shop.instrumented(program)
    targets = [instruction.address for instruction in Rewrite(program).instructions(Flow.ENDBR)]
    entry = re.search(r"Entry point address: +(\w+)", shop.output("readelf", "-h", output))
    assert len(targets) > 5
    for address in (*targets, int(entry[1], 16)):
        assert shop.bytes_at(output, address, 4) == ENDBR64
    assert "x86 feature: IBT, SHSTK" in shop.output("readelf", "-n", output)


def test_the_shadow_stack_note_goes_when_a_call_is_emulated(shop, tmp_path):
    program = shop.build("forms.S bare.S", *BARE, *CET)
    hook_everything(program, tmp_path / "hooked")
    assert "x86 feature: IBT, SHSTK\n" in shop.output("readelf", "-n", program)
    assert "x86 feature: IBT\n" in shop.output("readelf", "-n", tmp_path / "hooked")


def test_counters_need_no_thread_block(shop):
    program = shop.build("interpreter.c bare.S", *BARE)
    output, counters = shop.counters(shop.instrumented(program)[0], ARGUMENT)
    assert output == shop.output(program, ARGUMENT)
    assert any(counters)


def test_red_zone_flags_and_vectors_survive_a_c_hook(shop, tmp_path):
    program = shop.build("hooked.c handler.S awkward_syscalls.S")
    rewrite = Rewrite(program)
    clobber = rewrite.call(rewrite.embed(shop.build("clobber.c", *EMBEDDED))["clobber"])
    symbols = shop.symbols(program)
    site = symbols["state_site"]
    for instruction in rewrite.select(lambda it: symbols["keeps_state"] <= it.address <= site + 4):
        rewrite.before(instruction, clobber)
    rewrite.after(site, clobber)
    rewrite.hook_slot()
    assert not rewrite.write(tmp_path / "hooked").left_out
    assert re.search(r"^keeps_state [1-9]", shop.output(tmp_path / "hooked"), re.MULTILINE)


@pytest.mark.parametrize(
    "flags",
    [
        ("-pie", "-fPIE"),
        ("-no-pie", "-fno-pie"),
        ("-static",),
        ("-static-pie",),
        ("-Wl,-z,pack-relative-relocs",),
        ("-Wl,-z,noseparate-code",),
        ("-Wl,-z,max-page-size=0x200000",),
        ("-fno-asynchronous-unwind-tables",),
    ],
    ids=" ".join,
)
def test_each_way_of_linking(shop, flags):
    program = shop.build("interpreter.c hosted.c", "-s", *flags)
    instrumented, _ = shop.instrumented(program)
    output, counters = shop.counters(instrumented, ARGUMENT)
    assert output == shop.output(instrumented, ARGUMENT) == shop.output(program, ARGUMENT)
    assert counters != shop.counters(instrumented, "a")[1]
    assert shop.run("readelf", "-aW", "--debug-dump=frames", instrumented).stderr == ""


def test_a_file_without_section_headers(shop, tmp_path):
    program = shop.build("interpreter.c hosted.c")
    data = bytearray(program.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    (tmp_path / "bare").write_bytes(data)
    (tmp_path / "bare").chmod(0o755)
    instrumented, _ = shop.instrumented(tmp_path / "bare")
    output, counters = shop.counters(instrumented, ARGUMENT)
    assert output == shop.output(program, ARGUMENT)
    assert counters != shop.counters(instrumented, "a")[1]


def test_the_loader_itself(shop):
    program = shop.build("interpreter.c hosted.c")
    loader, report = shop.instrumented(shop.library(program, "ld-linux-x86-64.so.2"))
    assert report.counters > 1000
    client = shop.build("interpreter.c hosted.c", f"-Wl,--dynamic-linker={loader}")
    expected = shop.output(program, ARGUMENT)
    assert shop.output(loader, program, ARGUMENT) == shop.output(client, ARGUMENT) == expected


@pytest.mark.sweep
def test_go_still_reads_its_notes_and_code(shop, tmp_path):
    go, program = shop.need("go"), tmp_path / "runtime"
    shop.output(go, "build", "-ldflags=-s", "-o", program, shop.sources / "runtime.go")
    instrumented, _ = shop.instrumented(program)
    output, counters = shop.counters(instrumented)
    assert output == shop.output(program)
    assert "nil pointer dereference" in output
    assert len(counters) - counters.count(0) > 2000
    assert shop.output(go, "tool", "buildid", instrumented) == (
        shop.output(go, "tool", "buildid", program)
    )


def test_a_relocated_canary_load_keeps_its_meaning(shop, tmp_path):
    program = shop.build("canary.c", "-fstack-protector-all")
    assert Rewrite(program).select(lambda instruction: "fs:[0x28]" in instruction.operands)
    hook_everything(program, tmp_path / "hooked")
    assert shop.output(tmp_path / "hooked", "short") == "x\n"
    smashed = shop.run(tmp_path / "hooked", "x" * 32)
    assert smashed.returncode == -signal.SIGABRT
    assert "stack smashing" in smashed.stderr


@pytest.mark.sweep
def test_python_starts_and_runs_alone(shop):
    python = shop.need("python3")
    script = "import json, re; print(json.dumps(sorted(re.findall('.b', 'cbab'))), 2**99)"
    instrumented, report = shop.instrumented(python)
    assert shop.output(instrumented, "-Ic", script) == shop.output(python, "-Ic", script)
    assert report.placed >= 0.999 * report.wanted
