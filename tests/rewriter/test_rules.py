"""`envfuzz-rewrite`, against objdump, callgrind and what small programs are known to do."""

import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

import rewriter

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("envfuzz-rewrite")
PLAIN = "17 47 1\n"


def disassembly(shop, binary):
    """(address, function, text) of each instruction outside the PLT."""
    rows, function = [], None
    listing = shop.output(shop.need("objdump"), "-d", "--no-show-raw-insn", binary)
    for section in listing.split("Disassembly of section ")[1:]:
        for line in [] if section.startswith(".plt") else section.splitlines():
            if named := re.fullmatch(r"\w+ <(.*)>:", line):
                function = named[1]
            elif row := re.fullmatch(r" *(\w+):\t(?:notrack |bnd |repz )?(.*)", line):
                rows.append((int(row[1], 16), function, " ".join(row[2].split())))
    return rows


@pytest.fixture
def run(shop, tmp_path):
    def patch_and_run(*rules, flags=(), hooks=("-lm",)):
        library = shop.build("patches.c", "-shared", "-fPIC", *hooks)
        pairs = [(match, patch.replace("@", f"@{library}")) for match, patch in rules]
        tally = rewriter.apply_rules(shop.build("ruled.c", *flags), tmp_path / "out", pairs)
        assert tally.patched == tally.matched > 0
        return shop.run(tmp_path / "out")

    return patch_and_run


MATCHES = {
    "jmp": r"j",
    "jcc": r"j(?!mp)",
    "call": r"call",
    "return": r"ret",
    "asm=/xor.*/": r"xor",
    "asm == /mov %r.., %rdi/": r"mov %r..,%rdi$",
    "asm == /movq \\$0x?0?,.*/": r"movq \$0x0,",
    'mnemonic="jz"': r"je ",
    "mnemonic = test, lea": r"test|lea",
    "call and target == &malloc": r"call .*<malloc@plt>",
    "call && !defined(target)": r"call +\*(?!.*@)",
    "not (jmp or call) and mnemonic=push and op[0]=rbx": r"push %rbx",
    "mnemonic=lea and mem[0].base=rip and dst[0] in {rsi, rdi}": r"lea .*\(%rip\),%r[sd]i",
    "mem[0].seg=fs": r".*%fs:",
    "mnemonic=mov and op[1].type=mem and mem[0].access=w": r"mov[bwlq]? .*\)( #.*)?$",
    "mnemonic=cmp and imm[0] = -1": r"cmp[bwlq]? \$0x(f{8}|f{16}),|cmpb \$0xff,|cmp \$0xff,%.?.l",
}


@pytest.mark.parametrize("name", ["xz", pytest.param("python3", marks=pytest.mark.sweep)])
def test_counts_agree_with_objdump(shop, tmp_path, name):
    program = shop.need(name)
    texts = [text for _, _, text in disassembly(shop, program)]
    for match, pattern in list(MATCHES.items())[: None if name == "xz" else 5]:
        tally = rewriter.apply_rules(program, tmp_path / name, [(match, "empty")])
        expected = sum(bool(re.match(pattern, text)) for text in texts)
        # What follows a call is taken for data if a constant happens to be its address.
        assert 0 <= expected - tally.matched <= expected // 10_000, match
        assert tally.patched == tally.matched
        assert shop.output(tmp_path / name, "--version") == shop.output(program, "--version")


def test_places(shop, tmp_path):
    program = shop.build("ruled.c")
    rows = disassembly(shop, program)
    expected = {
        "addr=&main": 1,
        "addr >= &pick and addr < &other": 7,
        'function="pick"': 7,
        "F.name=/pi.*|other/ and F.entry": 2,
        "function=pick and BB.entry and addr > &branch": 2,
        "jcc and function=pick and F[-1].mnemonic=cmp and rflags in reads": 1,
        "addr=&pick+7 and {rdx, rdi} in reads and op[0]=mem64<(%rdx,%rdi,8)>": 1,
        "section=.fini": sum(function == "_fini" for _, function, _ in rows),
    }
    for match, count in expected.items():
        assert rewriter.apply_rules(program, tmp_path / "out", [(match, "empty")]).matched == count


