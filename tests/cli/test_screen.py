"""What `fuzz` shows: on a terminal, in a pipe, and when something is wrong."""

import contextlib
import fcntl
import io
import json
import logging
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz
from rich.cells import cell_len
from rich.console import Console

from envfuzz.caller import python_caller
from envfuzz.cli.console.history import History
from envfuzz.cli.console.screen import Screen
from envfuzz.cli.console.status import display
from envfuzz.messages import log
from envfuzz.report.warnings import warnings_for

HOSTILE = "[red]a\x1b]0;owned\x07\x9b2J:smile:"
# Colours, hiding and showing the cursor, erasing a line, and moving up one.
OUR_SEQUENCES = re.compile(r"\x1b\[(?:[\d;]*m|\?25[hl]|2K|1A)")
HEALTHY = {
    "execs": 50_000,
    "seconds": 10.0,
    "execs_per_sec": 5000.0,
    "edges": 120,
    "queue": 9,
    "crashes": 0,
    "aborts": 0,
    "hangs": 0,
    "slow": 0,
    "confirmed": 0,
    "not_reproduced": 0,
    "left_alone": [],
    "unconfirmed": 0,
    "blackbox": False,
    "stability": 100.0,
    "timeouts": 0,
    "workers": 1,
    "inconclusive": 0,
    "inconclusive_by_syscall": {},
    "sources": {"stdio://stdin": {"execs": 50_000, "finds": 9}},
}
INCONCLUSIVE = {"inconclusive": 25_000, "inconclusive_by_syscall": {"bpf": 5000, "ioctl": 20_000}}


def fuzz_in_terminal(*arguments, interrupt_at=None, status=0, **variables):
    """Returns all that was written to the terminal."""
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")}
    environment |= {"TERM": "xterm", "LC_ALL": "C.UTF-8"} | variables
    command = [ENV_FUZZ, "fuzz", *map(str, arguments)]
    process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment)
    os.close(slave)
    written = b""
    with contextlib.suppress(OSError):
        while select.select([master], [], [], 120)[0]:
            written += os.read(master, 65536)
            if interrupt_at and interrupt_at in written:
                process.send_signal(signal.SIGINT)
                interrupt_at = None
    os.close(master)
    assert process.wait(60) == status, written
    return written.decode()


def left_on_terminal(written):
    """The lines that remain once the erasing has been carried out."""
    lines = [""]
    for piece in re.split(f"({OUR_SEQUENCES.pattern}|\n)", written.replace("\r", "")):
        if piece == "\n":
            lines.append("")
        elif piece == "\x1b[1A":
            assert not lines.pop()
        elif piece == "\x1b[2K":
            lines[-1] = ""
        elif not OUR_SEQUENCES.fullmatch(piece):
            lines[-1] += piece
    return lines


def drawn(stats, width=80, height=24, history=None, encoding="utf-8"):
    history = history or History(Path("missing.csv"))
    history.add(stats)
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    Console(file=file, width=width, height=height).print(Screen("prog " * 40, stats, history))
    file.seek(0)
    return file.read().splitlines()


def test_screen_until_interrupted(scratch):
    Path(HOSTILE).write_text("one\ttwo\n")
    env_fuzz("record", "cat", "-A", HOSTILE)
    written = fuzz_in_terminal(interrupt_at=b"edges over time")
    assert all(c.isprintable() or c in "\r\n" for c in OUR_SEQUENCES.sub("", written))
    assert written.rindex("\x1b[?25h") > written.rindex("\x1b[?25l")
    shown = "\n".join(left_on_terminal(written))
    stats = json.loads(Path("out/stats.json").read_text())
    assert shown.count("edges over time") == 1
    assert re.search(rf"edges +{stats['edges']:,} ", shown)
    assert r"cat -A '[red]a\x1b]0;owned\x07\x9b2J:smile:'" in shown
    assert re.search(r"/\[red]a\\x1b]0;owned\\x07\\x9b2J:smile: +[\d,.M ]+ \d+% ", shown)
    assert "env-fuzz report" in shown
    assert "env-fuzz triage" not in shown


