"""Planted faults are found, saved and replayed."""

import os
import random
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, fuzz
from runtime.fuzz.clients import record_server

pytestmark = pytest.mark.usefixtures("scratch")

# A bound in executions, with a seed, makes the search repeat whatever the machine's load.
SEARCH = ("--seed", 1, "--max-execs", 2_000_000, "--stop-on-crash")


def find(folder, label, dies_of, *options):
    stats = fuzz(*SEARCH, *options, status=1)
    (patch,) = Path("out", folder).glob(f"{label}_*_m*.patch")
    env_fuzz("replay", patch, status=128 + dies_of)
    assert stats["crashes"] + stats["aborts"] == 1
    assert stats["unconfirmed"] == 0
    return patch.read_bytes()


def test_value_in_configuration_file(compiled):
    Path("settings").write_text("jobs = 120\nworkers = 17\nretries = 3\n")
    env_fuzz("record", compiled("runtime/fuzz/config_value.c"), "settings")
    Path("settings").unlink()
    assert b"workers" in find("crash", "SIGFPE", signal.SIGFPE)


@pytest.mark.parametrize("flags", [(), ("-static",), ("-no-pie",)])
def test_chain_of_byte_comparisons(compiled, flags):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c", *flags), input=b"hello, world\n")
    found = find("crash", "SIGSEGV", signal.SIGSEGV)
    assert b"src=stdio://stdin data=\nFuZz!\x99" in found


@pytest.mark.parametrize("how", ["table", "magic"])
def test_fields_amid_padding(compiled, how):
    env_fuzz("record", compiled("runtime/fuzz/padded.c"), how, input=bytes(8192))
    find("crash", "SIGSEGV", signal.SIGSEGV, "--max-execs", 60_000)


def test_comparison_in_code_that_the_program_protects(compiled):
    env_fuzz("record", compiled("runtime/fuzz/protects_code.c"), input=b"a number")
    find("crash", "SIGSEGV", signal.SIGSEGV, "--snapshot", "fork", "--max-execs", 500)


def test_tcp_message(compiled):
    port = record_server(
        [compiled("runtime/fuzz/tcp_message.c")], [b"HELLO\n", b"TAKE 12\n", b"BYE\n"]
    )
    assert f"port={port} src=ip://127.0.0.1:{port} ".encode() in find(
        "abort", "ABORT", signal.SIGABRT
    )


def test_two_messages_in_one_connection(compiled):
    requests = [b"USER guest", b"PING", b"PING", b"SLOT 17", b"BYE"]
    record_server([compiled("runtime/fuzz/two_messages.c")], requests)
    patch = find("crash", "SIGSEGV", signal.SIGSEGV)
    assert b"USER operator" in patch
    assert b"31337" in patch


@pytest.mark.sweep
def test_output_guides_where_edges_do_not(compiled):
    env_fuzz("record", compiled("runtime/fuzz/talkative.c"), input=b"12345")
    assert fuzz("--seed", 1, "--max-execs", 200_000, "--blackbox")["crashes"] == 0
    assert b"\x83\x91\xa7\xc5\xd9" in find("crash", "SIGSEGV", signal.SIGSEGV)


def test_later_input_changes_in_the_same_run(compiled):
    Path("first").write_text("x")
    Path("second").write_text("y")
    env_fuzz("record", compiled("runtime/fuzz/two_files.c"))
    assert find("crash", "SIGILL", signal.SIGILL).count(b"PATCH id=") == 2


def test_depth_limits_the_messages_changed(compiled):
    Path("first").write_text("x")
    Path("second").write_text("y")
    env_fuzz("record", compiled("runtime/fuzz/two_files.c"))
    assert fuzz("--seed", 1, "--max-execs", 100_000, "--depth", 1)["crashes"] == 0


def test_endless_loop(compiled):
    env_fuzz("record", compiled("runtime/fuzz/endless_loop.c"), input=b"\x01")
    with subprocess.Popen(
        [ENV_FUZZ, "fuzz", "--max-time", "100"], stderr=subprocess.PIPE
    ) as fuzzer:
        found = next(line for line in fuzzer.stderr if b"found" in line)
        fuzzer.send_signal(signal.SIGINT)
        assert fuzzer.wait() == 0
    (patch,) = Path("out/hang").glob("HANG_*_m*.patch")
    assert str(patch).encode() in found
    assert b"data=\n\0" in patch.read_bytes()