def test_print_follows_the_processor(shop, tmp_path):
    program = shop.build("ruled.c", "-static")
    rewriter.apply_rules(program, tmp_path / "out", [("function=pick or function=main", "print")])
    texts = {a: text for a, name, text in disassembly(shop, program) if name == "main"}
    start, end = (shop.symbols(program)[name] for name in ("pick", "other"))
    texts |= {a: text for a, _, text in disassembly(shop, program) if start <= a < end}
    stepped = [texts[each].split()[0] for each in shop.trace(program)[1] if each in texts]
    done = shop.run(tmp_path / "out")
    assert done.stdout == PLAIN and "mov (%rdx, %rdi, 8), %rax\n" in done.stderr
    printed = [line.split()[0] for line in done.stderr.splitlines()]
    assert printed == [each.replace("addr32", "call") for each in stepped]


def test_built_in_patches(run):
    assert run(("addr=&bump", "exit(42)")).returncode == 42
    assert run(("addr=&bump", "trap")).returncode == -signal.SIGTRAP
    assert run(("addr=&bump", "replace empty")).stdout == "20 50 1\n"
    assert run(("addr=&bump", "break"), ("addr=&bump", "after trap")).stdout == "20 50 1\n"
    assert run(("true", "empty")).stdout == PLAIN


@pytest.mark.parametrize("flags", [(), ("-no-pie",)])
def test_arguments(shop, run, flags):
    at = shop.symbols(shop.build("ruled.c", *flags))
    said = {
        ("load", r'show("%ld %ld %d %lx|", op[0], rdi, op[0].scale, static &op[0])@'): (
            f"20 1 8 {at['table'] + 8:x}|30 2 8 {at['table'] + 16:x}|"
        ),
        (
            "bump",
            r'after show("%s %s %ld %ld %ld %ld %ld|", asm, F.name, imm[0], al, size, 6, 7)@',
        ): ("add $-3, %eax pick -3 17 3 6 7|add $-3, %eax pick -3 27 3 6 7|"),
        ("branch", r'show("%lx %lx|", static next, static target)@'): "".join(
            f"{to:x} {at['other'] - 1:x}|" for to in (at["other"] - 1, at["branch"] + 2)
        ),
        ("pick", r'show("%ld %ld|", mem64<%fs:-8>, op[5])@'): "77 0|77 0|",
    }
    for (name, patch), expected in said.items():
        done = run((f"addr=&{name}", patch), flags=flags)
        assert (done.stdout, done.stderr) == (PLAIN, expected)
    assert run(("call and target=&malloc", "root(rdi)@"), flags=flags).stderr == "3.4\n"


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_calls_change_the_program(run, flags):
    def output(name, patch):
        return run((f"addr=&{name}", patch), flags=flags, hooks=["-DBARE"]).stdout

    assert output("load", "after twice(&rax)@") == "37 77 1\n"
    assert output("load", "twice(&mem[0])@") == "37 97 1\n"
    assert output("load", "replace set_rax(state, 103)@") == "100 120 1\n"
    assert output("branch", "set_zero_flag(&rflags)@") == "17 27 1\n"
    assert output("bump", "if is(rdi, 2)@ break") == "17 50 1\n"
    assert output("pick", "if when(rdi, 1, &other)@ goto") == "555 47 1\n"


def test_a_library_calls_init_and_fini(shop, tmp_path):
    xz, counter = shop.need("xz"), ROOT / "examples/rewriter/count.c"
    library = shop.library(xz, "liblzma.so.5")
    rule = "addr=&lzma_version_string", f"count()@{counter}"
    rewriter.apply_rules(library, tmp_path / "liblzma.so.5", [rule])
    done = shop.run(xz, "--version", LD_LIBRARY_PATH=tmp_path)
    assert (done.stdout, done.stderr) == (shop.output(xz, "--version"), "count: 1\n")


def callgrind_count(shop, tmp_path, program, addresses, arguments, **variables):
    """How often the unmodified program runs these instructions."""
    log = tmp_path / "callgrind"
    options = ["--dump-instr=yes", "--dump-line=no", "--compress-pos=no", "--compress-strings=no"]
    tool = [shop.need("valgrind"), "--tool=callgrind", f"--callgrind-out-file={log}", *options]
    shop.output(*tool, "--skip-plt=no", program, *arguments, **variables)
    total, is_own, is_call = 0, False, False
    for line in log.read_text().splitlines():
        is_own = line == f"ob={program}" if line.startswith("ob=") else is_own
        if is_own and not is_call and line.startswith("0x"):
            address, count = line.split()
            total += int(count) * (int(address, 16) in addresses)
        is_call = line.startswith("calls=")
    return total