def test_finding_is_announced_and_leads_to_triage(scratch, compiled):
    env_fuzz(
        "record", "-o", "my out", compiled("runtime/fuzz/byte_chain.c"), input=b"hello, world\n"
    )
    written = fuzz_in_terminal("-o", "my out", "--stop-on-crash", status=1, NO_COLOR="1")
    assert not re.search(r"\x1b\[(\d+;)*[39][0-8]", written)
    lines = left_on_terminal(written)
    assert any(line.startswith("env-fuzz: found my out/crash/SIGSEGV_") for line in lines)
    assert any(line.startswith("  env-fuzz triage --out 'my out' ") for line in lines)
    assert sum(line.startswith("╭") for line in lines) <= 1


def test_dumb_terminal_gets_lines_and_warnings(scratch, compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"hello, world\n")
    written = fuzz_in_terminal("--only", "env://*", "--max-execs", 1000, TERM="dumb")
    assert "\x1b[?25l" not in written
    assert re.search(r"1,000 runs \([\d,]+/s\), [\d,]+ edges?, ", written)
    assert "little to mutate: " in written


def test_pipe_gets_a_line_now_and_then_and_each_warning_once(scratch, caplog, monkeypatch):
    monkeypatch.setattr(log, "handlers", [])
    with caplog.at_level(logging.INFO, log.name), display(python_caller(), Path("out")) as show:
        for seconds in (0, 1, 5, 6, 9, 70, 71):
            show(HEALTHY | INCONCLUSIVE | {"seconds": seconds, "crashes": seconds // 70})
    first, warning, second = caplog.messages
    assert first == "5 s: 50,000 runs (5,000/s), 120 edges, no findings"
    assert "no answer to ioctl (40%), bpf (10%)" in warning
    assert second == "1 min 10 s: 50,000 runs (5,000/s), 120 edges, 1 crash"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"edges": 0}, ["no coverage"]),
        ({"edges": 0, "blackbox": True}, []),
        ({"edges": 0, "execs": 0, "seconds": 1}, []),
        ({"edges": 0, "execs": 0}, ["nothing is mutated"]),
        ({"sources": {"env://HOME": {"execs": 1, "finds": 0}}}, ["little to mutate"]),
        ({"execs": 500_000, "queue": 0}, ["no progress"]),
        ({"stability": 61.5}, ["low stability"]),
        ({"timeouts": 9000}, ["many timeouts"]),
        (INCONCLUSIVE, ["many inconclusive runs"]),
    ],
)
def test_warnings(change, expected):
    assert list(warnings_for(HEALTHY | change)) == expected
    shown = "\n".join(drawn(HEALTHY | change))
    assert all(f"{name}: " in shown for name in expected)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize(("width", "height"), [(80, 24), (50, 24), (200, 60), (80, 16)])
def test_crowded_screen_fits(width, height, encoding):
    sources = {f"/{'深い/' * n}file{n}": {"execs": n * 10**8, "finds": n} for n in range(1, 41)}
    lines = drawn(HEALTHY | INCONCLUSIVE | {"sources": sources}, width, height, None, encoding)
    assert len(lines) < height
    assert max(map(cell_len, lines)) <= width
    assert any(re.search(r"file40 +4\.0 G +5% .* 40 .$", line) for line in lines)
    assert any(re.search(r" \d+ more ", line) for line in lines)
    assert any("ioctl" in line for line in lines)


def test_history_goes_on_from_earlier_campaigns(scratch):
    rows = "1.0,10,100,1,0\n20.0,200,120,9,1\ntorn\n90.0,900,120,9,1\n"
    Path("timeline.csv").write_text(f"seconds,execs,edges,queue,findings\n{rows}")
    shown = "\n".join(drawn(HEALTHY | {"crashes": 1}, history=History(Path("timeline.csv"))))
    assert re.search(r"last edge +1 min 20 s ago +last one +1 min 20 s ago", shown)
    assert re.search(r"100 │▁{13,15}█{50,}", shown)
    assert re.search(r"edges over time +1 min 40 s", shown)
