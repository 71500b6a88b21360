"""Each detector finds its planted fault, and nothing in the program's correct twin."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require, swept
from findings.handmade import messages, write_patch
from real.screens import record_in_terminal

pytestmark = pytest.mark.usefixtures("scratch")

SEARCH = ("--seed", 1, "--max-execs", 300_000, "--stop-on-crash", "--detect")
ABORTED = 128 + signal.SIGABRT


@pytest.fixture
def record(compiled):
    def record_one(detector, how, *more, stdin=None):
        name, usual, *flags = {
            "injection": ("commands", b"greet true\n"),
            "traversal": ("paths", b"get index\n"),
            "uninit": ("fresh", b"\4ping", "--sanitize"),
        }[detector]
        Path("pages").mkdir()
        for page in ("index", "index.txt"):
            Path("pages", page).write_text("hello\n")
        program = compiled(f"findings/detectors/{name}.c")
        env_fuzz("record", *flags, program, how, *more, input=stdin or usual)

    return record_one


def find(detector, function):
    fuzz(*SEARCH, detector, status=1)
    (finding,) = json.loads(env_fuzz("triage", "--json").stdout)["findings"]
    own = [call["function"] for call in finding["backtrace"] if not call["library"]]
    assert detector in finding["kind"] and own[0] == function
    assert detector.encode() in env_fuzz("replay", finding["patch"], status=ABORTED).stderr
    return finding


FAULTS = [
    *(("injection", how, "greet") for how in ("bare", "single", "double", "program")),
    *(("traversal", how, "serve") for how in ("plain", "suffix", "filtered", "create")),
    ("uninit", "leak", "echo"),
    *(("uninit", how, "log_in") for how in ("late", "early")),
]
QUICK = [FAULTS[1], FAULTS[5], FAULTS[8]]
CASES = [pytest.param(*case, marks=[pytest.mark.sweep] * (case not in QUICK)) for case in FAULTS]


@pytest.mark.parametrize(("detector", "how", "function"), CASES)
def test_planted_fault(record, detector, how, function):
    record(detector, how)
    finding = find(detector, function)
    if detector == "uninit":
        assert "make" in [call["function"] for call in finding["allocated"]]
    require("bwrap"), require("valgrind")
    env_fuzz("verify", timeout=300)


@pytest.mark.sweep
def test_valgrind_is_heard_though_stderr_is_a_terminal(compiled):
    require("bwrap"), require("valgrind")
    ours, theirs = os.openpty()
    os.write(ours, b"A\n")
    program = compiled("findings/detectors/fresh.c")
    env_fuzz("record", "--sanitize", program, "late", stdin=theirs, stderr=theirs)
    os.close(ours), os.close(theirs)
    find("uninit", "log_in")
    assert b"uninitialised" in env_fuzz("verify", timeout=300).stdout


@pytest.mark.parametrize(("detector", "how", "function"), CASES)
def test_correct_twin(record, detector, how, function):
    record(detector, how, "safe")
    stats = fuzz("--seed", 1, "--max-execs", 2000 if detector == "injection" else 50_000,
                 "--detect", "all", timeout=300)  # fmt: skip
    assert not stats["aborts"] and not stats["crashes"] and not stats["unconfirmed"]


@pytest.mark.parametrize("detector", swept(["injection", "traversal"], but=["traversal"]))
def test_fault_that_the_recording_does_not_reach(record, detector):
    record(detector, "bare", stdin=b"hello, world\n")
    find(detector, "greet" if detector == "injection" else "serve")


@pytest.mark.sweep
@pytest.mark.parametrize(("detector", "how", "function"), QUICK)
def test_minimize_check_and_export(record, detector, how, function):
    record(detector, how)
    patch = find(detector, function)["patch"]
    env_fuzz("minimize", patch, timeout=600)
    assert b"failing" in env_fuzz("check", patch, status=1).stdout
    require("bwrap")
    env_fuzz("export", patch, "--to", "repro")
    native = subprocess.run(["repro/run.sh"], capture_output=True, timeout=120)
    assert (native.returncode == ABORTED) == (b"has reached" in native.stderr)
    assert (native.returncode == ABORTED) == (detector != "uninit")


def test_uninit_needs_the_heap_checker(record):
    record("traversal", "plain")
    refused = env_fuzz("fuzz", "--detect", "uninit", "--max-execs", 1, status=125)
    assert b"--sanitize" in refused.stderr


def test_nothing_is_tried_without_the_flag(record):
    record("traversal", "plain")
    assert not fuzz("--seed", 1, "--max-execs", 20_000)["aborts"]


@pytest.mark.sweep
def test_what_the_user_may_name_outright_is_no_finding():
    env_fuzz("record", require("sqlite3"), "data.db", input=b"select 1;\n")
    Path("seeds").mkdir()
    for number, line in enumerate([b".o |d \2ee&a}ph|cat-some_where", b".op \1\0\n./some/thing"]):
        Path("seeds", str(number)).write_bytes(line + b"\n")
    Path("seeds/2").write_bytes(b".sh \x88<ee&x|cat-some_where\n.open ~/some/thing\n")
    Path("seeds/3").write_bytes(b".ar\ragacn kE(a) ' some_thing' more\n")
    Path("seeds/4").write_bytes(b".c o\\e\\bsome_thing\\b\n.ar ar R\\./a\\b/some_thing \n")
    Path("seeds/5").write_bytes(b'."open"o/./a\xdf./../b\0\n./some_thing/more\n')
    search = "--only", "stdin", "--corpus", "seeds", "--seed", 1, "--max-execs", 10_000
    assert not fuzz(*search, "--detect", "all", timeout=600)["aborts"]


@pytest.mark.sweep
def test_what_changed_settings_allow_is_no_finding():
    Path("pages").mkdir()
    Path("pages/index.html").write_text("hello\n")
    settings = """daemon off; master_process off; pid pid; error_log stderr; events {}
        http { access_log off; server { listen 8080; root %s; } }"""
    Path("nginx.conf").write_text(settings % "pages")
    nginx = require("nginx"), "-e", "stderr", "-p", ".", "-c", "nginx.conf"
    client = "curl -s -A pages localhost:8080/index.html"
    env_fuzz("record", "--isolate", "--client", client, "--", *nginx)
    (message,) = messages("nginx.conf")
    Path(folder := f"out/queue/m{message[0]}").mkdir(parents=True)
    changed = message, (settings % "$http_cookie").encode()
    request = messages("ip://")[0], b"GET /index.html HTTP/1.0\r\nCookie: /envfz\r\n\r\n"
    patch = write_patch(f"{folder}/a.patch", changed, request)
    assert b"traversal" in env_fuzz("replay", patch, status=ABORTED).stderr
    assert not fuzz("--seed", 1, "--max-execs", 100, "--detect", "traversal")["aborts"]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("changes", "has_terminal", "findings"),
    [
        ({"stdin": b"m;envfz;\n"}, False, 1),
        ({"stdin": b"m;envfz;\n"}, True, 0),
        ({"notes": b"/envfz", "stdin": b"o"}, False, 0),
    ],
)
def test_what_other_keys_ask_for_is_no_finding(compiled, changes, has_terminal, findings):
    Path("notes").write_text("text")
    editor = compiled("findings/programs/editor.c")
    if has_terminal:
        record_in_terminal([editor], [(b"ready", b"q")])
    else:
        env_fuzz("record", editor, input=b"q")
    changed = [(messages(source)[0], data) for source, data in changes.items()]
    Path(folder := f"out/queue/m{changed[0][0][0]}").mkdir(parents=True)
    env_fuzz("replay", write_patch(f"{folder}/a.patch", *changed), status=ABORTED)
    assert fuzz("--seed", 1, "--max-execs", 10, "--detect", "all")["aborts"] == findings
