"""The public API and its examples, used as the manual says."""

import ast
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

import rewriter
from rewriter import Flags, Flow, Report, Rewrite, RewriteError, Template, assemble
from rewriter.analysis.listing import Listing
from rewriter.analysis.sweep import sweep
from rewriter.elf.frames import read_frames
from rewriter.errors import AssemblyError

ROOT = Path(__file__).parents[2]
BARE = ("-nostdlib", "-static", "-fno-stack-protector")
EMBEDDED = ("-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-Wl,-Bsymbolic")


def run_example(shop, name, *arguments):
    script = ROOT / "examples" / "rewriter" / name
    return shop.output(sys.executable, script, *arguments, PYTHONPATH=ROOT)


def test_the_assembly_example(shop, tmp_path):
    assert "placed" in run_example(shop, "steady_clock.py", shop.build("clock.c"), tmp_path / "out")
    assert shop.output(tmp_path / "out") == "1000\n2000\n"


def test_the_c_example(shop, tmp_path):
    program = shop.build("forms.S bare.S", *BARE)
    assert "2 of 2 placed" in run_example(shop, "log_syscalls.py", program, tmp_path / "out")
    done = shop.run(tmp_path / "out")
    assert (done.stdout, done.stderr) == (shop.output(program), "1\n60\n")


def test_the_passes_use_only_the_public_api():
    for name in ("edges.py", "syscalls.py"):
        nodes = list(ast.walk(ast.parse((ROOT / "rewriter" / "passes" / name).read_text())))
        ours = [n for n in nodes if isinstance(n, ast.ImportFrom) and "rewriter" in n.module]
        assert [node.module for node in ours] == ["rewriter"]
        assert {alias.name for alias in ours[0].names} <= set(rewriter.__all__)
        assert not [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr[0] == "_"]