def test_a_count_agrees_with_callgrind(shop, tmp_path):
    xz, counter = shop.need("xz"), ROOT / "examples/rewriter/count.c"
    rewriter.apply_rules(xz, tmp_path / "xz", [("jcc and section=.text", f"count()@{counter}")])
    (tmp_path / "data").write_text("hello\n")
    arguments = "--no-warn", "--keep", "--force", tmp_path / "data"
    shop.output(xz, *arguments)
    branches = {at for at, _, text in disassembly(shop, xz) if re.match("j(?!mp)", text)}
    counted = int(shop.run(tmp_path / "xz", *arguments).stderr.removeprefix("count: "))
    expected = callgrind_count(shop, tmp_path, xz, branches, arguments)
    assert counted == expected > 100


def examples():
    text = (ROOT / "docs/rules.md").read_text()
    return [re.findall(r"^\$ (.*)", block, re.M) for block in text.split("```console")[1:]]


@pytest.mark.sweep
def test_the_examples_of_the_docs_run(shop):
    path = f"{COMMAND.parent}:/usr/bin:/bin"
    for command in (command for block in examples() for command in block):
        command = command.replace("examples/", f"{shlex.quote(str(ROOT))}/examples/")
        done = shop.run("sh", "-c", command, PATH=path)
        assert not done.returncode and "error" not in done.stderr, (command, done.stderr)


def test_rules_pair_up_in_their_order(shop, tmp_path):
    rules = ["-M", "function=pick", "-M", "jcc", "-P", "print", "-P", "print"]
    rules += ["--match=return and function=other", "--patch", "after trap"]
    done = shop.run(COMMAND, *rules, shop.build("ruled.c"), "-o", tmp_path / "out")
    assert not done.returncode and "2 matched, 1 patched" in done.stderr
    assert "nothing runs after it" in done.stderr
    assert shop.run(tmp_path / "out").stderr.count("je ") == 4


REFUSED = {
    ("plugin(x).match()", "print"): "plugin(…) is not supported",
    ("data[1] == 2", "print"): "CSV",
    ("jmp and", "print"): "found the end",
    ("frob", "print"): "no attribute or register is named frob",
    ("addr=&nowhere", "print"): "no symbol, section or import named nowhere",
    ("asm=/(/", "print"): "not a regular expression",
    ("asm > 3", "print"): "cannot compare",
    ("(" * 500, "print"): "nested",
    ("jmp", "f<naked>()@x"): "<naked> is not supported",
    ("jmp", "f(config)@x"): "argument config is not supported",
    ("jmp", "f(xmm0)@x"): "xmm0 as an argument",
    ("jmp", "f()@missing"): "no file missing",
    ("jmp", "exit(256)"): "0 to 255",
    ("jmp", "prnt"): "prnt is none of",
}


def test_refusals_name_the_form(shop, tmp_path):
    program, output = shop.build("ruled.c"), tmp_path / "out"
    for rule, words in REFUSED.items():
        with pytest.raises(rewriter.RuleError, match=re.escape(words)):
            rewriter.apply_rules(program, output, [rule])
    for words, status in (("-E .text", 2), ("-M jmp", 2), ("-M frob -P print", 2), ("", 125)):
        given = program if words else __file__
        done = shop.run(COMMAND, "-Mjmp", "-Pprint", *words.split(), given, "-o", output)
        assert done.returncode == status and "Traceback" not in done.stderr
    assert not output.exists()


def test_names_agree_with_binutils(shop):
    program = shop.build("ruled.c")
    rewrite, listed = rewriter.Rewrite(program), shop.symbols(program)
    own = {each.name: each for each in rewrite.symbols()}
    assert all(own[name].address == listed[name] for name in ("main", "table", "load"))
    assert (own["table"].kind, own["table"].size) == ("object", 24)
    assert rewriter.Function("other", listed["other"], 6) in rewrite.functions()
    stubs = re.findall(r"(\w+) <(\w+)@plt>:", shop.output("objdump", "-d", program))
    assert {e.name: e.plt for e in rewrite.imports() if e.plt} == {n: int(a, 16) for a, n in stubs}
    stripped = rewriter.Rewrite(shop.build("ruled.c", "-s"))
    assert [each.address for each in stripped.functions() if each.name] == [listed["main"]]