@pytest.mark.parametrize("script", ['exec "$0" <input', '"$0" <input; :', 'cat input | "$0"'])
@pytest.mark.sweep
def test_input_that_a_shell_hands_over(compiled, script):
    Path("input").write_text("hello, world\n")
    env_fuzz("record", "bash", "-c", script, compiled("runtime/fuzz/byte_chain.c"))
    assert b"FuZz!\x99" in find("crash", "SIGSEGV", signal.SIGSEGV)


def test_compared_byte_that_is_common_in_the_input(compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"FuZz!" + b"l" * 27)
    fuzz("--seed", 1, "--max-execs", 100, "--stop-on-crash", status=1)


def test_magic_value_and_keyword(compiled):
    env_fuzz(
        "record",
        compiled("runtime/fuzz/magic_and_keyword.c"),
        input=b"ABCDEFGHijklhello 42",
        status=1,
    )
    assert b"selfdestruct 7654321" in find("crash", "SIGSEGV", signal.SIGSEGV)


def test_dictionary_without_any_feedback(compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"hello, world\n")
    Path("words").write_bytes(b'\xef\xbb\xbf# words\r\n\r\nfirst@1 = "FuZz!\\x99"\r\n"\\"\\\\"\r\n')
    assert fuzz(*SEARCH, "--blackbox", "--dict", "words", status=1)["crashes"] == 1
    Path("words").write_text('"good"\nbad\n')
    assert b"words:2: " in env_fuzz("fuzz", "--dict", "words", status=125).stderr


def test_environment_variable(compiled):
    env_fuzz("record", compiled("runtime/fuzz/variable.c"), env=os.environ | {"PLANTED_LEVEL": "2"})
    assert b"src=env://PLANTED_LEVEL " in find("crash", "SIGSEGV", signal.SIGSEGV)


def test_changed_variables_lie_end_to_end(compiled):
    env_fuzz(
        "record", compiled("runtime/fuzz/own_title.c"), env=os.environ | {"PLANTED_LEVEL": "2"}
    )
    stats = fuzz("--only", "env://*", "--seed", 1, "--max-execs", 2000)
    assert stats["sources"]["env://PLANTED_LEVEL"]["execs"] and not stats["crashes"]


def test_ioctl_answer(compiled):
    master, terminal = os.openpty()
    with open(master), open(terminal) as stdin:
        termios.tcsetwinsize(terminal, (24, 80))
        env_fuzz("record", compiled("runtime/fuzz/window_size.c"), stdin=stdin)
    assert b"src=ioctl://TIOCGWINSZ " in find("crash", "SIGFPE", signal.SIGFPE)
    assert not fuzz("--seed", 1, "--max-execs", 5000)["aborts"]


def test_unchecked_failure(compiled):
    env_fuzz("record", compiled("runtime/fuzz/unchecked.c"), input=b"x")
    assert fuzz("--seed", 1, "--max-execs", 20_000)["crashes"] == 0
    assert b"src=fault://calls " in find("crash", "SIGSEGV", signal.SIGSEGV, "--faults")


@pytest.mark.parametrize("place", ["thread", "grandchild", "mapped", "unrecorded"])
def test_far_from_the_recording(compiled, place):
    Path("large").write_bytes(random.Random(1).randbytes(2 << 20))
    env_fuzz("record", compiled("runtime/fuzz/far_away.c"), place, input=b"ab")
    find("crash", "SIGSEGV", signal.SIGSEGV)


def test_earlier_input_changes_for_a_later_entry(compiled):
    """Changing the first file shows nothing until the second has been changed."""
    Path("first").write_text("x")
    Path("second").write_text("y")
    env_fuzz("record", compiled("runtime/fuzz/second_file_first.c"))
    assert find("crash", "SIGILL", signal.SIGILL).count(b"PATCH id=") == 2


def test_crash_that_the_program_reports_itself(compiled):
    env_fuzz("record", compiled("runtime/fuzz/apologetic.c"), input=b"a")
    assert fuzz("--seed", 1, "--max-execs", 20_000)["crashes"] == 1
    (patch,) = Path("out/crash").iterdir()
    assert b"data=\n!" in patch.read_bytes()
    assert env_fuzz("replay", patch, status=128 + signal.SIGSEGV).stdout == b"internal error 11\n"