def test_attaching_to_an_array_of_sites_is_the_same_as_one_by_one(shop, tmp_path):
    program, count = shop.build("magic.c"), Template("inc byte ptr [rip + $counter]")
    singly, at_once = Rewrite(program), Rewrite(program)
    blocks = at_once.all_blocks()
    sites = blocks.last[blocks.flow == Flow.BRANCH.value]
    assert sites.tolist() == [each.address for each in singly.instructions(Flow.BRANCH)]
    assert at_once.live_flags_at(sites).tolist() == [singly.live_flags(s).value for s in sites]
    for counter, site in enumerate(sites.tolist(), singly.counters(len(sites))):
        singly.when_taken(site, count.bind(counter=counter), may_trap=False)
    counters = at_once.counters(len(sites)) + np.arange(len(sites))
    at_once.attach_all("when_taken", sites, count, counter=counters)
    assert singly.write(tmp_path / "a") == at_once.write(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    with pytest.raises(ValueError, match="no instruction"):
        at_once.attach_all("before", sites + 1, count, counter=counters)
    with pytest.raises(ValueError, match="not a direct jump"):
        at_once.attach_all("when_taken", blocks.last, count, counter=0)


@pytest.mark.parametrize("soname", ["libc.so.6", "ld-linux-x86-64.so.2"])
def test_the_sweep_agrees_with_capstone_on_every_instruction(shop, soname):
    image = Rewrite(shop.library(shop.build("magic.c"), soname))._image
    swept, decoded = Listing(image), Listing(image)
    spans = sorted((each.start, each.end) for each in read_frames(image).frames)
    pieces = [(start - swept.address, end - swept.address) for start, end in spans]
    sweep(swept, pieces)
    for piece in pieces:
        decoded.sweep(*piece)
    for name in ("length", "flow", "effect", "displacement"):
        assert getattr(swept, name) == getattr(decoded, name), name
    assert sorted(swept.branches) == sorted(decoded.branches)


def test_a_c_function_reads_the_stack_and_sets_a_register(shop, tmp_path):
    program = shop.build("last_return.S bare.S", *BARE)
    rewrite = Rewrite(program)
    function = rewrite.embed(shop.build("clobber.c", *EMBEDDED))["return_distance"]
    (call,) = rewrite.instructions(Flow.CALL)
    rewrite.before(next(rewrite.instructions(Flow.RETURN)), rewrite.call(function, call))
    rewrite.write(tmp_path / "out")
    assert int(shop.output(tmp_path / "out"), 16) == 0x100 + call.size


def test_pieces_run_in_order_around_a_replaced_call(shop, tmp_path):
    rewrite = Rewrite(shop.build("last_return.S bare.S", *BARE))
    (call,) = rewrite.instructions(Flow.CALL)
    rewrite.after(call, assemble("shl eax, 4; or eax, 4"))
    rewrite.instead(call, assemble("shl eax, 4; or eax, 3"))
    rewrite.before(call, assemble("mov eax, 1"))
    rewrite.before(call, assemble("shl eax, 4; or eax, 2"))
    for name in ("first", "second"):
        rewrite.write(tmp_path / name)
        assert int(shop.output(tmp_path / name)) == 1234


def test_instructions_and_liveness(shop):
    program = shop.build("forms.S bare.S", *BARE)
    rewrite, symbols = Rewrite(program), shop.symbols(program)
    call = next(rewrite.instructions(Flow.CALL))
    assert (call.mnemonic, call.size, call.target) == ("call", 5, symbols["operands"])
    assert (call.previous.operands, call.previous.data) == ("ebx, ebx", b"\x31\xdb")
    assert rewrite.live_flags(symbols["next"]) == Flags.CARRY
    assert rewrite.live_flags(symbols["flags_result"]) == Flags(0)
    assert Flags.OTHERS in rewrite.live_flags(symbols["flags_result"] + 6)
    assert rewrite.dead_register(symbols["operands"]) == "rax"
    assert rewrite.dead_register(symbols["leaf"]) is None


def test_misuse_is_explained(shop):
    rewrite = Rewrite(shop.build("forms.S bare.S", *BARE))
    ret, call = next(rewrite.instructions(Flow.RETURN)), next(rewrite.instructions(Flow.CALL))
    with pytest.raises(ValueError, match="nothing runs after"):
        rewrite.after(ret, assemble("nop"))
    with pytest.raises(ValueError, match="not a direct jump"):
        rewrite.when_taken(call, assemble("nop"))
    with pytest.raises(ValueError, match="no instruction"):
        rewrite.before(call.address + 1, assemble("nop"))
    with pytest.raises(ValueError, match="resume"):
        rewrite.after(call, assemble("lea rax, [rip + $resume]"))
    with pytest.raises(RewriteError, match="needs the symbol"):
        rewrite.embed(shop.build("hosted.c", "-shared", "-fPIC", "-nostdlib"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("frobnicate rax", "cannot assemble"),
        ("mov eax, $value", "must be a branch target"),
        ("mov rcx, fs:[40]", "depends on where it is placed"),
        ("jmp 0x401000", "depends on where it is placed"),
        ("call $function", "no address is given"),
    ],
)
def test_bad_assembly(source, cause):
    with pytest.raises(AssemblyError, match=cause):
        Template(source).bind(value=1)


def test_progress_rises_to_one(shop, tmp_path):
    seen = []
    program = shop.library(shop.build("magic.c"), "ld-linux-x86-64.so.2")
    rewriter.instrument(program, tmp_path / "out", syscalls=True, edges=True, progress=seen.append)
    assert seen == sorted(seen)
    assert 10 < len(seen) <= 101
    assert seen[-1] == 1


def test_the_mode_is_kept_but_not_set_user_id(shop, tmp_path):
    program = Path(shutil.copy(shop.build("magic.c"), tmp_path / "in"))
    program.chmod(0o4750)
    rewriter.instrument(program, tmp_path / "out", syscalls=False, edges=True)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o750


def test_many_files_at_once(shop, tmp_path):
    inputs = [shop.build("magic.c"), Path(__file__), shop.build("clock.c")]
    files = [(path, tmp_path / path.name) for path in inputs]
    started = []
    results = rewriter.instrument_many(files, syscalls=True, edges=True, started=started.append)
    assert [isinstance(result, Report) for result in results] == [True, False, True]
    assert started == inputs
    for path in inputs[::2]:
        assert (tmp_path / path.name).read_bytes() == shop.instrumented(path)[0].read_bytes()
